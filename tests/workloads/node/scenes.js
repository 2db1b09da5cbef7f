// Keeps busy in the scene that the argument names.
const fs = require("fs");
const { Worker } = require("worker_threads");

const scenes = {
  // Each worker's script has the same length and the same number, but another function.
  workers() {
    let started = 0;
    for (const name of ["north", "south"]) {
      const code = `function ${name}() { for (;;) Math.random(); }
        require("worker_threads").parentPort.postMessage(0); ${name}();`;
      new Worker(code, { eval: true }).on("message", () => ++started === 2 && ready());
    }
  },
  cluster() {
    const cluster = require("cluster");
    function north() { for (;;) Math.random(); }
    function south() { for (;;) Math.random(); }
    if (cluster.isWorker) {
      process.send(0, cluster.worker.id === 1 ? north : south);
      return;
    }
    const pids = [cluster.fork(), cluster.fork()].map((worker) => worker.process.pid);
    let started = 0;
    cluster.on("message", () => ++started === 2 && fs.writeSync(1, `READY ${pids.join(" ")}\n`));
  },
  // A function that counts its argument down to zero.
  wasm() {
    const bytes = Buffer.from("0061736d0100000001050160017f000302010007080104737069" +
      "6e00000a10010e000340200041016b22000d000b0b", "hex");
    const { spin } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
    for (ready(); ;) spin(1e6);
  },
  regexp() {
    for (ready(); ;) /^(a+)+$/.test("aaaaaaaaaaaaaaaaaa!");
  },
  // An addon without frame pointers, which is busy itself and calls back.
  addon() {
    const { relay } = require(process.argv[3]);
    function inner() { relay(); }
    for (ready(); ;) relay(inner);
  },
  python() {
    require(process.argv[3]);
  },
  deep() {
    function descend(n) { while (!n) Math.random(); return descend(n - 1) + 1; }
    ready();
    descend(Number(process.argv[3]));
  },
  // Needs --allow-natives-syntax. Each round's code is thrown away under a deep recursion, so each
  // of its frames returns into the deoptimizer.
  deoptimize() {
    const [prepare, optimize, never] = ["PrepareFunctionForOptimization",
      "OptimizeFunctionOnNextCall", "NeverOptimizeFunction"].map(
      (call) => new Function("f", `%${call}(f)`));
    const discard = new Function("f", "%DeoptimizeFunction(f)");
    let armed = false;
    function bottom() { if (armed) discard(victim); return 0; }
    function victim(n) { return (n ? victim(n - 1) : bottom()) + 1; }
    never(bottom);
    for (ready(); ;) {
      armed = false;
      prepare(victim);
      victim(3);
      optimize(victim);
      victim(3);
      armed = true;
      victim(200);
    }
  },
  sleep() {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    for (ready(); ;) Atomics.wait(cell, 0, 0, 5);
  },
};

function ready() { fs.writeSync(1, "READY\n"); }
scenes[process.argv[2]]();
