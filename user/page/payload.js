// Reads what user/page/page.c embedded: JSON for names, and packed integers for the bulk.

import { byId } from "./dom.js";
import { imported } from "./format.js";

/**
 * A "waker" names a thread that was waited for, and a "reason" is a wait's object or ending.
 * @typedef {"state" | "waker" | "reason"} WaitKind
 */
/**
 * @typedef {object} Frame
 * @property {string} label
 * @property {"native" | "kernel" | "script" | "marker" | "root" | WaitKind} kind
 * @property {string} where its file or module, or ""
 * @property {boolean} [unnamed] its label is a module and an offset
 */

/**
 * What every page's JSON has.
 * @typedef {object} Heading
 * @property {string} title
 * @property {string[]} facts
 * @property {string} mode
 * @property {{measure: string, unit: string}} [origin] only for another profiler's file
 * @property {Frame[]} frames
 * @property {number} nodes how many, with the root
 * @property {{text: string, warning: boolean}[]} remarks
 */

export function readJson() {
  const json = JSON.parse(byId("json").textContent ?? "");
  Object.assign(imported, json.origin);
  return json;
}

/** @returns {Promise<() => number>} a function that gives each integer in turn */
export async function readIntegers() {
  const text = atob(byId("integers").textContent ?? "");
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 0;
  return () => {
    // Shifts would cut the value to 32 bits.
    let value = 0;
    let scale = 1;
    for (; bytes[at] >= 128; scale *= 128) value += (bytes[at++] - 128) * scale;
    return value + bytes[at++] * scale;
  };
}

/** @param {Frame} frame */
export function frameName(frame) {
  return frame.kind === "kernel" ? `${frame.label} [k]` : frame.label;
}

/** Without its file's folders, which would crowd out the rest. @param {Frame} frame */
export function shortName(frame) {
  return frameName(frame).replace(/ \(\/[^()]*\/([^/()]+\))$/, " ($1");
}
