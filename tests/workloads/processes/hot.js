// Spins in outerLoop > hotLeaf. Run with --no-turbo-inlining to keep the two apart.
function hotLeaf(x) {
  for (let i = 0; i < 20000; i++) x = (x * 31 + i) | 0;
  return x;
}

function outerLoop(rounds) {
  let x = 0;
  for (let i = 0; i < rounds; i++) x = hotLeaf(x);
  return x;
}

while (process.cpuUsage().user < 1e6) outerLoop(100);
