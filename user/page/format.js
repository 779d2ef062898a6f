// Numbers in words.

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** What the figures measure, in another profiler's file. All of it counts as on-CPU. */
export const imported = { measure: "", unit: "nanoseconds" };

/** @param {number} amount a count, or bytes */
function formatAmount(amount) {
  const step = imported.unit === "bytes" ? 1024 : 1000;
  if (Math.abs(amount) < (step === 1024 ? step : 1e7))
    return `${Math.round(amount)}${step === 1024 ? " B" : ""}`;
  const power = Math.min(6, Math.floor(Math.log(Math.abs(amount)) / Math.log(step)));
  const scaled = Number((amount / step ** power).toPrecision(3));
  return `${scaled} ${"KMGTPE"[power - 1]}${step === 1024 ? "iB" : ""}`;
}

/** @param {number} ns */
export function formatTime(ns) {
  if (imported.unit !== "nanoseconds") return formatAmount(ns);
  const unit = TIME_UNITS.find(([size]) => Math.abs(ns) >= size * 0.9995);
  if (!unit) return ns ? `${Math.round(ns)} ns` : "0";
  const amount = ns / unit[0];
  const decimals = Math.abs(amount) >= 99.95 ? 0 : Math.abs(amount) >= 9.995 ? 1 : 2;
  return `${amount.toFixed(decimals)} ${unit[1]}`;
}

/** @param {number} ns */
export function formatChange(ns) {
  return (ns > 0 ? "+" : ns < 0 ? "−" : "") + formatTime(Math.abs(ns));
}

/**
 * A moment in seconds, with enough digits to tell it from one a step away.
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatMoment(ns, stepNs) {
  const decimals = Math.max(0, Math.min(9, Math.ceil(9 - Math.log10(stepNs) - 1e-9)));
  return `${(ns / 1e9).toFixed(decimals)} s`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {ArrayLike<number>} values */
export function sum(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}
