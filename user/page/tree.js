// The call tree, in typed arrays. Nodes are numbered depth first, so that a node's descendants are
// the run of nodes up to its `end`, and nothing needs to recurse however deep the stacks are.

/** @typedef {import("./payload.js").Frame} Frame */

/** Each node has this many times: one for each state, or in a diff for each side and kind. */
export const CHANNELS = 4;

export class CallTree {
  /**
   * @param {Frame[]} frames
   * @param {number} size
   * @param {() => number} next gives, for each node but the root, how far back its parent is, and
   *   its frame
   */
  constructor(frames, size, next) {
    const parents = new Int32Array(size);
    const frameOf = new Int32Array(size);
    const sizes = new Int32Array(size).fill(1);
    for (let node = 1; node < size; node++) {
      parents[node] = node - next();
      frameOf[node] = next();
    }
    for (let node = size - 1; node > 0; node--) sizes[parents[node]] += sizes[node];

    this.frames = frames;
    this.size = size;
    /** The number here of each node of the payload. */
    this.renumbered = new Int32Array(size);
    this.parent = new Int32Array(size);
    this.frame = new Int32Array(size).fill(-1);
    this.end = new Int32Array(size).fill(size);
    const nextFree = new Int32Array(size).fill(1);
    for (let old = 1; old < size; old++) {
      const node = nextFree[parents[old]];
      nextFree[parents[old]] += sizes[old];
      nextFree[old] = node + 1;
      this.renumbered[old] = node;
      this.parent[node] = this.renumbered[parents[old]];
      this.frame[node] = frameOf[old];
      this.end[node] = node + sizes[old];
    }

    /** Whether the node is left out, so that its children hang from its parent. */
    this.hidden = new Uint8Array(size);
    /** Whether it is a wait's state, or what follows that, and no part of the stack. */
    this.trailing = new Uint8Array(size);
    /** Whether it is another thread's: a waker, or a frame under one. */
    this.foreign = new Uint8Array(size);
    for (let node = 1; node < size; node++) {
      const starts = frames[this.frame[node]].kind === "waker";
      this.foreign[node] = this.foreign[this.parent[node]] | Number(starts);
    }
    /** The node that its own time is charged to: the innermost shown frame of its stack. */
    this.owner = new Int32Array(size);
    this.reshape({ kernel: true, native: true, recursion: true, wakers: true });
  }

  /** @param {{kernel: boolean, native: boolean, recursion: boolean, wakers: boolean}} show */
  reshape(show) {
    const { frames, frame, parent, hidden, trailing, owner } = this;
    for (let node = 1; node < this.size; node++) {
      const { kind } = frames[frame[node]];
      const above = owner[parent[node]];
      trailing[node] = trailing[parent[node]] | Number(kind === "state");
      const repeats = !trailing[node] && frame[above] === frame[node];
      const unwanted = (kind === "kernel" || kind === "native") && !show[kind];
      const inWaker = trailing[parent[node]];
      hidden[node] = Number(unwanted || (repeats && !show.recursion) || (inWaker && !show.wakers));
      owner[node] = hidden[node] || trailing[node] ? above : node;
    }
  }

  /**
   * The shown frames of a node's path, outermost first.
   * @param {number} node
   */
  path(node) {
    const frames = [];
    for (; node; node = this.parent[node]) if (!this.hidden[node]) frames.push(this.frame[node]);
    return frames.reverse();
  }

  /**
   * Adds each node's times to its ancestors'.
   * @param {Float64Array} own
   */
  totals(own) {
    const total = own.slice();
    for (let node = this.size - 1; node > 0; node--) {
      const to = this.parent[node] * CHANNELS;
      for (let i = 0; i < CHANNELS; i++) total[to + i] += total[node * CHANNELS + i];
    }
    return total;
  }

  /**
   * Marks the nodes that are, or are under, a shown node of one of these frames: in `own` where the
   * thread itself was in the frame, and in `foreign` where it waited for another that was.
   * @param {Uint8Array} wanted by frame
   */
  under(wanted) {
    const [own, foreign] = [new Uint8Array(this.size), new Uint8Array(this.size)];
    for (let node = 1; node < this.size; node++) {
      const found = this.hidden[node] ? 0 : wanted[this.frame[node]];
      own[node] = own[this.parent[node]] | (this.foreign[node] ? 0 : found);
      foreign[node] = foreign[this.parent[node]] | (this.foreign[node] ? found : 0);
    }
    return { own, foreign };
  }
}

/**
 * Adds a node's times to `into`.
 * @param {number[]} into
 * @param {Float64Array} times
 * @param {number} node
 */
export function addTimes(into, times, node) {
  for (let i = 0; i < CHANNELS; i++) into[i] += times[node * CHANNELS + i];
}

/** @param {Float64Array} times @param {number} node */
export function wallTime(times, node) {
  const at = node * CHANNELS;
  return times[at] + times[at + 1] + times[at + 2] + times[at + 3];
}

/**
 * The time of the marked nodes.
 * @param {Float64Array} own
 * @param {Uint8Array} marks
 */
export function markedTimes(own, marks) {
  const ns = [0, 0, 0, 0];
  for (let node = 0; node < marks.length; node++) if (marks[node]) addTimes(ns, own, node);
  return ns;
}
