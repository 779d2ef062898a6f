// Usage: node churn.mjs SECONDS
// Compiles, runs and drops functions for that much CPU time. Only outer_N ever calls inner_N.
import { runInThisContext } from "node:vm";

/** @type {unknown[]} */
const kept = [];

/** @param {number} n */
function visit(n) {
  const source = `(function outer_${n}(kept) {
    function inner_${n}(i) { return Array.from("abcdefgh", (letter) => letter + i); }
    for (let i = 0; i < 8000; i++) kept[(i * 7 + ${n}) % 20000] = inner_${n}(i);
  })`;
  runInThisContext(source, { filename: `made_${n}.js` })(kept);
}

for (let n = 1000; process.cpuUsage().user < 1e6 * Number(process.argv[2]); n++) {
  visit(n);
  if (n % 8 === 0) globalThis.gc?.();
}
