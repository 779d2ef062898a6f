// Waits under a function of each tier. The truth is V8's own trace. It needs --allow-natives-syntax.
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
function interpreted(waits) {
  if (waits) Atomics.wait(never, 0, 0, tell(/** @type {any} */ (new Error().stack)));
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
order("NeverOptimizeFunction", interpreted);
for (const f of [inlined, optimised, baseline]) order("PrepareFunctionForOptimization", f);
order("CompileBaseline", baseline);
Promise.resolve().then(baseline);
