// Time by function, and by caller and callee. A stack counts once however often a function recurs.

import { sum } from "./format.js";
import { addTimes, wallTime } from "./tree.js";

/** @typedef {import("./tree.js").CallTree} CallTree */
/** @typedef {import("./recording.js").Selected} Selected */
/**
 * @typedef {object} FunctionRow
 * @property {number} frame
 * @property {number[]} self
 * @property {number[]} total
 * @property {Map<number, number>} [under] without a name: its own time by the frame that has one
 * @property {number} countedTo nodes before this one are in `total` already
 */

/**
 * Adds a node to a frame's total, unless an ancestor has been added. Nodes must come in order.
 * @param {Map<number, FunctionRow>} rows
 * @param {number} frame
 * @param {CallTree} tree
 * @param {Float64Array} total
 * @param {number} node
 */
function countOnce(rows, frame, tree, total, node) {
  let row = rows.get(frame);
  if (!row) {
    row = { frame, self: [0, 0, 0, 0], total: [0, 0, 0, 0], countedTo: 0 };
    rows.set(frame, row);
  }
  if (node < row.countedTo) return;
  row.countedTo = tree.end[node];
  addTimes(row.total, total, node);
}

/** @param {import("./recording.js").Recording} recording @param {Selected} selected */
export function functionRows(recording, { own, total }) {
  const { tree } = recording;
  /** @type {Map<number, FunctionRow>} */
  const rows = new Map();
  for (let node = 1; node < tree.size; node++) {
    if (!wallTime(total, node)) continue;
    if (tree.owner[node] === node) countOnce(rows, tree.frame[node], tree, total, node);
    const charged = wallTime(own, node) && recording.chargedNode(node);
    const row = rows.get(tree.frame[charged]);
    if (!row) continue;
    addTimes(row.self, own, node);
    const named = tree.frame[recording.named[charged]];
    if (tree.frames[row.frame].unnamed && named >= 0 && tree.frames[named].kind !== "root") {
      (row.under ??= new Map()).set(named, (row.under.get(named) ?? 0) + wallTime(own, node));
    }
  }
  // A process or thread is listed only for time that has no other frame.
  return [...rows.values()]
    .filter((row) => tree.frames[row.frame].kind !== "root" || sum(row.self))
    .sort((a, b) => sum(b.total) - sum(a.total));
}

/**
 * Where a function without a name spent its own time, as the text summary says it; or "".
 * @param {CallTree} tree @param {FunctionRow} row
 */
export function describeUnder(tree, { under, self }) {
  const [frame, ns] = [...(under ?? [])].find(([, part]) => part > sum(self) / 2) ?? [-1, 0];
  return ns ? `${ns < sum(self) ? "mostly " : ""}under ${tree.frames[frame].label}` : "";
}

/** @param {CallTree} tree @param {Selected} selected @param {number} frame */
export function neighbours(tree, { total }, frame) {
  /** @type {Map<number, FunctionRow>[]} */
  const [callers, callees] = [new Map(), new Map()];
  for (let node = 1; node < tree.size && frame >= 0; node++) {
    const caller = tree.frame[tree.owner[tree.parent[node]]];
    if (tree.owner[node] !== node || caller < 0 || !wallTime(total, node)) continue;
    if (tree.frame[node] === frame) countOnce(callers, caller, tree, total, node);
    if (caller === frame) countOnce(callees, tree.frame[node], tree, total, node);
  }
  return { callers: [...callers.values()], callees: [...callees.values()] };
}
