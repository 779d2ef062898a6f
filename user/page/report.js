// The report page: ties the filter to the flame graph, the timeline and the tables.

import { bottomUp, topDown } from "./branches.js";
import { byId, element, inputById, oncePerFrame, watchChoice } from "./dom.js";
import { Flame } from "./flame.js";
import { formatCount, formatMoment, formatShare, formatTime, sum } from "./format.js";
import { setUpPanels } from "./panels.js";
import { Recording } from "./recording.js";
import { inTimeOrder } from "./runs.js";
import { watchSearch } from "./search.js";
import { runPage, setUpShell } from "./shell.js";
import { describeTimes, STATE_ORDER, stateFigure, STATES } from "./states.js";
import { STATES_OF_MODE, timeFigure } from "./states.js";
import { Timeline } from "./timeline.js";
import { markedTimes } from "./tree.js";

/** A box has a state's colour if that state has more than this share of its time. */
const DOMINANT_SHARE = 2 / 3;
/** How pale wakers' frames are, the kernel's, and others that aren't the program's own. */
const WAKER_PALE = 0.68;
const KERNEL_PALE = 0.45;
const LIBRARY_PALE = 0.25;
/** A graph that takes longer than this to make waits for the pointer to rest, in milliseconds. */
const SMOOTH_MS = 12;
const REST_MS = 120;

class Report {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    /** @type {import("./recording.js").Filter} */
    this.filter = { states: STATES_OF_MODE.wall, range: null, threads: new Set(), only: null };
    const { threads } = recording.json;
    this.busy = [...threads.keys()].filter((index) => threads[index].ledger[0] > 0);
    // Threads that never ran would leave the others a sliver of the graph.
    const times = threads.map((thread) => sum(thread.ledger));
    if (sum(this.busy.map((index) => times[index])) < sum(times) / 2) {
      this.filter.threads = new Set(this.busy);
    }
    this.shape = "tree";
    this.selected = recording.select(this.filter);
    /** @type {Uint8Array | null} the nodes under the search's matches */
    this.marks = null;
    this.ranUnder = recording.nodesOfBusyThreads();
    /** @type {Flame} */
    this.flame = new Flame(this.flameStyle(), this.graph());
    this.refilterMs = 0;
    this.restTimer = 0;
    const changed = oncePerFrame(() => this.followTimeline());
    this.timeline = new Timeline(recording, this.filter, changed);
    this.updatePanel = setUpPanels(this);
    setUpShell(recording.json, this.flame, this.updatePanel);
    this.listen();
    this.show();
  }

  /** @returns {import("./flame.js").FlameStyle} */
  flameStyle() {
    const { tree, site, json, time } = this.recording;
    /** @param {number} node */
    const paleness = (node) => {
      const kind = tree.frames[tree.frame[node]]?.kind;
      if (tree.trailing[tree.parent[node]]) return WAKER_PALE;
      if (kind === "native" && site[node] !== node) return LIBRARY_PALE;
      return kind === "kernel" ? KERNEL_PALE : 0;
    };
    return {
      frames: tree.frames,
      paint: ({ ns, total, nodes }) => ({
        pale: paleness(nodes[0]),
        fill: STATES[ns.findIndex((part) => part > DOMINANT_SHARE * total)] ?? "mixed",
        strip: STATE_ORDER.map((state) => [STATES[state], ns[state] / total]),
      }),
      figure: (branch) => formatTime(branch.total),
      describe: ({ ns, sources, parent }, root) => {
        const figures = describeTimes(ns, root.total);
        if (this.shape !== "order" || !parent) return figures;
        const from = formatMoment(json.start + time[sources[0]], 1e6);
        return [...figures, element("span", "figure muted", `From ${from}`)];
      },
      chosen: (frame) => this.choose(frame),
    };
  }

  listen() {
    const { filter, timeline, recording } = this;
    watchChoice("mode", (mode) => {
      filter.states = STATES_OF_MODE[mode];
      timeline.redraw();
      this.refilter();
    });
    watchSearch(this.flame, () => {
      this.markMatches();
      this.showFigures();
    });
    watchChoice("shape", (shape) => {
      this.shape = shape;
      this.show(true);
    });
    for (const id of ["kernel", "native", "wakers", "fold"]) {
      byId(id).addEventListener("change", () => this.reshape());
    }
    for (const kind of ["script", "waker"]) {
      const { frame, frames } = recording.tree;
      byId(`if-${kind}`).hidden = !frame.some((index) => frames[index]?.kind === kind);
    }
    byId("clear").addEventListener("click", () => {
      filter.only = null;
      timeline.pick([...filter.threads], false);
      timeline.setRange(null);
    });
    byId("if-idle").hidden = [0, recording.json.threads.length].includes(this.busy.length);
    byId("pick-busy").addEventListener("change", () => {
      filter.threads.clear();
      timeline.pick(this.busy, inputById("pick-busy").checked);
    });
  }

  /** The thread to show in time order: the last that was picked, or the busiest. */
  orderedThread() {
    const picked = this.recording.pickedThreads(this.filter);
    return picked.includes(this.timeline.cursor) ? [this.timeline.cursor] : picked.slice(0, 1);
  }

  graph() {
    const { own, total } = this.selected;
    const { tree } = this.recording;
    if (this.shape === "order") return inTimeOrder(this.recording, this.filter, this.orderedThread());
    if (this.shape === "inverted") return bottomUp(tree, own, total);
    return topDown(tree, total, (branch) => branch.nodes.every((node) => !this.ranUnder[node]));
  }

  reshape() {
    this.recording.tree.reshape({
      kernel: inputById("kernel").checked,
      native: inputById("native").checked || byId("if-script").hidden,
      wakers: inputById("wakers").checked,
      recursion: !inputById("fold").checked,
    });
    this.markMatches();
    this.show();
  }

  followTimeline() {
    clearTimeout(this.restTimer);
    if (this.timeline.drag && this.refilterMs > SMOOTH_MS) {
      this.restTimer = setTimeout(() => this.refilter(), REST_MS);
    } else {
      this.refilter();
    }
  }

  refilter() {
    const start = performance.now();
    this.selected = this.recording.select(this.filter);
    this.show();
    this.refilterMs = performance.now() - start;
  }

  markMatches() {
    const { matches } = this.flame;
    this.marks = matches && this.recording.tree.under(matches);
    this.timeline.mark(this.marks);
  }

  /** @param {number} frame or -1 */
  choose(frame) {
    this.flame.outlined = frame;
    this.flame.redraw();
    this.updatePanel();
  }

  /** @param {number} node to zoom the call tree to */
  reveal(node) {
    byId("shape").querySelector("input")?.click();
    this.flame.zoom(this.flame.root.follow(this.recording.tree.path(node)));
  }

  /** @param {import("./recording.js").Filter["only"]} only */
  keepOnly(only) {
    this.filter.only = only;
    this.timeline.redraw();
    this.refilter();
  }

  show(startAfresh = false) {
    const [thread] = this.shape === "order" ? this.orderedThread() : [];
    this.flame.rootName = thread === undefined ? "all" : this.timeline.threadTitle(thread);
    this.flame.show(this.graph(), startAfresh);
    this.showFilter();
    this.showFigures();
  }

  showFilter() {
    const { range, threads, only } = this.filter;
    const { json } = this.recording;
    const [from, to] = (range ?? [0, json.length]).map((ns) => json.start + ns);
    const ends = [from, to].map((ns) => formatMoment(ns, Math.max(1, to - from) / 200));
    const all = formatCount(json.threads.length, "thread");
    const picked = threads.size ? `${threads.size} of ${all}` : all;
    byId("selection").textContent = `${ends.join(" to ")} · ${picked}`;
    if (only) byId("selection").append(" · ", element("b", "warning", `only ${only.name}`));
    inputById("pick-busy").checked =
      threads.size === this.busy.length && this.busy.every((index) => threads.has(index));
    Object.assign(byId("selection").dataset, { from, to });
    inputById("magnify").disabled = !range;
    inputById("clear").disabled = !range && !threads.size && !only;
  }

  showFigures() {
    const { own, total } = this.selected;
    byId("totals").replaceChildren(...STATE_ORDER.map((state) => stateFigure(state, total[state])));
    byId("matched").replaceChildren();
    if (this.marks) {
      const matched = sum(markedTimes(own, this.marks));
      const share = formatShare(matched, sum(total.subarray(0, 4)));
      byId("matched").append(timeFigure(matched), ` (${share}) matches`);
    }
    // The tables cost more than the graph, and nobody reads them in the middle of a drag.
    if (!this.timeline.drag) this.updatePanel();
  }
}

runPage(async () => void new Report(await Recording.load()));
