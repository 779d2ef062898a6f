// A profile's samples, in typed arrays, and the sums of those that a filter keeps.

import { Chains } from "./chains.js";
import { sum } from "./format.js";
import { readIntegers, readJson } from "./payload.js";
import { CallTree, CHANNELS } from "./tree.js";

/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {string} process
 * @property {number} pid
 * @property {number} tid
 * @property {number} samples how many
 * @property {number[]} ledger exact time in each state
 */

/**
 * @typedef {object} ProfileFields
 * @property {number} start of the window; sample times count from here
 * @property {number} length of the window
 * @property {number[]} startedUnix when the recording began, in seconds and nanoseconds; or zeroes
 * @property {number[]} ranks by frame: how much it says of where a thread is
 * @property {number} links how many steps there are in all chains of causes
 * @property {boolean} causesInTree rather than wakers
 * @property {boolean} tasks each "thread" is the tasks of one name, and the states are theirs
 * @property {string} ledger how exact the threads' times are, in words
 * @property {Thread[]} threads busiest first
 * @property {string[]} waitClasses the first stands for no wait
 * @property {string[]} activities
 * @typedef {import("./payload.js").Heading & ProfileFields} ProfileJson
 */

/**
 * @typedef {object} Filter
 * @property {number} states a bit for each that is kept
 * @property {[number, number] | null} range
 * @property {Set<number>} threads all of them, if it is empty
 * @property {{field: "waits" | "activities", kind: number, name: string} | null} only
 */

/**
 * @typedef {object} ThreadSums
 * @property {number} index
 * @property {number[]} ns by state
 * @property {number[]} waits by class
 * @property {number[]} activities
 */

/**
 * A measured wait, whole even if it is several samples.
 * @typedef {object} Wait
 * @property {number} sample its first
 * @property {number} thread
 * @property {number} from
 * @property {number} to
 * @property {import("./chains.js").Link[]} links
 */

const IDLE_SHARE = 0.001;

export class Recording {
  static async load() {
    return new Recording(readJson(), await readIntegers());
  }

  /** @param {ProfileJson} json @param {() => number} next */
  constructor(json, next) {
    this.json = json;
    this.tree = new CallTree(json.frames, json.nodes, next);
    /** For each node, the program's own function at or above it; see user/profile/sites.h. */
    this.site = new Int32Array(json.nodes);
    /** As `site`, but one that has a name. */
    this.named = new Int32Array(json.nodes);
    const { renumbered } = this.tree;
    for (let i = 1; i < json.nodes; i++) {
      this.site[renumbered[i]] = renumbered[i - next()];
      this.named[renumbered[i]] = renumbered[i - next()];
    }
    /** Where each thread's samples start, and the last one's end. */
    this.first = [0];
    json.threads.forEach((thread, i) => this.first.push(this.first[i] + thread.samples));
    const count = this.first[json.threads.length];
    this.time = new Float64Array(count);
    this.weight = new Float64Array(count);
    this.node = new Int32Array(count);
    this.state = new Uint8Array(count);
    this.waitClass = new Uint8Array(count);
    /** Whether the sample is a wait that lasted from its time for its weight. */
    this.measured = new Uint8Array(count);
    this.activities = new Int32Array(count);
    /** The frame that names who ended the wait, or -1. */
    this.waker = new Int32Array(count);
    /** The frame that names what the wait was on, or -1. */
    this.object = new Int32Array(count).fill(-1);
    /** The first piece of its wait, which --causes may have split; or itself. */
    this.head = new Int32Array(count);
    /** For a first piece, how long the whole wait is. */
    this.whole = new Float64Array(count);
    this.chains = new Chains(count, json.links);
    this.readSamples(count, next);
  }

  /**
   * The counterpart of pack_samples in user/export/html.c.
   * @param {number} count @param {() => number} next
   */
  readSamples(count, next) {
    const free = Int32Array.from(this.first);
    const clock = new Float64Array(free.length);
    for (let left = count; left > 0; left--) {
      const thread = next();
      const i = free[thread]++;
      const step = next();
      this.time[i] = 1000 * (clock[thread] += step % 2 ? -(step + 1) / 2 : step / 2);
      this.weight[i] = next();
      this.node[i] = this.tree.renumbered[next()];
      const tag = next();
      this.state[i] = tag & 3;
      this.measured[i] = (tag >> 2) & 1;
      this.waitClass[i] = tag >> 4;
      this.activities[i] = next();
      this.waker[i] = next() - 1;
      const head = (this.head[i] = tag & 8 ? i - next() : i);
      this.whole[head] += this.weight[i];
      if (head !== i) {
        this.object[i] = this.object[head];
      } else if (this.state[i]) {
        this.object[i] = next() - 1;
        this.chains.read(i, next);
      }
    }
  }

  /** @param {number} piece @returns {Wait | null} the measured wait that it is a piece of */
  waitOf(piece) {
    if (!this.measured[piece] || !this.state[piece]) return null;
    const sample = this.head[piece];
    const thread = this.first.findIndex((first) => first > sample) - 1;
    const from = this.time[sample];
    return {
      sample,
      thread,
      from,
      to: from + this.whole[sample],
      links: this.chains.of(sample, from),
    };
  }

  /**
   * How much of the measured wait that a sample is a piece of is in the filter's range; or 0.
   * @param {Filter} filter @param {number} piece
   */
  keptLength({ range }, piece) {
    const head = this.head[piece];
    const [from, to] = range ?? [-Infinity, Infinity];
    const late = Math.max(0, from - this.time[head]);
    const early = Math.max(0, this.time[head] + this.whole[head] - to);
    return this.measured[head] && this.state[head] ? this.whole[head] - late - early : 0;
  }

  /**
   * The first samples of a thread's measured waits that the filter keeps, longest first.
   * @param {Filter} filter @param {number} thread
   */
  longestWaits(filter, thread) {
    /** @type {Map<number, number>} */
    const lengths = new Map();
    this.eachKept({ ...filter, threads: new Set([thread]) }, (sample) => {
      const ns = this.keptLength(filter, sample);
      if (ns) lengths.set(this.head[sample], ns);
    });
    return [...lengths].sort((a, b) => b[1] - a[1]).map(([sample]) => sample);
  }

  /** The state frame of the wait whose time a node has. @param {number} node */
  stateNode(node) {
    const { trailing, parent } = this.tree;
    while (trailing[parent[node]]) node = parent[node];
    return node;
  }

  /**
   * How much of a sample is in the filter's range and states. As with --from and --to, a measured
   * wait is cut to the range, and any other sample is in or out by its time.
   * @param {Filter} filter @param {number} i
   */
  keptTime({ states, range }, i) {
    if (!((states >> this.state[i]) & 1)) return 0;
    if (!range) return this.weight[i];
    const time = this.time[i];
    if (!this.measured[i]) return time >= range[0] && time < range[1] ? this.weight[i] : 0;
    return Math.max(0, Math.min(range[1], time + this.weight[i]) - Math.max(range[0], time));
  }

  /** @param {Filter["only"]} only @param {number} i a sample */
  isOfKind(only, i) {
    if (!only) return true;
    if (only.field === "waits") return this.waitClass[i] === only.kind;
    return Boolean((this.activities[i] >> only.kind) & 1);
  }

  /**
   * Visits in order each sample that the filter keeps.
   * @param {Filter} filter
   * @param {(sample: number, ns: number) => void} visit
   */
  eachKept(filter, visit) {
    for (const thread of this.pickedThreads(filter)) {
      for (let i = this.first[thread], end = this.first[thread + 1]; i < end; i++) {
        const ns = this.keptTime(filter, i);
        if (ns && this.isOfKind(filter.only, i)) visit(i, ns);
      }
    }
  }

  /**
   * The sums ignore the filter's `only`, so that the tables go on offering the other kinds.
   * @param {Filter} filter
   * @param {number} index of a thread
   * @param {Float64Array | null} own by node and state; added to
   * @returns {ThreadSums}
   */
  sumThread(filter, index, own) {
    const { node, state, waitClass } = this;
    const ns = [0, 0, 0, 0];
    const waits = this.json.waitClasses.map(() => 0);
    const activities = this.json.activities.map(() => 0);
    for (let i = this.first[index], end = this.first[index + 1]; i < end; i++) {
      const kept = this.keptTime(filter, i);
      if (!kept) continue;
      if (own && this.isOfKind(filter.only, i)) own[node[i] * CHANNELS + state[i]] += kept;
      ns[state[i]] += kept;
      waits[waitClass[i]] += kept;
      for (let bits = this.activities[i]; bits; bits &= bits - 1) {
        activities[31 - Math.clz32(bits & -bits)] += kept;
      }
    }
    return { index, ns, waits, activities };
  }

  /** @param {Filter} filter */
  pickedThreads(filter) {
    return [...(filter.threads.size ? filter.threads : this.json.threads.keys())];
  }

  /** @param {Filter} filter */
  select(filter) {
    const own = new Float64Array(this.tree.size * CHANNELS);
    const threads = this.pickedThreads(filter).map((index) => this.sumThread(filter, index, own));
    return { own, total: this.tree.totals(own), threads };
  }

  /**
   * The node that a node's own time is charged to. A wait belongs to the program's own function,
   * and not to the kernel's that all waits end in.
   * @param {number} node
   */
  chargedNode(node) {
    const { trailing, parent, owner } = this.tree;
    if (!trailing[node]) return owner[node];
    while (trailing[node]) node = parent[node];
    return owner[this.site[node] || node];
  }

  /** Marks the nodes in the stacks of threads that ran for more than a moment. */
  nodesOfBusyThreads() {
    const marks = new Uint8Array(this.tree.size);
    for (const [thread, { ledger }] of this.json.threads.entries()) {
      if (ledger[0] <= IDLE_SHARE * sum(ledger)) continue;
      for (let i = this.first[thread]; i < this.first[thread + 1]; i++) marks[this.node[i]] = 1;
    }
    const { parent } = this.tree;
    for (let node = marks.length - 1; node > 0; node--) marks[parent[node]] |= marks[node];
    return marks;
  }

  /**
   * The thread's sample that covers a moment or is nearest to it within `reach`; or -1.
   * @param {number} thread @param {number} moment @param {number} reach
   * @param {(sample: number) => unknown} [wanted]
   */
  sampleAt(thread, moment, reach, wanted = () => true) {
    let best = -1;
    for (let i = this.first[thread]; i < this.first[thread + 1]; i++) {
      const distance = Math.max(0, this.time[i] - moment, moment - this.time[i] - this.weight[i]);
      if (distance <= reach && wanted(i)) [best, reach] = [i, distance];
    }
    return best;
  }
}

/** @typedef {ReturnType<Recording["select"]>} Selected */
