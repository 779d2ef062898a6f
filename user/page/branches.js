// The boxes of a flame graph, worked out from the call tree only as far as they are looked at. An
// inverted tree made in full can hold the square of the call tree's nodes.

import { sum } from "./format.js";
import { addTimes, CHANNELS, wallTime } from "./tree.js";

/** @typedef {import("./tree.js").CallTree} CallTree */
/** @typedef {(frame: number, node: number, source: number) => void} AddToChild */
/** @typedef {(branch: Branch) => boolean} Idle whether a branch belongs after its siblings */
/** @typedef {(branch: Branch, add: AddToChild) => void} Expand */
/** @typedef {(branch: Branch) => Branch[]} Grow makes a branch's children, from left to right */
/**
 * Names a box by what doesn't change with the filters or the frames on show: its heaviest node, and
 * where that isn't enough, the node or the sample that its time comes from. The root's is [0, 0].
 * @typedef {number[]} Anchor
 */
/**
 * @typedef {object} Graph
 * @property {Branch} root
 * @property {(branch: Branch) => Anchor} anchorOf
 * @property {(anchor: Anchor) => Branch} find the box, or the nearest above it that exists
 */

export class Branch {
  /** @param {Branch | null} parent @param {number} frame @param {Grow} grow */
  constructor(parent, frame, grow) {
    this.parent = parent;
    this.frame = frame;
    /** The time to the left of it in its parent. */
    this.offset = 0;
    this.grow = grow;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.ns = [0, 0, 0, 0];
    this.total = 0;
    /** @type {number[]} the call tree's nodes that are merged here */
    this.nodes = [];
    /** @type {number[]} for each of those, the node whose time it brings */
    this.sources = [];
    /** @type {Branch[] | null} */
    this.grown = null;
  }

  /** @returns {Branch[]} */
  children() {
    return (this.grown ??= this.grow(this));
  }

  /**
   * Goes down the path as far as it exists.
   * @param {number[]} path frames
   */
  follow(path) {
    let at = /** @type {Branch} */ (this);
    for (const frame of path) {
      const child = at.children().find((branch) => branch.frame === frame);
      if (!child) break;
      at = child;
    }
    return at;
  }
}

/**
 * Children of one frame are merged. The heaviest come first, but the idle ones last.
 * @param {Expand} expand
 * @param {Float64Array} times by source
 * @param {Float64Array} total
 * @param {Idle} idle
 */
function mergedRoot(expand, times, total, idle) {
  /** @type {Grow} */
  const grow = (parent) => {
    /** @type {Map<number, Branch>} */
    const byFrame = new Map();
    expand(parent, (frame, node, source) => {
      let child = byFrame.get(frame);
      if (!child) byFrame.set(frame, (child = new Branch(parent, frame, grow)));
      child.nodes.push(node);
      child.sources.push(source);
      addTimes(child.ns, times, source);
    });
    const children = [...byFrame.values()];
    for (const child of children) child.total = sum(child.ns);
    children.sort((a, b) => +idle(a) - +idle(b) || b.total - a.total || a.frame - b.frame);
    children.reduce((offset, child) => (child.offset = offset) + child.total, 0);
    return children;
  };
  const root = new Branch(null, -1, grow);
  root.nodes.push(0);
  addTimes(root.ns, total, 0);
  root.total = sum(root.ns);
  return root;
}

/** @param {number[]} nodes @param {Float64Array} times @returns {number} an index in `nodes` */
function heaviestOf(nodes, times) {
  return nodes.reduce(
    (best, node, i) => (wallTime(times, node) > wallTime(times, nodes[best]) ? i : best),
    0,
  );
}

/**
 * Callers above their callees.
 * @param {CallTree} tree
 * @param {Float64Array} total
 * @param {Idle} [idle]
 * @returns {Graph}
 */
export function topDown(tree, total, idle = () => false) {
  /** @type {Expand} */
  const expand = (branch, add) => {
    for (const parent of branch.nodes) {
      for (let node = parent + 1; node < tree.end[parent];) {
        if (!tree.hidden[node] && wallTime(total, node)) add(tree.frame[node], node, node);
        node = tree.hidden[node] ? node + 1 : tree.end[node];
      }
    }
  };
  const root = mergedRoot(expand, total, total, idle);
  return {
    root,
    anchorOf: ({ nodes }) => [nodes[heaviestOf(nodes, total)], 0],
    find: ([node]) => root.follow(tree.path(node)),
  };
}

/**
 * The functions that spent the time, above their callers.
 * @param {CallTree} tree
 * @param {Float64Array} own
 * @param {Float64Array} total
 * @returns {Graph}
 */
export function bottomUp(tree, own, total) {
  const { owner, parent } = tree;
  const charged = new Float64Array(own.length);
  /** For each node, the one that gave it the most. */
  const giver = new Int32Array(tree.size);
  for (let node = 1; node < tree.size; node++) {
    const to = owner[node] * CHANNELS;
    if (wallTime(own, node) > wallTime(own, giver[owner[node]])) giver[owner[node]] = node;
    for (let i = 0; i < CHANNELS; i++) charged[to + i] += own[node * CHANNELS + i];
  }
  /** @type {Expand} */
  const expand = (branch, add) => {
    if (!branch.parent) {
      for (let node = 1; node < tree.size; node++) {
        if (wallTime(charged, node)) add(tree.frame[node], node, node);
      }
      return;
    }
    branch.nodes.forEach((node, i) => {
      const caller = owner[parent[node]];
      if (caller) add(tree.frame[caller], caller, branch.sources[i]);
    });
  };
  const root = mergedRoot(expand, charged, total, () => false);
  return {
    root,
    anchorOf({ nodes, sources }) {
      const i = heaviestOf(sources, charged);
      return nodes[i] ? [nodes[i], giver[sources[i]]] : [0, 0];
    },
    find([node, source]) {
      const path = [];
      let at = node && source < tree.size ? owner[source] : 0;
      for (; at && at >= owner[node]; at = owner[parent[at]]) path.push(tree.frame[at]);
      return root.follow(path);
    },
  };
}
