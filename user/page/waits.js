// The table of where the program waited, on what, and who held it up.

import { describeDoing, unbracketed } from "./chains.js";
import { byId } from "./dom.js";
import { formatCount } from "./format.js";
import { shortName } from "./payload.js";
import { Table } from "./table.js";

/** @typedef {import("./recording.js").Recording} Recording */
/** @typedef {Map<number, number>} Tally time by frame */
/**
 * Waits whose chains differ only in their threads and objects, as in a pool.
 * @typedef {{ns: number, sample: number, holders: Tally}} Cause
 */
/**
 * @typedef {object} WaitRow
 * @property {number} node its state frame, in one of its stacks
 * @property {number} ns
 * @property {number} longest of its measured waits
 * @property {number} longestSample or -1
 * @property {string} kind
 * @property {string} place
 * @property {string} wakerPlace
 * @property {Tally} objects
 * @property {Tally} wakers
 * @property {Map<string, Cause>} causes
 */

const FRAMES_OF_PLACE = 3;
/** The kernel's functions that every wake-up goes through. */
const WAKING = /wake_up|wake_function/;

/**
 * The program's own functions from a node outwards, after a marker such as <GIL wait>. A library's
 * functions, which all its callers wait in, are passed over.
 * @param {Recording} recording
 * @param {number} node
 */
export function placeName({ tree, site, json }, node) {
  const sites = [];
  for (let at = site[node]; at; at = site[tree.parent[at]]) sites.push(at);
  /** @param {number} at */
  const rank = (at) => json.ranks[tree.frame[at]];
  const best = sites.reduce((found, at) => (rank(at) > rank(found) ? at : found), sites[0]);
  /** @type {string[]} */
  const frames = [];
  let kind = "marker";
  for (const at of sites) {
    const frame = tree.frames[tree.frame[at]];
    if (frames.length === FRAMES_OF_PLACE) break;
    if (at > best && frame.kind !== "marker") continue;
    if (frame.kind === "kernel" && WAKING.test(frame.label)) continue;
    if (kind !== "marker" && frame.kind !== kind) break;
    kind = frame.kind;
    // Only the first keeps its file, to leave room for its callers.
    const bare = frame.kind === "script" && frames.length;
    frames.push(bare ? frame.label.replace(/ \(.*/, "") : shortName(frame));
  }
  return frames.join(" ‹ ");
}

/** @param {Tally} tally @param {number} frame or -1 @param {number} ns */
function addToTally(tally, frame, ns) {
  if (frame >= 0) tally.set(frame, (tally.get(frame) ?? 0) + ns);
}

/** @param {Recording} recording @param {WaitRow} row @param {number} sample @param {number} ns */
function addCause({ chains, tree }, { causes }, sample, ns) {
  const links = chains.of(sample, 0);
  if (!links.length) return;
  let key = "";
  for (const { cause, doing } of links) {
    key += tree.frames[cause].kind === "waker" ? ` in ${doing}` : ` ${cause}`;
  }
  const cause = causes.get(key) ?? { ns: 0, sample, holders: new Map() };
  causes.set(key, cause);
  cause.ns += ns * links[0].share;
  addToTally(cause.holders, links[0].cause, ns);
}

/** @param {import("./panels.js").PanelSource} report */
function waitRows({ recording, scope }) {
  const { json, node, waitClass, waker, object, head } = recording;
  /** @type {Map<string, WaitRow>} */
  const rows = new Map();
  /** @param {number} sample */
  const findRow = (sample) => {
    const waiting = recording.stateNode(node[sample]);
    const hasWaker = recording.tree.foreign[node[sample]] && !json.causesInTree;
    // A pool's threads wake each other, and a row for each would hide how large the wait is.
    const names = {
      kind: json.waitClasses[waitClass[sample]],
      place: placeName(recording, waiting),
      wakerPlace: hasWaker ? placeName(recording, node[sample]) : "",
    };
    const key = JSON.stringify(names);
    const row = rows.get(key) ?? {
      ...names,
      node: waiting,
      ns: 0,
      longest: 0,
      longestSample: -1,
      objects: new Map(),
      wakers: new Map(),
      causes: new Map(),
    };
    rows.set(key, row);
    return row;
  };

  /** @type {Map<number, WaitRow>} by node and class, since naming a place is slow */
  const known = new Map();
  recording.eachKept(scope, (sample, ns) => {
    if (!waitClass[sample]) return;
    const key = node[sample] * json.waitClasses.length + waitClass[sample];
    const row = known.get(key) ?? findRow(sample);
    known.set(key, row);
    row.ns += ns;
    addToTally(row.objects, object[sample], ns);
    addToTally(row.wakers, waker[sample], ns);
    addCause(recording, row, head[sample], ns);
    const length = recording.keptLength(scope, sample);
    if (length > row.longest) {
      Object.assign(row, {
        longest: length,
        longestSample: sample,
        node: recording.stateNode(node[sample]),
      });
    }
  });
  return [...rows.values()];
}

/** The largest, and how many others there are. @param {Recording} recording @param {Tally} tally */
function nameLargest({ tree }, tally) {
  if (!tally.size) return "";
  const [frame] = [...tally].reduce((best, each) => (each[1] > best[1] ? each : best));
  const others = tally.size > 1 ? ` or ${formatCount(tally.size - 1, "other")}` : "";
  return unbracketed(tree.frames[frame]) + others;
}

/** @param {Recording} recording @param {WaitRow} row */
function describeWakers(recording, { wakers, wakerPlace }) {
  const who = nameLargest(recording, wakers).replace(/^woken by /, "");
  return wakerPlace ? `${who} in ${wakerPlace}` : who;
}

/** @param {Recording} recording @param {WaitRow} row */
function describeMainCause(recording, { causes, ns }) {
  if (!causes.size) return "";
  const { frames } = recording.tree;
  const main = [...causes.values()].reduce((best, each) => (each.ns > best.ns ? each : best));
  const steps = recording.chains.of(main.sample, 0).map((link, step) => {
    const who = step ? unbracketed(frames[link.cause]) : nameLargest(recording, main.holders);
    return `${who} ${describeDoing(frames, link)}`.trim();
  });
  return `${Math.round((100 * main.ns) / ns)}% ${steps.join(" → ")}`;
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
    { title: "On", value: (row) => row.kind },
    { title: "Where ‹ its callers", className: "name", value: (row) => row.place },
  ];
  /** @param {string} title @param {string} className @param {(row: WaitRow) => string} value */
  const add = (title, className, value) => columns.push({ title, className, value });
  if (recording.object.some((frame) => frame >= 0)) {
    add("Object", "name short", (row) => nameLargest(recording, row.objects).replace(/^on /, ""));
  }
  if (recording.chains.used)
    add("Main cause", "name long", (row) => describeMainCause(recording, row));
  const wakersShow =
    !recording.chains.used || (!recording.json.causesInTree && recording.tree.foreign.includes(1));
  if (wakersShow && recording.waker.some((frame) => frame >= 0)) {
    add("Woken by", "name", (row) => describeWakers(recording, row));
  }
  const table = new Table(byId("wait-places"), columns, {
    sortBy: 0,
    empty: "",
    activate(row) {
      report.timeline.explain(row.longestSample);
      report.reveal(recording.chargedNode(row.node));
    },
  });
  return () => {
    const rows = waitRows(report);
    all = rows.reduce((ns, row) => ns + row.ns, 0);
    table.show(rows);
  };
}
