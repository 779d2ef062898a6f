// The flame graph: layout, drawing, zoom, and a cursor for the keyboard. The canvas is only as
// tall as its window, and draws the rows that are scrolled into it.

import { readNumbers } from "./address.js";
import { CANVAS_FONT, drawRing, hatching, prepareCanvas } from "./canvas.js";
import { themeColours, writeFitted } from "./canvas.js";
import { byId, clamp, element, oncePerFrame } from "./dom.js";
import { frameName, shortName } from "./payload.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./branches.js").Branch} Branch */
/** @typedef {import("./branches.js").Graph} Graph */
/** @typedef {{branch: Branch, x: number, width: number}} Box */
/**
 * A box's colour, how far it is veiled, and the colours and shares of a strip along its
 * bottom.
 * @typedef {{fill: string, pale?: number, strip: [string, number][]}} Paint
 */
/**
 * What differs between a profile's graph and a diff's.
 * @typedef {object} FlameStyle
 * @property {import("./tree.js").CallTree} tree
 * @property {(branch: Branch) => Paint} paint
 * @property {(branch: Branch) => string} figure shown in the box if there is room
 * @property {(branch: Branch, root: Branch) => Node[]} describe
 * @property {(frame: number) => void} chosen
 * @property {(zoomed: Branch, width: number) => void} [laidOut]
 */

const FLAME_ROW = 19;
const STRIP = 4;
const THINNEST_STRIPE = 0.3;
/** After merging this many nodes, layout goes no further than the rows in view. */
const LAYOUT_BUDGET = 400_000;
/** @type {Record<string, string>} */
const FONT_OF_KIND = { kernel: "italic", script: "600", root: "600", waker: "600" };

export class Flame {
  /** @param {FlameStyle} style @param {Graph} graph */
  constructor(style, graph) {
    this.style = style;
    this.frames = style.tree.frames;
    this.graph = graph;
    this.root = this.zoomed = this.cursor = graph.root;
    /** Kept while a filter hides the box, so that the zoom comes back. */
    this.zoomAnchor = [0, 0];
    this.cursorAnchor = [0, 0];
    /** @type {Uint8Array | null} by frame */
    this.matches = null;
    this.outlined = -1;
    this.rootName = "all";
    /** @type {Box[][]} */
    this.rows = [];
    this.canvas = element("canvas", "");
    this.spacer = element("div", "", this.canvas);
    this.scroller = byId("flame");
    this.scroller.append(this.spacer);
    this.redraw = oncePerFrame(() => this.draw());

    new ResizeObserver(() => this.relayout()).observe(this.scroller);
    addEventListener("themechange", this.redraw);
    for (const type of ["scroll", "focus", "blur"]) {
      this.scroller.addEventListener(type, this.redraw);
    }
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("mousemove", (event) => this.onHover(event));
    this.canvas.addEventListener("mouseleave", hideTooltip);
    this.canvas.addEventListener("click", (event) => this.zoom(this.branchAt(event)));
    byId("unzoom").addEventListener("click", () => {
      this.zoom(this.root);
      this.scroller.focus();
    });
    this.relayout();
  }

  /** @param {Graph} graph */
  show(graph) {
    this.graph = graph;
    this.root = graph.root;
    this.cursor = graph.find(this.cursorAnchor);
    this.zoomed = graph.find(this.zoomAnchor);
    this.relayout();
  }

  /** The zoom for the address. Setting it takes effect at the next `show`. */
  zoomField() {
    return {
      get: () => this.zoomAnchor.join(),
      /** @param {string} text */
      set: (text) => {
        const anchor = readNumbers(text, 2) ?? [0, 0];
        const known =
          anchor.every((n) => Number.isInteger(n) && n >= 0) && anchor[0] < this.style.tree.size;
        this.zoomAnchor = this.cursorAnchor = known ? anchor : [0, 0];
      },
    };
  }

  /** Takes effect at the next `show`. */
  forgetZoom() {
    this.zoomAnchor = this.cursorAnchor = [0, 0];
    this.scroller.scrollTop = 0;
  }

  /** @param {Branch | undefined} branch */
  zoom(branch) {
    if (!branch) return;
    this.zoomed = this.cursor = branch;
    this.zoomAnchor = this.graph.anchorOf(branch);
    this.relayout();
    this.moveCursor(branch);
    this.choose(branch);
  }

  /** @param {Branch} branch */
  choose(branch) {
    this.style.chosen(this.isForeign(branch) ? -1 : branch.frame);
  }

  /** Whether the box is a part of another thread's stack. @param {Branch} branch */
  isForeign(branch) {
    return Boolean(this.style.tree.foreign[branch.nodes[0]]);
  }

  relayout() {
    this.rows = [];
    const width = this.scroller.clientWidth;
    for (let at = /** @type {Branch | null} */ (this.zoomed); at; at = at.parent) {
      this.rows.push([{ branch: at, x: 0, width }]);
    }
    this.rows.reverse();
    this.layOutTo(0, LAYOUT_BUDGET);
    byId("unzoom").hidden = !this.zoomAnchor[0];
    this.style.laidOut?.(this.zoomed, width);
    this.describeCursor();
    this.redraw();
  }

  /** @param {number} depth @param {number} budget for going on beyond it */
  layOutTo(depth, budget) {
    const scale = this.scroller.clientWidth / this.zoomed.total;
    let last = this.rows[this.rows.length - 1];
    while (last.length && (this.rows.length <= depth || budget > 0)) {
      const row = [];
      for (const box of last) {
        budget -= box.branch.nodes.length;
        for (const branch of box.branch.children()) {
          const x = box.x + branch.offset * scale;
          const width = branch.total * scale;
          // Of the boxes that share a pixel, the one over its middle stands for them all.
          if (Math.round(x) < Math.round(x + width)) row.push({ branch, x, width });
        }
      }
      this.rows.push((last = row));
    }
    this.spacer.style.height = `${this.rows.length * FLAME_ROW}px`;
  }

  /** @param {Branch} branch */
  nameOf(branch) {
    return branch.parent ? frameName(this.frames[branch.frame]) : this.rootName;
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const lastRow = Math.ceil((scrollTop + clientHeight) / FLAME_ROW);
    this.layOutTo(lastRow + 50, 0);
    const height = Math.min(clientHeight, this.rows.length * FLAME_ROW);
    const pen = prepareCanvas(this.canvas, clientWidth, height);
    const colour = themeColours();
    for (let depth = Math.floor(scrollTop / FLAME_ROW); depth < lastRow; depth++) {
      for (const box of this.rows[depth] ?? []) {
        this.drawBox(pen, colour, box, depth * FLAME_ROW - scrollTop);
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {(name: string) => string} colour
   * @param {Box} box
   * @param {number} y
   */
  drawBox(pen, colour, box, y) {
    const { branch } = box;
    const x = Math.round(box.x);
    const width = Math.round(box.x + box.width) - x;
    const inner = width > 2.5 ? width - 1 : width;
    const height = FLAME_ROW - 1;
    const faded = this.matches ? !this.matches[branch.frame] : branch.depth < this.zoomed.depth;
    const area = [x, y, inner, height];
    const foreign = this.isForeign(branch);
    pen.globalAlpha = faded ? 0.25 : 1;
    const ink =
      foreign || this.frames[branch.frame]?.kind === "reason"
        ? this.fillForeign(pen, colour, branch, area)
        : this.fillOwn(pen, colour, branch, area, faded);
    pen.globalAlpha = 1;

    if (width > 22) {
      pen.fillStyle = colour(faded ? "text" : ink);
      this.drawLabel(pen, branch, x + 5, y + height / 2, inner - 10);
    }
    if (branch === this.cursor && this.scroller.matches(":focus")) {
      drawRing(pen, colour, area, 2);
    } else if (branch.parent && branch.frame === this.outlined && !foreign) {
      drawRing(pen, colour, area, 1);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {(name: string) => string} colour
   * @param {Branch} branch
   * @param {number[]} area
   * @param {boolean} faded
   * @returns the colour of its label
   */
  fillOwn(pen, colour, branch, [x, y, width, height], faded) {
    const { fill, pale, strip } = this.style.paint(branch);
    pen.fillStyle = colour(fill);
    pen.fillRect(x, y, width, height);
    if (!faded && pale) {
      pen.globalAlpha = pale;
      pen.fillStyle = colour("veil");
      pen.fillRect(x, y, width, height);
      pen.globalAlpha = 1;
    }
    for (const [name, share] of faded ? [] : strip) {
      if (width * share < THINNEST_STRIPE || share === 1) continue;
      pen.fillStyle = colour(name);
      pen.fillRect(x, y + height - STRIP, width * share, STRIP);
      x += width * share;
    }
    return "on-fill";
  }

  /**
   * Another thread's stack must not pass for callees: it is hatched, under a bar that names it.
   * A wait's object or ending is only outlined.
   * @param {CanvasRenderingContext2D} pen
   * @param {(name: string) => string} colour
   * @param {Branch} branch
   * @param {number[]} area
   * @returns the colour of its label
   */
  fillForeign(pen, colour, branch, [x, y, width, height]) {
    const { kind } = this.frames[branch.frame];
    if (kind === "waker") {
      pen.fillStyle = colour("foreign");
      pen.fillRect(x, y, width, height);
      return "page";
    }
    const ink = colour(kind === "reason" ? "foreign" : this.style.paint(branch).fill);
    const opacity = pen.globalAlpha;
    pen.strokeStyle = ink;
    pen.lineWidth = 1;
    pen.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    if (kind === "reason") return "foreign";
    pen.globalAlpha = opacity * Number(colour("hatch-opacity"));
    pen.fillStyle = hatching(pen, ink);
    pen.fillRect(x, y, width, height);
    return "text";
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Branch} branch
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  drawLabel(pen, branch, x, y, room) {
    const kind = this.frames[branch.frame]?.kind;
    let name = branch.parent ? shortName(this.frames[branch.frame]) : this.rootName;
    pen.font = `${FONT_OF_KIND[kind] ?? ""} ${CANVAS_FONT}`;
    if (kind === "script" && pen.measureText(name).width > room) name = name.replace(/ \(.*/, "");
    writeFitted(pen, name, x, y, room);
    if (room < 110) return;
    const used = pen.measureText(name).width;
    const figure = this.style.figure(branch);
    pen.font = CANVAS_FONT;
    const needed = pen.measureText(figure).width;
    if (used + needed + 12 < room) pen.fillText(figure, x + room - needed, y);
  }

  /** @param {MouseEvent} event */
  branchAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FLAME_ROW)];
    const middle = Math.floor(offsetX) + 0.5;
    return row?.find((box) => middle > box.x && middle <= box.x + box.width)?.branch;
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const branch = this.branchAt(event);
    this.canvas.style.cursor = branch ? "pointer" : "";
    if (!branch) return hideTooltip();
    showTooltip(event, [
      element("strong", "", this.nameOf(branch)),
      element("div", "muted", this.frames[branch.frame]?.where ?? ""),
      ...this.describe(branch),
    ]);
  }

  /** @param {Branch} branch */
  describe(branch) {
    const figures = this.style.describe(branch, this.root);
    if (!this.isForeign(branch)) return figures;
    return [
      element("span", "figure foreign", "In another thread. Time spent waiting for it:"),
      ...figures,
    ];
  }

  describeCursor() {
    const name = element("strong", "", this.nameOf(this.cursor));
    byId("cursor").replaceChildren(name, ...this.describe(this.cursor));
  }

  /** @param {Branch | null | undefined} branch */
  moveCursor(branch) {
    if (!branch) return;
    this.cursor = branch;
    this.cursorAnchor = this.graph.anchorOf(branch);
    this.layOutTo(branch.depth + 1, 0);
    if (!this.rows[branch.depth]?.some((box) => box.branch === branch)) {
      // It is too narrow to see, or outside the zoom.
      return this.zoom(branch);
    }
    const { scrollTop, clientHeight } = this.scroller;
    const top = branch.depth * FLAME_ROW;
    this.scroller.scrollTop = clamp(scrollTop, top + 3 * FLAME_ROW - clientHeight, top - FLAME_ROW);
    this.describeCursor();
    this.redraw();
  }

  /** @param {number} step */
  beside(step) {
    const row = this.rows[this.cursor.depth] ?? [];
    return row[row.findIndex((box) => box.branch === this.cursor) + step]?.branch;
  }

  /** @param {number} rows down the heaviest path, or if negative up */
  along(rows) {
    let at = this.cursor;
    for (; rows < 0 && at.parent; rows++) at = at.parent;
    for (; rows > 0 && at.children().length; rows--) {
      at = at.children().reduce((best, child) => (child.total > best.total ? child : best));
    }
    return at;
  }

  /** @param {number} step 1 for the next match in view, by falling width; -1 for the one before */
  nextMatch(step) {
    const found = this.rows.flat().filter((box) => this.matches?.[box.branch.frame]);
    found.sort(
      (a, b) => +this.isForeign(a.branch) - +this.isForeign(b.branch) || b.width - a.width,
    );
    const now = found.findIndex((box) => box.branch === this.cursor);
    const next = found.at((now < 0 && step < 0 ? -1 : now + step) % found.length)?.branch;
    this.moveCursor(next);
    if (next) this.choose(next);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.floor(this.scroller.clientHeight / FLAME_ROW);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.moveCursor(this.along(-1)),
      ArrowDown: () => this.moveCursor(this.along(1)),
      ArrowLeft: () => this.moveCursor(this.beside(-1)),
      ArrowRight: () => this.moveCursor(this.beside(1)),
      PageUp: () => this.moveCursor(this.along(-page)),
      PageDown: () => this.moveCursor(this.along(page)),
      Home: () => this.moveCursor(this.root),
      End: () => this.moveCursor(this.along(Infinity)),
      Enter: () => this.zoom(this.cursor),
      Backspace: () => this.zoom(this.zoomed.parent ?? this.root),
      Escape: () => this.zoom(this.root),
    };
    if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}
