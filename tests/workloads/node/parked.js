// Blocks in a read of its input, under frames of every tier, and prints V8's own trace of them.
// Run it with --allow-natives-syntax.
const fs = require("fs");
const vm = require("vm");
const native = (call) => new Function("f", `return %${call}(f)`);
const [prepare, optimize, baseline, never] = ["PrepareFunctionForOptimization",
  "OptimizeFunctionOnNextCall", "CompileBaseline", "NeverOptimizeFunction"].map(native);
const major = parseInt(process.versions.node);
const maglev = major < 24 ? optimize : native("OptimizeMaglevOnNextCall");
let armed = false;

function announce() {
  if (process.argv[2] === "deoptimize") [turbofan, midTier].forEach(native("DeoptimizeFunction"));
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (error, sites) => sites.filter((site) => site.getLineNumber()).map(
    (site) => [site.getFileName() || "<eval>", site.getLineNumber(), site.getFunctionName()]);
  fs.writeSync(1, `READY${JSON.stringify(new Error().stack.slice(1))}\n`);
}
function park() {
  if (armed) announce(), fs.readSync(0, Buffer.alloc(1));
  return 1;
}
function innermost(n) {
  return n +
    park();
}
function middle(n) {
  const doubled = n * 2;
  return innermost(doubled) + 1;
}
function turbofan(n) {
  return middle(n) + 1;
}
function inlinedByMaglev(n) {
  return turbofan(n) + 1;
}
function midTier(n) {
  const more = n + 1;
  return inlinedByMaglev(more) + 1;
}
function sparkplug(n) {
  let sum = n + 100000;
  sum += 300;
  sum += midTier(n);
  return sum;
}
const braces = [/[}{]\/}/, "}", `${{ class: "}" }.class}`, 4 / 2];
class Größe {
  constructor() {
    this.value = this.測る();
  }
  測る() {
    return [braces.length].map((n) =>
      sparkplug(n));
  }
  static get 𝒳() {
    return new Größe();
  }
}
function Legacy() {}
Legacy.prototype.run = function () {
  return JSON.parse("1", function revive() {
    return Größe.𝒳;
  });
};
function* generate() { // eslint-disable-line no-unused-vars
  yield new Legacy().run();
}
const shifted = vm.runInThisContext("(function shifted(f) {\r\n\u2028return f(); })",
  { filename: "virtual.js", lineOffset: 40 });

never(park);
[innermost, middle, turbofan, inlinedByMaglev, midTier].forEach(prepare);
for (let i = 0; i < 20; i++) sparkplug(i);
optimize(turbofan);
turbofan(1);
maglev(midTier);
midTier(1);
baseline(sparkplug);
armed = true;
setImmediate(() => shifted(eval("(function evaluated() {\n return generate().next(); })")));
