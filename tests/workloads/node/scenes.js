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
  deep() {
    function descend(n) { while (!n) Math.random(); return descend(n - 1) + 1; }
    ready();
    descend(Number(process.argv[3]));
  },
  sleep() {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    for (ready(); ;) Atomics.wait(cell, 0, 0, 5);
  },
};

function ready() { fs.writeSync(1, "READY\n"); }
scenes[process.argv[2]]();
