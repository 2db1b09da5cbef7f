// Prints READY. After a line of input, it syncs /dev/null 100 times.
const fs = require("fs");
const fd = fs.openSync("/dev/null", "r");

function sync() {
  try {
    fs.fsyncSync(fd);
  } catch {
    // /dev/null can't be synced, but the call is made.
  }
}

function save() {
  for (let i = 0; i < 100; i++) sync();
}

console.log("READY");
process.stdin.on("data", () => {
  save();
  console.log("DONE");
});
