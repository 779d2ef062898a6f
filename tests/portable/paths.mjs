// Computes and then sleeps, and prints what its own clock says of each.
const now = process.hrtime.bigint;

/** @param {number} depth @returns {number} */
function recurse(depth) {
  return depth < 2 ? depth : recurse(depth - 1) + recurse(depth - 2);
}

/** @param {bigint} until */
function compute(until) {
  while (now() < until) [6, 9, 12].map(recurse);
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
}

function main() {
  const start = now();
  compute(start + 10n ** 9n);
  const middle = now();
  nap();
  console.log(`time compute ${middle - start}\ntime nap ${now() - middle}`);
}

main();
