// Usage: node calls.mjs SECONDS
// Makes calls of many kinds for that much CPU time. Prints each function's stack, from Error.stack.

/** @type {Set<string> | null} */
let stacks = new Set();

function tell() {
  const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  const frames = sites.map((site) => [site.getFunctionName(), site.getLineNumber() ?? 0]);
  stacks?.add(JSON.stringify(frames.slice(1).reverse()));
}

/** @param {number} seed @param {number} count */
function mix(seed, count) {
  if (stacks) tell();
  for (let i = 0; i < count; i++) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

/** @param {number} amount */
function tax(amount) {
  if (stacks) tell();
  return mix(amount, 150) & 0xffff;
}

class Order {
  /** @param {number} amount */
  constructor(amount) {
    if (stacks) tell();
    this.amount = mix(amount, 50) & 0xffff;
  }

  get total() {
    if (stacks) tell();
    return tax(this.amount) + 1;
  }

  /** @param {number[]} extras */
  price(...extras) {
    if (stacks) tell();
    const first = this.total;
    return first + tax(extras.length);
  }
}

/** @param {number} depth @returns {number} */
function descend(depth) {
  if (stacks) tell();
  if (depth) return descend(depth - 1) + 1;
  return mix(depth, 200) & 0xff;
}

/** @param {number} a @param {number} b */
function compare(a, b) {
  if (stacks) tell();
  return (mix(a, 20) & 0xff) - b;
}

function* größen() {
  if (stacks) tell();
  yield mix(1, 100) & 0xff;
}

/** @param {number} seed */
function round(seed) {
  if (stacks) tell();
  const order = new Order(seed);
  let sum = order.price(1, 2, 3);
  sum += descend(3);
  sum += [3, seed & 0xff, 2].sort(compare)[0];
  for (const size of größen()) sum += size;
  return sum & 0xffff;
}

function main() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  const start = process.cpuUsage().user;
  let seed = round(0);
  const told = [...(stacks ?? [])];
  stacks = null;
  while (process.cpuUsage().user - start < 1e6 * Number(process.argv[2]))
    for (let i = 0; i < 1000; i++) seed = round(seed);
  console.log(`[${told}]`);
}

main();
// Code that was compiled in the last moments can be read only while the process lives.
setTimeout(() => {}, 300);
