// A call-heavy program whose functions each take one line, so that a test can tell from the source
// which calls it makes. The argument adds work for the collector: "compact" or "evaluate".
/* global gc */
/* eslint-disable max-len */
const mode = process.argv[2];
const kept = [];
function leaf(n) { let sum = 0; for (let i = 0; i < 20; i++) sum += (n * i) % 7; return sum; }
function tiny(n) { return n + 1; }
function left(n) { return leaf(n) + tiny(n); }
function right(n) { return tiny(n) * größe(n); }
function größe(n) { return String(n).length; }
function 分岐(n) { return n % 3 ? left(n) : right(n); }
function even(n) { return n ? odd(n - 1) : leaf(n); }
function odd(n) { return n ? even(n - 1) : tiny(n); }
function visit(n) { return leaf(n); }
function each(n) { return [n, n + 1, n + 2].map(visit).length; }
function order(a, b) { return tiny(a) - b; }
function sorted(n) { return [n % 5, 3, n % 11].sort(order)[0]; }
function match(n) { return /(\d+)-(a|b)*c/.test(`${n}-ababababc`) ? 1 : 0; }
function fail(n) { if (n % 512 === 0) throw n; return n; }
function guard(n) { try { return fail(n); } catch { return 0; } }
class Shape {
  constructor(n) { this.side = tiny(n); }
  area() { return leaf(this.side); }
}
function build(n) { kept[n % 4096] = new Shape(n); return kept[n % 4096].area(); }
function round(n) { return 分岐(n) + even(n % 9) + each(n) + sorted(n) + match(n) + guard(n) + build(n); }
function batch(count) { let sum = 0; for (let n = 0; n < count; n++) sum += round(n); return sum; }
function make(id) { return new Function("callee", `return function made${id % 2}(n) { let sum = ${id}; while (n--) sum += callee(n); return sum; }`)(id % 2 ? left : right); }
function evaluate(id) { return make(id)(20000); }
function turn(id) { batch(mode ? 20000 : 5000); if (mode === "evaluate") evaluate(id); if (mode && id % 4 === 0) gc(); setImmediate(turn, id + 1); }
setImmediate(turn, 0);
console.log("READY");
