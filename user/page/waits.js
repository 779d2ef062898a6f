// The table of where the program waited, on what, and who ended it.

import { byId } from "./dom.js";
import { formatCount } from "./format.js";
import { frameName } from "./payload.js";
import { Table } from "./table.js";

/**
 * @typedef {object} WaitRow
 * @property {number} node of its largest part
 * @property {number} ns
 * @property {number} longest of its measured waits
 * @property {string} cause
 * @property {string} place
 * @property {Set<string>} wakers their names; the first ended the largest part
 * @property {string} wakerPlace
 */

const FRAMES_OF_PLACE = 3;
/** The kernel's functions that every wake-up goes through. */
const WAKING = /wake_up|wake_function/;

/**
 * The program's own functions from a node outwards.
 * @param {import("./recording.js").Recording} recording
 * @param {number} node
 */
function placeName({ tree, site }, node) {
  /** @type {string[]} */
  const frames = [];
  let kind = "marker";
  for (let at = site[node]; at && frames.length < FRAMES_OF_PLACE; at = site[tree.parent[at]]) {
    const frame = tree.frames[tree.frame[at]];
    if (frame.kind === "kernel" && WAKING.test(frame.label)) continue;
    if (kind !== "marker" && frame.kind !== kind) break;
    kind = frame.kind;
    // Only the first keeps its file, to leave room for its callers.
    const bare = frame.kind === "script" && frames.length;
    frames.push(bare ? frame.label.replace(/ \(.*/, "") : frameName(frame));
  }
  return frames.join(" ‹ ");
}

/** @param {import("./panels.js").PanelSource} report */
function waitRows({ recording, scope }) {
  const { tree, json, node, waitClass, waker, measured } = recording;
  /** @type {Map<number, {sample: number, ns: number, longest: number}>} */
  const parts = new Map();
  recording.eachKept(scope, (sample, ns) => {
    if (!waitClass[sample]) return;
    const place = (waker[sample] + 1) * tree.size + node[sample];
    const key = place * json.waitClasses.length + waitClass[sample];
    let part = parts.get(key);
    if (!part) parts.set(key, (part = { sample, ns: 0, longest: 0 }));
    part.ns += ns;
    if (measured[sample]) part.longest = Math.max(part.longest, ns);
  });

  /** @type {Map<string, WaitRow>} */
  const rows = new Map();
  for (const { sample, ns, longest } of [...parts.values()].sort((a, b) => b.ns - a.ns)) {
    let waiting = node[sample];
    while (tree.trailing[tree.parent[waiting]]) waiting = tree.parent[waiting];
    // A pool's threads wake each other, and a row for each would hide how large the wait is.
    const names = {
      cause: json.waitClasses[waitClass[sample]],
      place: placeName(recording, waiting),
      wakerPlace: waiting === node[sample] ? "" : placeName(recording, node[sample]),
    };
    const key = JSON.stringify(names);
    const row = rows.get(key) ?? { node: waiting, ns: 0, longest: 0, wakers: new Set(), ...names };
    const who = tree.frames[waker[sample]]?.label.replace(/^\[woken by |\]$/g, "");
    if (who) row.wakers.add(who);
    rows.set(key, { ...row, ns: row.ns + ns, longest: Math.max(row.longest, longest) });
  }
  return [...rows.values()];
}

/** @param {WaitRow} row */
function describeWakers({ wakers, wakerPlace }) {
  const [first = ""] = wakers;
  const who = wakers.size > 1 ? `${first} or ${formatCount(wakers.size - 1, "other")}` : first;
  return wakerPlace ? `${who} in ${wakerPlace}` : who;
}

/**
 * @param {import("./panels.js").PanelSource} report
 * @returns {() => void} what brings the table up to date
 */
export function waitPlacesTable(report) {
  const { recording } = report;
  let all = 0;
  /** @type {import("./table.js").Column<WaitRow>[]} */
  const columns = [
    { title: "Time", className: "sleep", value: (row) => row.ns, bar: (row) => row.ns / all },
    { title: "Longest", className: "spare", value: (row) => row.longest },
    { title: "On", value: (row) => row.cause },
    { title: "Where ‹ its callers", className: "name", value: (row) => row.place },
  ];
  if (recording.waker.some((frame) => frame >= 0)) {
    columns.push({ title: "Woken by", className: "name", value: describeWakers });
  }
  const table = new Table(byId("wait-places"), columns, {
    sortBy: 0,
    empty: "",
    activate: (row) => report.reveal(recording.chargedNode(row.node)),
  });
  return () => {
    const rows = waitRows(report);
    all = rows.reduce((ns, row) => ns + row.ns, 0);
    table.show(rows);
  };
}
