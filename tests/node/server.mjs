// Usage: node server.mjs ADDON
// Starts workers that each do one thing for ever, and prints "ready".
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";

function calledBack() {
  let total = 0;
  for (let i = 0; i < 1e6; i++) total = (Math.imul(total, 31) + i) | 0;
  return total;
}

const jobs = {
  /** @param {string} addon */
  callAddon(addon) {
    for (const { relay } = createRequire(import.meta.url)(addon); ; ) relay(calledBack);
  },
  matchText() {
    for (const text = "ab".repeat(300); ; ) /^(a|b)*?(ab)+c/.test(text);
  },
  awaitSignal() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  },
};

if (isMainThread) {
  const addon = process.argv[2];
  /** @type {(job: string, name?: string) => Promise<unknown>} */
  const start = (job, name) =>
    once(new Worker(new URL(import.meta.url), { name, workerData: { job, addon } }), "message");
  await start("callAddon", "resizes the customers' images");
  await start("matchText", "search");
  await start("awaitSignal");
  console.log("ready");
} else {
  parentPort?.postMessage("started");
  jobs[/** @type {keyof jobs} */ (workerData.job)](workerData.addon);
}
