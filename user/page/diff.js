// The diff page: a differential flame graph, and the rows that user/diff/html.c ranked.

import { keepInAddress } from "./address.js";
import { topDown } from "./branches.js";
import { byId, element } from "./dom.js";
import { Flame } from "./flame.js";
import { formatChange, formatShare, formatTime, imported } from "./format.js";
import { frameName, readIntegers, readJson } from "./payload.js";
import { Search } from "./search.js";
import { runPage, setUpShell } from "./shell.js";
import { timeFigure } from "./states.js";
import { Table } from "./table.js";
import { CallTree, CHANNELS, markedTimes } from "./tree.js";

/**
 * @typedef {object} DiffRow
 * @property {number} node
 * @property {number} callers how many to name with a function
 * @property {"on-CPU" | "off-CPU" | "runqueue"} kind
 * @property {boolean} self
 * @property {number} before
 * @property {number} after
 * @property {number} margin
 * @property {boolean} significant
 * @typedef {import("./payload.js").Heading & {functions: DiffRow[], paths: DiffRow[]}} DiffJson
 */

/** A node's times are these two before, and then these two after. */
const PARTS = ["On-CPU", "Off-CPU"];
/** Within the noise, a change below this share of the time isn't even tinted. */
const TINTED_SHARE = 0.05;
const FRAMES_OF_PATH = 6;

/** @param {number} before @param {number} after */
function relativeChange(before, after) {
  if (!before) return "new";
  return (after < before ? "−" : "+") + formatShare(Math.abs(after - before), before);
}

/** @param {number[]} ns @param {(part: number) => string} remark */
function describeChange(ns, remark) {
  return [0, 1]
    .filter((part) => ns[part] || ns[part + 2])
    .map((part) => {
      const [before, after] = [ns[part], ns[part + 2]];
      const change = ` (${relativeChange(before, after)}${remark(part)})`;
      const times = [timeFigure(before), " → ", timeFigure(after)];
      return element("span", "figure", `${imported.measure || PARTS[part]} `, ...times, change);
    });
}

/** A path that, for lack of room, loses its outermost callers first. @param {string[]} names */
function pathElement(names) {
  const callers = names.slice(0, -1).map((name) => `${name} ›\u00a0`);
  const start = element("span", "clip", element("bdo", "", callers.join("")));
  start.firstElementChild?.setAttribute("dir", "ltr");
  return element("div", "path", start, element("b", "clip", names.at(-1) ?? ""));
}

class DiffPage {
  /** @param {DiffJson} json @param {() => number} next */
  constructor(json, next) {
    this.json = json;
    this.tree = new CallTree(json.frames, json.nodes, next);
    this.times = new Float64Array(json.nodes * CHANNELS);
    /** For each node and part: 0 within the noise, 1 for more time, 2 for less. */
    this.verdicts = new Uint8Array(json.nodes * 2);
    for (const node of this.tree.renumbered) {
      for (let i = 0; i < CHANNELS; i++) this.times[node * CHANNELS + i] = next();
      for (let i = 0; i < 2; i++) this.verdicts[node * 2 + i] = next();
    }
    this.own = this.times;
    this.mode = "wall";
    /** @type {Flame} */
    this.flame = new Flame(this.flameStyle(), topDown(this.tree, this.tree.totals(this.own)));
    this.functions = this.table("functions", 1);
    this.paths = this.table("paths", FRAMES_OF_PATH);
    this.search = new Search(this.flame, () => this.showFigures());
    const shell = setUpShell(json, this.flame, () => {});
    const refresh = () => this.setMode(shell.mode.get());
    byId("mode").addEventListener("change", refresh);
    this.showFigures();
    keepInAddress({ ...shell, zoom: this.flame.zoomField(), search: this.search }, refresh);
  }

  /** @returns {import("./flame.js").FlameStyle} */
  flameStyle() {
    /** @param {import("./branches.js").Branch} branch @param {number} part */
    const verdict = (branch, part) => this.verdicts[branch.nodes[0] * 2 + part];
    return {
      tree: this.tree,
      paint(branch) {
        const { ns } = branch;
        /** @param {number} part */
        const size = (part) => Math.abs(ns[part + 2] - ns[part]);
        const [telling] = [0, 1]
          .filter((part) => size(part) && verdict(branch, part))
          .sort((a, b) => size(b) - size(a));
        if (telling !== undefined) {
          return { fill: verdict(branch, telling) === 1 ? "more" : "less", strip: [] };
        }
        const [before, after] = [ns[0] + ns[1], ns[2] + ns[3]];
        const tinted = Math.abs(after - before) > TINTED_SHARE * Math.max(before, after);
        return { fill: !tinted ? "same" : after > before ? "maybe-more" : "maybe-less", strip: [] };
      },
      figure: ({ ns }) => formatChange(ns[2] + ns[3] - ns[0] - ns[1]),
      describe: (branch) =>
        describeChange(branch.ns, (part) => (verdict(branch, part) ? ", significant" : "")),
      chosen: () => {},
    };
  }

  /** @param {DiffRow} row @param {number} most @returns {number[]} frames, outermost first */
  pathOf(row, most) {
    return this.tree.path(this.tree.renumbered[row.node]).slice(-most);
  }

  /** @param {string} id @param {number} depth how many frames a row names */
  table(id, depth) {
    /** @param {DiffRow} row */
    const verdict = (row) =>
      row.significant ? "significant" : row.kind === "runqueue" ? "load" : "noise";
    /** @param {DiffRow} row */
    const change = (row) => row.after - row.before;
    /** @param {DiffRow} row */
    const names = (row) =>
      this.pathOf(row, depth + row.callers).map((frame) => frameName(this.json.frames[frame]));
    /** @type {import("./table.js").Column<DiffRow>[]} */
    const columns = [
      {
        title: "Verdict",
        className: "wide",
        value: verdict,
        show(row) {
          const swatch = element("i", `swatch ${change(row) > 0 ? "more" : "less"}`);
          if (row.significant) return element("b", "", swatch, verdict(row));
          return element("span", "muted", verdict(row));
        },
      },
      { title: "Before", className: "spare", value: (row) => row.before },
      { title: "After", className: "spare", value: (row) => row.after },
      { title: "Change", value: change, show: (row) => formatChange(change(row)) },
      {
        title: "%",
        value: (row) => row.after / row.before,
        show: (row) => relativeChange(row.before, row.after),
      },
      {
        title: "Margin",
        className: "spare",
        value: (row) => row.margin,
        show: (row) => (row.kind === "runqueue" ? "–" : `±${formatTime(row.margin)}`),
      },
      {
        title: "Time",
        className: "wide",
        value: (row) => `${imported.measure || row.kind} ${row.self ? "self" : "total"}`,
      },
      {
        title: depth > 1 ? "Path" : "Function",
        className: "name",
        value: (row) => names(row).join(" › "),
        show: (row) => pathElement(names(row)),
      },
    ];
    return new Table(/** @type {HTMLElement} */ (byId(id).firstElementChild), columns, {
      sortBy: -1,
      empty: "No ranked row matches.",
      activate: (row) => {
        this.flame.outlined = this.pathOf(row, 1)[0];
        this.flame.redraw();
        if (depth > 1) this.flame.zoom(this.flame.root.follow(this.pathOf(row, Infinity)));
      },
    });
  }

  /** @param {string} mode */
  setMode(mode) {
    const dropped = ["off-cpu", "cpu"].indexOf(mode);
    this.mode = mode;
    this.own = this.times.map((ns, i) => (i % 2 === dropped ? 0 : ns));
    this.flame.show(topDown(this.tree, this.tree.totals(this.own)));
    this.showFigures();
  }

  showFigures() {
    const { matches } = this.flame;
    const { mode, tree, json } = this;
    const marks = matches && tree.under(matches).own;
    const matched = marks ? describeChange(markedTimes(this.own, marks), () => "") : [];
    byId("matched").replaceChildren(...this.search.complaints(), ...matched);
    /** @param {DiffRow} row */
    const inMode = (row) => mode === "wall" || (mode === "cpu") === (row.kind === "on-CPU");
    /** @param {DiffRow} row */
    const names = (row) =>
      !matches || this.pathOf(row, 1 + row.callers).some((frame) => matches[frame]);
    /** @param {DiffRow} row */
    const passes = (row) => !matches || this.pathOf(row, Infinity).some((frame) => matches[frame]);
    this.functions.show(json.functions.filter(inMode).filter(names));
    this.paths.show(json.paths.filter(inMode).filter(passes));
  }
}

runPage(async () => void new DiffPage(readJson(), await readIntegers()));
