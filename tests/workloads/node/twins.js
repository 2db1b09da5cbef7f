// Runs functions that differ only in their names and lines, so that each is apt to be put where a
// dead one was. Each line of input asks for that many rounds, and a full collection ends each
// round. A function says which it is by the named function that it calls. Needs --expose-gc.
/* global gc */
const fs = require("fs");
const vm = require("vm");
const WORK = 1000000;

function north(n) { return n % 7; }
function south(n) { return n % 5; }
function make(id, padding) {
  const name = `${id % 2 ? "north" : "south"}${id}`;
  const above = "\n".repeat(id % 8).padEnd(8);
  return vm.runInThisContext(`${above}(function ${name}(callee, n) {
    let sum = 0; while (n--) sum += callee(n); return sum; })${padding}`,
  { filename: `${name}.js` });
}

let id = 100000, litter = [];
const input = Buffer.alloc(16);
for (fs.writeSync(1, "READY\n"); ; fs.writeSync(1, "DONE\n")) {
  for (let left = parseInt(input.toString("latin1", 0, fs.readSync(0, input))); left--; id++) {
    make(id, process.argv[2] === "long" ? " ".repeat(20000) : "")(id % 2 ? north : south, WORK);
    gc();
    litter = Array.from({ length: 2000 }, (_, i) => [i, litter.length, "##"].join("#"));
  }
}
