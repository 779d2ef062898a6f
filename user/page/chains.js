// Why waits lasted: each one's chain of causes, as struct profile_link in user/profile/model.h.

import { shortName } from "./payload.js";

/**
 * One step. The first is about the wait itself, and each next about the wait that the last step's
 * thread was in. Frames and threads are -1 where there is none.
 * @typedef {object} Link
 * @property {number} object a frame: what was waited on
 * @property {number} cause a frame: the thread that held it up, or what else ended it
 * @property {number} thread
 * @property {number} doing a frame: that thread's function
 * @property {number} state that thread's
 * @property {boolean} estimated `doing` is from other, similar waits
 * @property {number} share of the first wait, that the whole chain explains
 * @property {number} from
 * @property {number} to
 */

const LINK_FIELDS = 8;

export class Chains {
  /** @param {number} samples @param {number} links how many of each */
  constructor(samples, links) {
    this.first = new Int32Array(samples);
    this.count = new Uint8Array(samples);
    this.fields = new Float64Array(links * LINK_FIELDS);
    this.used = 0;
  }

  /**
   * The counterpart of pack_chain in user/export/html.c.
   * @param {number} sample @param {() => number} next
   */
  read(sample, next) {
    this.first[sample] = this.used;
    this.count[sample] = next();
    for (let left = this.count[sample] * LINK_FIELDS; left > 0; left--) {
      this.fields[this.used++] = next();
    }
  }

  /**
   * @param {number} sample @param {number} step @param {number} start of its wait
   * @returns {Link}
   */
  link(sample, step, start) {
    const { fields } = this;
    const at = this.first[sample] + step * LINK_FIELDS;
    const from = start + 1000 * fields[at + 6];
    return {
      object: fields[at] - 1,
      cause: fields[at + 1],
      thread: fields[at + 2] - 1,
      doing: fields[at + 3] - 1,
      state: fields[at + 4] & 3,
      estimated: fields[at + 4] > 3,
      share: fields[at + 5] / 100,
      from,
      to: from + 1000 * fields[at + 7],
    };
  }

  /** @param {number} sample @param {number} start of its wait */
  of(sample, start) {
    const links = [];
    for (let step = 0; step < this.count[sample]; step++) {
      links.push(this.link(sample, step, start));
    }
    return links;
  }
}

/** "on a pipe" for "[on a pipe]". @param {import("./payload.js").Frame} frame */
export function unbracketed({ label }) {
  return label.replace(/^\[(.*)\]$/, "$1");
}

/**
 * Where a link's thread was, or "".
 * @param {import("./payload.js").Frame[]} frames @param {Link} link
 */
export function describeDoing(frames, { doing, estimated }) {
  return doing < 0 ? "" : `${estimated ? "probably in" : "in"} ${shortName(frames[doing])}`;
}
