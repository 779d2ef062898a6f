// Turns samples into the timeline's pictures: for each pixel, how its time was split by state.

import { clamp, element } from "./dom.js";
import { STATE_ORDER, STATES, STATES_OF_MODE } from "./states.js";

/**
 * @typedef {object} LaneView
 * @property {import("./recording.js").Recording} recording
 * @property {number} from
 * @property {number} to
 * @property {number} pixels
 * @property {number} states a bit for each that is shown
 * @property {Uint8Array | null} marks by node; the time of the others is faded
 * @property {import("./recording.js").Filter["only"]} only and so is that of other kinds
 */

/** A lane's height, with the gap under it. */
export const LANE = 18;
/** A strong and a faded band for each state. */
const BANDS = 8;
/** A sampled tick is spread over up to so many pixels and ticks, or chance would hide the shape. */
const BLUR_PIXELS = 8;
const BLUR_SAMPLES = 16;
/** A lane that shows every state is drawn full from this level up. */
const LEAST_FULL_LEVEL = 0.1;

/**
 * The mean number of the threads in each band, for each pixel.
 * @param {LaneView} view
 * @param {number[]} threads
 */
function laneLevels({ recording, from, to, pixels, states, marks, only }, threads) {
  const { time, weight, state, node, measured, first } = recording;
  const scale = pixels / (to - from);
  // Holds the steps from pixel to pixel at first, so that a long wait costs as little as a short.
  const levels = new Float64Array((pixels + 2) * BANDS);
  for (const thread of threads) {
    for (let i = first[thread], end = first[thread + 1]; i < end; i++) {
      const width = weight[i] * scale;
      const blur = measured[i] ? 0 : clamp(BLUR_PIXELS - width, 0, BLUR_SAMPLES * width);
      const level = width / (width + blur);
      const left = Math.max(0, (time[i] - from) * scale - blur / 2);
      const right = Math.min(pixels, (time[i] - from) * scale + width + blur / 2);
      if (right <= left || !((states >> state[i]) & 1)) continue;
      const faded = (marks && !marks[node[i]]) || !recording.isOfKind(only, i);
      const band = state[i] + (faded ? 4 : 0);
      const rise = Math.floor(left);
      const fall = Math.floor(right);
      levels[rise * BANDS + band] += level * (1 - (left - rise));
      levels[(rise + 1) * BANDS + band] += level * (left - rise);
      levels[fall * BANDS + band] -= level * (1 - (right - fall));
      levels[(fall + 1) * BANDS + band] -= level * (right - fall);
    }
  }
  for (let i = BANDS; i < levels.length; i++) levels[i] += levels[i - BANDS];
  return levels;
}

/**
 * Draws threads' states, stacked, with the busiest at the bottom.
 * @param {LaneView} view
 * @param {number[]} threads
 * @param {number} height in device pixels
 * @param {(name: string) => string} colour
 */
export function paintLane(view, threads, height, colour) {
  const levels = laneLevels(view, threads);
  const totals = new Float64Array(view.pixels);
  for (let i = 0; i < view.pixels * BANDS; i++) totals[Math.floor(i / BANDS)] += levels[i];
  const highest = totals.reduce((a, b) => Math.max(a, b), 1);
  const most = view.recording.json.tasks ? Infinity : threads.length;
  const peak = Math.min(most, Math.ceil(highest - 0.01)) || 1;

  const whole = view.states === STATES_OF_MODE.wall && view.recording.json.mode === "wall";
  const image = new ImageData(view.pixels, height);
  const dots = new Uint32Array(image.data.buffer);
  const bands = [...STATE_ORDER, ...STATE_ORDER.map((state) => state + 4)];
  const inks = bands.map((band) => laneInk(colour(STATES[band % 4]), band < 4 ? 255 : 60));
  for (let x = 0; x < view.pixels; x++) {
    // By chance, one thread's samples add up to more or less than the pixel's time.
    const scale = height / Math.max(whole ? LEAST_FULL_LEVEL : peak, totals[x]);
    for (let i = 0, top = 0, y = 0; i < BANDS; i++) {
      top += levels[x * BANDS + bands[i]] * scale;
      for (; y < height && y + 0.25 < top; y++) dots[(height - 1 - y) * view.pixels + x] = inks[i];
    }
  }
  const picture = element("canvas", "");
  picture.width = view.pixels;
  picture.height = height;
  picture.getContext("2d")?.putImageData(image, 0, 0);
  return { picture, peak };
}

/** @param {string} hex as in "#rrggbb" @param {number} alpha */
function laneInk(hex, alpha) {
  const bytes = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...bytes, alpha).buffer)[0];
}
