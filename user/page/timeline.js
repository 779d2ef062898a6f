// The timeline: an axis, a graph of all picked threads, and a lane a thread. It sets the filter's
// range and threads, and marks a chosen wait's causes. A lane has its thread's number, and is drawn
// in a row.

import { describeSample, drawChain } from "./annotations.js";
import { drawRing, prepareCanvas, themeColours, writeFitted } from "./canvas.js";
import { byId, clamp, element, oncePerFrame } from "./dom.js";
import { formatTime } from "./format.js";
import { LANE, paintLane } from "./lanes.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const AXIS = 18;
/** The axis and the graph of all threads, which don't scroll. */
const HEAD = AXIS + 30;
const NAMES_LEFT = 30;
const OVERVIEW = -1;
export const SHORTEST_RANGE = 1000;
/** How near to the range's edge, in pixels, a press takes hold of it. */
const GRIP = 5;
const TICK_SPACING = 110;
const KEPT_PICTURES = 200;

export class Timeline {
  /**
   * @param {import("./recording.js").Recording} recording
   * @param {import("./recording.js").Filter} filter
   * @param {import("./clock.js").Clock} clock
   * @param {{changed: () => void, explained: () => void}} listeners for the filter, and for `wait`
   */
  constructor(recording, filter, clock, { changed, explained }) {
    this.recording = recording;
    this.clock = clock;
    this.threads = recording.json.threads;
    this.filter = filter;
    this.changed = changed;
    this.explained = explained;
    this.length = Math.max(recording.json.length, SHORTEST_RANGE);
    /** The part that is in view. */
    this.window = [0, this.length];
    this.oneProcess = this.threads.every((thread) => thread.process === this.threads[0].process);
    this.cursor = 0;
    this.pickedLast = 0;
    /** The lane in each row. */
    this.rows = [...this.threads.keys()];
    /** @type {import("./recording.js").Wait | null} */
    this.wait = null;
    /** The threads that the rest of the page counts; all, if it is empty. */
    this.counted = filter.threads;
    /** @type {Uint8Array | null} */
    this.marks = null;
    // `fixed` is the range's end that stays.
    /** @type {{x: number, lane: number, fixed: number, moved: boolean} | null} */
    this.drag = null;
    /** @type {Map<number, ReturnType<typeof paintLane>>} */
    this.pictures = new Map();
    this.picturesShow = "";

    this.canvas = element("canvas", "");
    this.scroller = byId("timeline");
    this.spacer = element("div", "", this.canvas);
    this.spacer.style.height = `${HEAD + this.threads.length * LANE}px`;
    this.scroller.append(this.spacer);
    this.redraw = oncePerFrame(() => this.draw());
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;
    new ResizeObserver(this.redraw).observe(scroller);
    addEventListener("themechange", () => this.mark(this.marks));
    for (const type of ["scroll", "focus", "blur"]) scroller.addEventListener(type, this.redraw);
    scroller.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    canvas.addEventListener("lostpointercapture", () => {
      if (this.drag?.moved) this.changed();
      else if (this.drag) this.explain(this.waitAt(this.drag.lane, this.drag.x));
      this.drag = null;
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    byId("why-close").addEventListener("click", () => this.explain(-1));
    byId("magnify").addEventListener("click", () => this.magnify());
  }

  /** The width of the threads' names. */
  get gutter() {
    return Math.min(240, Math.round(this.scroller.clientWidth / 3));
  }

  get nsPerPixel() {
    return (this.window[1] - this.window[0]) / (this.scroller.clientWidth - this.gutter);
  }

  /** @param {number} x */
  timeAt(x) {
    const [from, to] = this.window;
    return Math.round(clamp(from + (x - this.gutter) * this.nsPerPixel, from, to));
  }

  /** @param {number} ns */
  xOf(ns) {
    return Math.max(this.gutter, this.gutter + (ns - this.window[0]) / this.nsPerPixel);
  }

  /** @param {number} lane */
  yOf(lane) {
    return HEAD + this.rows.indexOf(lane) * LANE - this.scroller.scrollTop;
  }

  /** @param {number} y */
  laneAt(y) {
    const row = Math.floor((y - HEAD + this.scroller.scrollTop) / LANE);
    return y >= HEAD && row < this.rows.length ? this.rows[row] : OVERVIEW;
  }

  /** @param {number} lane @param {number} x @returns {number} a measured wait's sample, or -1 */
  waitAt(lane, x) {
    const { recording, filter } = this;
    /** @param {number} sample */
    const shown = (sample) =>
      recording.measured[sample] && (filter.states >> recording.state[sample]) & 1;
    return lane === OVERVIEW
      ? -1
      : recording.sampleAt(lane, this.timeAt(x), this.nsPerPixel, shown);
  }

  /** Chooses a wait, and brings the lanes of its chain into sight. @param {number} sample or -1 */
  explain(sample) {
    const wait = this.recording.waitOf(sample);
    if (wait?.sample === this.wait?.sample) return;
    const { scroller } = this;
    const held = wait?.thread ?? this.wait?.thread ?? 0;
    const before = this.rows.indexOf(held);
    const lanes = wait ? [wait.thread, ...wait.links.map((link) => link.thread)] : [];
    const chain = [...new Set(lanes)].filter((lane) => lane >= 0);
    const room = Math.floor((scroller.clientHeight - HEAD) / LANE);
    this.wait = wait;
    this.rows = [...this.threads.keys()];
    if (Math.max(...chain) - Math.min(...chain) >= room) {
      this.rows = this.rows.flatMap((lane) =>
        lane === held ? chain : chain.includes(lane) ? [] : lane,
      );
    }
    scroller.scrollTop += (this.rows.indexOf(held) - before) * LANE;
    for (const lane of chain.reverse()) this.scrollTo(lane);
    this.redraw();
    this.explained();
  }

  /** Chooses the longest wait in the cursor's lane, or the next longest after the chosen one. */
  explainNext() {
    const waits = this.recording.longestWaits(this.filter, this.cursor);
    this.explain(waits[waits.indexOf(this.wait?.sample ?? -1) + 1] ?? -1);
  }

  /** @param {number} lane */
  scrollTo(lane) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = this.rows.indexOf(lane) * LANE;
    this.scroller.scrollTop = clamp(scrollTop, top + LANE + HEAD - clientHeight, top);
  }

  /** @param {Uint8Array | null} marks the nodes whose samples stand out */
  mark(marks) {
    this.marks = marks;
    this.pictures.clear();
    this.redraw();
  }

  /** @param {[number, number] | null} range */
  setRange(range) {
    if (range && range[1] - range[0] < SHORTEST_RANGE) return;
    this.filter.range = range;
    if (!range || range[0] < this.window[0] || range[1] > this.window[1]) {
      this.window = [0, this.length];
    }
    this.redraw();
    this.changed();
  }

  /** Fills the timeline with the range, or if it does already, shows everything again. */
  magnify() {
    const { range } = this.filter;
    this.window = range && String(range) !== String(this.window) ? [...range] : [0, this.length];
    this.redraw();
  }

  /** @param {number[]} threads @param {boolean} picked */
  pick(threads, picked) {
    for (const thread of threads) {
      if (picked) this.filter.threads.add(thread);
      else this.filter.threads.delete(thread);
    }
    this.pictures.delete(OVERVIEW);
    this.redraw();
    this.changed();
  }

  /** @param {number} thread */
  toggle(thread) {
    this.cursor = this.pickedLast = thread;
    this.pick([thread], !this.filter.threads.has(thread));
  }

  /** The thread to show in time order: the last that was picked, or the busiest. */
  orderedThread() {
    const { threads } = this.filter;
    if (threads.has(this.pickedLast)) return this.pickedLast;
    return threads.size ? [...threads].reduce((a, b) => Math.min(a, b)) : 0;
  }

  /** @param {number} thread to be the only one picked, or if it is, no longer */
  pickAlone(thread) {
    const { threads } = this.filter;
    if (threads.size > 1 || !threads.has(thread)) threads.clear();
    this.toggle(thread);
  }

  /** @param {number} lane @param {number} height @param {(name: string) => string} colour */
  picture(lane, height, colour) {
    const [from, to] = this.window;
    const pixels = Math.ceil((this.scroller.clientWidth - this.gutter) * devicePixelRatio) || 1;
    const { recording, marks, filter } = this;
    let { states } = filter;
    const shows = String([from, to, pixels, states, filter.only?.field, filter.only?.kind]);
    if (shows !== this.picturesShow || this.pictures.size > KEPT_PICTURES) this.pictures.clear();
    this.picturesShow = shows;

    let made = this.pictures.get(lane);
    if (!made) {
      const threads = lane === OVERVIEW ? recording.pickedThreads(filter) : [lane];
      // Sleepers would dwarf the rest.
      if (lane === OVERVIEW) states &= 0b1011;
      const view = { recording, from, to, pixels, states, marks, only: filter.only };
      const dots = Math.ceil(height * devicePixelRatio);
      made = paintLane(view, threads, dots, colour);
      this.pictures.set(lane, made);
    }
    return made;
  }

  draw() {
    const { clientWidth: width, clientHeight, scrollTop } = this.scroller;
    const height = Math.min(clientHeight, this.spacer.offsetHeight);
    const pen = prepareCanvas(this.canvas, width, height);
    const colour = themeColours();
    for (let row = Math.floor(scrollTop / LANE); row < this.rows.length; row++) {
      const y = HEAD + row * LANE - scrollTop;
      if (y >= height) break;
      this.drawLane(pen, colour, this.rows[row], y);
    }
    if (this.wait) drawChain(this, pen, colour, this.wait);
    pen.clearRect(0, 0, width, HEAD);
    this.drawHead(pen, colour);
    if (!this.filter.range) return;

    const [left, right] = this.filter.range.map((ns) => this.xOf(ns));
    pen.fillStyle = colour("page");
    pen.globalAlpha = 0.65;
    pen.fillRect(this.gutter, AXIS, left - this.gutter, height);
    pen.fillRect(right, AXIS, width, height);
    pen.globalAlpha = 1;
    pen.strokeStyle = colour("accent");
    pen.lineWidth = 2;
    pen.strokeRect(left, AXIS, right - left, height);
    pen.fillStyle = colour("accent");
    for (const x of [left, right]) pen.fillRect(x - GRIP + 1, AXIS, 2 * GRIP - 2, HEAD - AXIS - 12);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {(name: string) => string} colour
   * @param {number} lane
   * @param {number} y
   */
  drawLane(pen, colour, lane, y) {
    const { gutter } = this;
    const { name, tid } = this.threads[lane];
    const picked = this.filter.threads.has(lane);
    if (lane === this.cursor && this.scroller.matches(":focus-visible")) {
      pen.fillStyle = colour("chosen");
      pen.fillRect(0, y, gutter, LANE);
      drawRing(pen, colour, [0, y, gutter, LANE], 1);
    }
    pen.lineWidth = 1;
    pen.strokeStyle = pen.fillStyle = colour(picked ? "accent" : "muted");
    pen.strokeRect(12.5, y + 3.5, 10, 10);
    if (picked) pen.fillRect(14, y + 5, 7, 7);

    pen.globalAlpha = this.counted.has(lane) || !this.counted.size ? 1 : 0.4;
    const number = gutter < 180 ? "" : String(tid);
    const tidWidth = number ? pen.measureText(number).width + 8 : 0;
    pen.fillStyle = colour("muted");
    pen.fillText(number, gutter - tidWidth, y + LANE / 2);
    pen.fillStyle = colour("text");
    const { process } = this.threads[lane];
    const label = this.oneProcess || process === name ? name : `${name} (${process})`;
    writeFitted(pen, label, NAMES_LEFT, y + LANE / 2, gutter - tidWidth - NAMES_LEFT - 6);
    const { picture } = this.picture(lane, LANE - 3, colour);
    pen.drawImage(picture, gutter, y + 1, this.scroller.clientWidth - gutter, LANE - 3);
    pen.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} pen @param {(name: string) => string} colour */
  drawHead(pen, colour) {
    const { gutter } = this;
    const width = this.scroller.clientWidth;
    const { clock } = this;
    const [from, to] = this.window;
    for (const { ns, label } of clock.ticks(from, to, this.nsPerPixel * TICK_SPACING)) {
      const x = Math.round(this.xOf(ns));
      pen.fillStyle = colour("line");
      pen.fillRect(x, 2, 1, HEAD - 5);
      pen.fillStyle = colour("muted");
      if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, AXIS / 2 + 1);
    }
    pen.fillStyle = colour("muted");
    const day = clock.onClock ? `${clock.day(from)}, ${clock.zone(from)}` : "From the start";
    writeFitted(pen, day, 12, AXIS / 2 + 1, gutter - 16);
    const { picture, peak } = this.picture(OVERVIEW, HEAD - AXIS - 3, colour);
    pen.drawImage(picture, gutter, AXIS, width - gutter, HEAD - AXIS - 3);
    const noun = this.recording.json.tasks ? "Tasks" : "Threads";
    writeFitted(pen, `${noun} awake, 0 to ${peak}`, 12, (AXIS + HEAD) / 2, gutter - 16);
    pen.fillStyle = colour("line");
    pen.fillRect(0, HEAD - 3, width, 1);
  }

  /** The range's end that stays if the other is dragged from here. @param {number} x */
  endAcrossFrom(x) {
    const { range } = this.filter;
    const [left, right] = (range ?? []).map((ns) => Math.abs(this.xOf(ns) - x));
    return range && Math.min(left, right) <= GRIP ? range[left < right ? 1 : 0] : undefined;
  }

  /** @param {PointerEvent} event */
  onPress(event) {
    const lane = this.laneAt(event.offsetY);
    if (event.button) return;
    const x = event.offsetX;
    if (x >= this.gutter) {
      this.drag = { x, lane, fixed: this.endAcrossFrom(x) ?? this.timeAt(x), moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    } else if (lane !== OVERVIEW && event.shiftKey) {
      const ends = [lane, this.cursor].map((each) => this.rows.indexOf(each));
      this.pick(this.rows.slice(Math.min(...ends), Math.max(...ends) + 1), true);
    } else if (lane !== OVERVIEW) {
      if (x < NAMES_LEFT || event.ctrlKey || event.metaKey) this.toggle(lane);
      else this.pickAlone(lane);
    }
  }

  /** @param {PointerEvent} event */
  onMove(event) {
    const { offsetX: x } = event;
    const lane = this.laneAt(event.offsetY);
    const onEdge = this.drag || this.endAcrossFrom(x) !== undefined;
    this.canvas.style.cursor = x < this.gutter ? "pointer" : onEdge ? "ew-resize" : "crosshair";
    if (this.drag && (this.drag.moved ||= Math.abs(x - this.drag.x) > 3)) {
      const ends = [this.drag.fixed, this.timeAt(x)];
      this.setRange([Math.min(...ends), Math.max(...ends)]);
    }
    if (this.drag || lane === OVERVIEW) return hideTooltip();
    const moment = this.timeAt(x);
    const sample = x < this.gutter ? -1 : this.recording.sampleAt(lane, moment, this.nsPerPixel);
    const title = element("strong", "", this.threadTitle(lane));
    showTooltip(event, [title, ...(sample < 0 ? [] : describeSample(this, sample))]);
  }

  /** @param {number} lane */
  threadTitle(lane) {
    const { process, pid, name, tid } = this.threads[lane];
    return `${process} (${pid}) / ${name} (${tid})`;
  }

  /** @param {number} step */
  moveCursor(step) {
    this.cursor = this.rows[clamp(this.rows.indexOf(this.cursor) + step, 0, this.rows.length - 1)];
    this.scrollTo(this.cursor);
    const cpu = formatTime(this.threads[this.cursor].ledger[0]);
    byId("announcement").textContent = `${this.threadTitle(this.cursor)}, ${cpu} on CPU`;
    this.redraw();
  }

  /** @param {number} startSteps @param {number} endSteps each a twentieth of what is in view */
  nudge(startSteps, endSteps) {
    const [from, to] = this.window;
    const [start, end] = this.filter.range ?? this.window;
    let step = Math.round((to - from) / 20);
    if (startSteps === endSteps) step = Math.min(step, startSteps < 0 ? start - from : to - end);
    this.setRange([Math.max(from, start + startSteps * step), Math.min(to, end + endSteps * step)]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.moveCursor(-1),
      ArrowDown: () => this.moveCursor(1),
      PageUp: () => this.moveCursor(-10),
      PageDown: () => this.moveCursor(10),
      " ": () => this.toggle(this.cursor),
      s: () => this.pickAlone(this.cursor),
      y: () => this.explainNext(),
      ArrowLeft: () => this.nudge(-1, -1),
      ArrowRight: () => this.nudge(1, 1),
      "[": () => this.nudge(-1, 0),
      "]": () => this.nudge(1, 0),
      "{": () => this.nudge(0, -1),
      "}": () => this.nudge(0, 1),
      Enter: () => this.magnify(),
      Escape: () => byId("clear").click(),
    };
    // Many keyboards need AltGr, which is Ctrl and Alt, for brackets.
    if (!actions[event.key] || !this.threads.length || event.altKey !== event.ctrlKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}
