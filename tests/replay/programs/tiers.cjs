// Waits under a function of each tier, and one whose code has been discarded. The truth is V8's own
// trace. It needs --allow-natives-syntax.
const { writeSync } = require("node:fs");
const { runInThisContext } = require("node:vm");

/** @type {(name: string, f: Function) => unknown} */
const order = (name, f) => runInThisContext(`(f) => %${name}(f)`)(f);
const never = new Int32Array(new SharedArrayBuffer(4));

/** @param {NodeJS.CallSite[]} sites */
function tell(sites) {
  const lines = sites.map((site) => `${site.getFunctionName()}:${site.getLineNumber() ?? 0}\n`);
  writeSync(1, `...\n${lines.join("")}...\ncomplete\nready ${process.pid}\n`);
  return 1e9;
}

/** @param {boolean} waits */
function innermost(waits) {
  if (!waits) return;
  order("DeoptimizeFunction", discarded);
  Atomics.wait(never, 0, 0, tell(/** @type {any} */ (new Error().stack)));
}

/** @param {boolean} waits */
function inDiscarded(waits) {
  return innermost(waits);
}

/** @param {boolean} waits */
function discarded(waits) {
  return inDiscarded(waits);
}

/** @param {boolean} waits */
function interpreted(waits) {
  if (waits) order("OptimizeFunctionOnNextCall", discarded);
  return discarded(waits);
}

/** @param {boolean} waits */
function inlined(waits) {
  return interpreted(waits);
}

/** @param {boolean} waits */
function optimised(waits) {
  return inlined(waits);
}

function baseline() {
  for (let i = 0; i < 3; i++) optimised(false);
  order("OptimizeFunctionOnNextCall", optimised);
  optimised(true);
}

Error.prepareStackTrace = (_, sites) => sites;
Error.stackTraceLimit = Infinity;
for (const f of [interpreted, innermost]) order("NeverOptimizeFunction", f);
for (const f of [inDiscarded, discarded, inlined, optimised, baseline])
  order("PrepareFunctionForOptimization", f);
order("CompileBaseline", baseline);
Promise.resolve().then(baseline);
