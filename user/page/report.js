// The report page: ties the filter to the flame graph, the timeline and the tables.

import { choiceField, keepInAddress, switchField } from "./address.js";
import { bottomUp, topDown } from "./branches.js";
import { Clock } from "./clock.js";
import { byId, element, inputById, oncePerFrame } from "./dom.js";
import { Flame } from "./flame.js";
import { formatCount, formatShare, formatTime, imported, sum } from "./format.js";
import { setUpPanels } from "./panels.js";
import { setUpRangeBoxes } from "./range.js";
import { Recording } from "./recording.js";
import { inTimeOrder, momentsAcross } from "./runs.js";
import { Search } from "./search.js";
import { runPage, setUpShell } from "./shell.js";
import { describeTimes, STATE_ORDER, stateFigure, STATES } from "./states.js";
import { STATE_TITLES, STATES_OF_MODE, TASK_STATE_TITLES, timeFigure } from "./states.js";
import { Timeline } from "./timeline.js";
import { markedTimes } from "./tree.js";
import { filterFields } from "./view.js";
import { showWhy } from "./why.js";

/** A box has a state's colour if that state has more than this share of its time. */
const DOMINANT_SHARE = 2 / 3;
/** How pale the kernel's frames are, and others that aren't the program's own. */
const KERNEL_PALE = 0.45;
const LIBRARY_PALE = 0.25;
/** A graph that takes longer than this to make waits for the pointer to rest, in milliseconds. */
const SMOOTH_MS = 12;
const REST_MS = 120;
/** Pixels for each label of the axis in time order. */
const LABEL_WIDTH = 140;
/** The checkboxes that say which frames show. */
const FRAME_SWITCHES = ["kernel", "native", "wakers", "fold"];

/** Many tasks share a lane, so it has no one order. */
function speakOfTasks() {
  STATE_TITLES.splice(0, STATE_TITLES.length, ...TASK_STATE_TITLES);
  byId("tab-threads").textContent = "Tasks";
  byId("if-order").hidden = true;
  byId("if-order").firstElementChild?.removeAttribute("aria-keyshortcuts");
}

class Report {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    /** @type {import("./recording.js").Filter} */
    this.filter = { states: STATES_OF_MODE.wall, range: null, threads: new Set(), only: null };
    const { threads, tasks } = recording.json;
    if (tasks) speakOfTasks();
    this.busy = [...threads.keys()].filter((index) => threads[index].ledger[0] > 0);
    // Threads that never ran would leave the others a sliver of the graph.
    const times = threads.map((thread) => sum(thread.ledger));
    if (!tasks && sum(this.busy.map((index) => times[index])) < sum(times) / 2) {
      this.filter.threads = new Set(this.busy);
    }
    this.shape = "tree";
    this.scope = this.filter;
    this.selected = recording.select(this.scope);
    this.clock = new Clock(recording.json);
    /** @type {{own: Uint8Array, foreign: Uint8Array} | null} the nodes under matches */
    this.marks = null;
    this.ranUnder = recording.nodesOfBusyThreads();
    /** @type {Flame} */
    this.flame = new Flame(this.flameStyle(), this.graph());
    this.refilterMs = 0;
    this.restTimer = 0;
    this.timeline = new Timeline(recording, this.filter, this.clock, {
      changed: oncePerFrame(() => this.followTimeline()),
      explained: () => this.showFilter(),
    });
    this.showRange = setUpRangeBoxes(this.timeline);
    this.updatePanel = setUpPanels(this);
    this.search = new Search(this.flame, () => {
      this.markMatches();
      this.showFigures();
    });
    this.fields = {
      ...setUpShell(recording.json, this.flame, this.updatePanel),
      ...(imported.measure ? {} : filterFields(this.timeline)),
      shape: choiceField("shape"),
      zoom: this.flame.zoomField(),
      search: this.search,
      ...Object.fromEntries([...FRAME_SWITCHES, "clock"].map((id) => [id, switchField(id)])),
    };
    this.listen();
    this.readChoices();
    this.show();
    keepInAddress(this.fields, () => this.restore());
  }

  /** @returns {import("./flame.js").FlameStyle} */
  flameStyle() {
    const { tree, site, time } = this.recording;
    /** @param {number} node */
    const paleness = (node) => {
      const kind = tree.frames[tree.frame[node]]?.kind;
      if (kind === "native" && site[node] !== node) return LIBRARY_PALE;
      return kind === "kernel" ? KERNEL_PALE : 0;
    };
    return {
      tree,
      paint: ({ ns, total, nodes }) => ({
        pale: paleness(nodes[0]),
        fill: STATES[ns.findIndex((part) => part > DOMINANT_SHARE * total)] ?? "mixed",
        strip: STATE_ORDER.map((state) => [STATES[state], ns[state] / total]),
      }),
      figure: (branch) => formatTime(branch.total),
      describe: ({ ns, sources, parent }, root) => {
        const figures = describeTimes(ns, root.total);
        if (this.shape !== "order" || !parent) return figures;
        const from = this.clock.formatInFull(time[sources[0]], 1e6);
        return [...figures, element("span", "figure muted", `From ${from}`)];
      },
      chosen: (frame) => this.choose(frame),
      laidOut: (zoomed, width) => this.showAxis(zoomed, width),
    };
  }

  listen() {
    const { filter, timeline, recording, flame } = this;
    byId("mode").addEventListener("change", () => {
      this.readChoices();
      this.refilter();
    });
    byId("shape").addEventListener("change", () => {
      this.readChoices();
      flame.forgetZoom();
      this.refilter();
    });
    for (const id of FRAME_SWITCHES) {
      byId(id).addEventListener("change", () => {
        this.reshape();
        this.show();
      });
    }
    const { frame, frames } = recording.tree;
    const kinds = new Set(Array.from(frame, (index) => frames[index]?.kind));
    byId("if-script").hidden = !kinds.has("script");
    byId("if-waker").hidden = !kinds.has("waker") && !kinds.has("reason");
    if (recording.json.causesInTree) byId("wakers-name").textContent = "Causes";
    byId("if-clock").hidden = !this.clock.known;
    byId("clock").addEventListener("change", () => this.show());
    byId("clear").addEventListener("click", () => this.clear());
    byId("if-idle").hidden =
      recording.json.tasks || [0, recording.json.threads.length].includes(this.busy.length);
    byId("pick-busy").addEventListener("change", () => {
      filter.threads.clear();
      timeline.pick(this.busy, inputById("pick-busy").checked);
    });
  }

  readChoices() {
    this.filter.states = STATES_OF_MODE[this.fields.mode.get()];
    this.shape = this.fields.shape.get();
  }

  /** Follows the controls and the filter, when any of them may have been set. */
  restore() {
    this.flame.outlined = -1;
    this.readChoices();
    this.reshape();
    this.refilter();
  }

  clear() {
    const { filter, timeline } = this;
    filter.only = filter.range = null;
    filter.threads.clear();
    timeline.window = [0, timeline.length];
    timeline.explain(-1);
    this.search.set("");
    this.flame.forgetZoom();
    this.restore();
  }

  graph() {
    const { own, total } = this.selected;
    const { tree } = this.recording;
    if (this.shape === "order") return inTimeOrder(this.recording, this.scope);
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
    const { filter, timeline } = this;
    // Time order shows one thread, and so every figure counts only that one.
    const alone = this.shape === "order" && timeline.threads.length;
    this.scope = alone ? { ...filter, threads: new Set([timeline.orderedThread()]) } : filter;
    timeline.counted = this.scope.threads;
    this.selected = this.recording.select(this.scope);
    this.show();
    this.refilterMs = performance.now() - start;
  }

  markMatches() {
    const { matches } = this.flame;
    this.marks = matches && this.recording.tree.under(matches);
    this.timeline.mark(this.marks?.own ?? null);
  }

  /** @param {number} frame or -1 */
  choose(frame) {
    this.flame.outlined = frame;
    this.flame.redraw();
    this.showFilter();
    this.updatePanel();
  }

  /** @param {number} node to zoom the call tree to */
  reveal(node) {
    byId("shape").querySelector("input")?.click();
    this.flame.zoom(this.flame.graph.find([node, 0]));
  }

  /** @param {import("./recording.js").Filter["only"]} only */
  keepOnly(only) {
    this.filter.only = only;
    this.refilter();
  }

  show() {
    const [thread] = this.scope === this.filter ? [] : this.scope.threads;
    this.flame.rootName = thread === undefined ? "all" : this.timeline.threadTitle(thread);
    byId("axis").hidden = this.shape !== "order";
    this.flame.show(this.graph());
    this.timeline.redraw();
    this.showFigures();
  }

  /** @param {import("./branches.js").Branch} zoomed @param {number} width */
  showAxis(zoomed, width) {
    if (this.shape !== "order") return;
    const count = Math.max(1, Math.floor(width / LABEL_WIDTH));
    const labels = momentsAcross(this.recording, this.scope, zoomed, count).map((ns) =>
      element("span", "clip", this.clock.format(ns, zoomed.total / count / 10)),
    );
    byId("axis").style.width = `${width}px`;
    byId("axis").replaceChildren(...labels);
  }

  showFilter() {
    const { range, threads, only } = this.filter;
    const { json } = this.recording;
    const [from, to] = (range ?? [0, json.length]).map((ns) => json.start + ns);
    const all = formatCount(json.threads.length, json.tasks ? "task group" : "thread");
    const counted = this.scope.threads.size;
    this.showRange();
    showWhy(this.timeline);
    byId("selection").textContent = counted ? `${counted} of ${all}` : all;
    if (only) byId("selection").append(" · ", element("b", "warning", `only ${only.name}`));
    inputById("pick-busy").checked =
      threads.size === this.busy.length && this.busy.every((index) => threads.has(index));
    Object.assign(byId("selection").dataset, { from, to });
    inputById("magnify").disabled = !range;
    inputById("clear").disabled = !(
      range ||
      threads.size ||
      only ||
      this.search.get() ||
      this.flame.zoomAnchor[0] ||
      this.timeline.wait
    );
  }

  showMatched() {
    const { own, total } = this.selected;
    byId("matched").replaceChildren(...this.search.complaints());
    if (!this.marks) return;
    const matched = sum(markedTimes(own, this.marks.own));
    const waited = sum(markedTimes(own, this.marks.foreign));
    const share = formatShare(matched, sum(total.subarray(0, 4)));
    byId("matched").append(timeFigure(matched), ` (${share}) matches`);
    if (waited) {
      byId("matched").append(
        element("span", "foreign", " · others waited ", timeFigure(waited), " for it"),
      );
    }
  }

  showFigures() {
    const states = imported.measure
      ? [0]
      : STATE_ORDER.filter((state) => (this.filter.states >> state) & 1);
    byId("totals").replaceChildren(
      ...states.map((state) => stateFigure(state, this.selected.total[state])),
    );
    this.showFilter();
    this.showMatched();
    // The tables cost more than the graph, and nobody reads them in the middle of a drag.
    if (!this.timeline.drag) this.updatePanel();
  }
}

runPage(async () => void new Report(await Recording.load()));
