// The two boxes that show the range's ends, and in which they can be typed.

import { byId, clamp, inputById } from "./dom.js";
import { SHORTEST_RANGE } from "./timeline.js";

/**
 * @param {import("./timeline.js").Timeline} timeline
 * @returns {() => void} what brings the boxes up to date
 */
export function setUpRangeBoxes(timeline) {
  const { clock, length, filter } = timeline;
  const boxes = [inputById("from"), inputById("to")];
  const show = () => {
    byId("range").classList.toggle("dated", clock.onClock && clock.severalDays);
    const ends = filter.range ?? [0, length];
    boxes.forEach((box, end) => {
      const text = clock.formatInFull(ends[end], (ends[1] - ends[0]) / 200);
      // What is being typed stays.
      if (box.value === box.defaultValue || !box.matches(":focus")) {
        box.value = text;
        box.setCustomValidity("");
      }
      box.defaultValue = text;
    });
  };
  /** @param {number} end @param {string} text @returns {string} what is wrong with it, or "" */
  const move = (end, text) => {
    const ns = text ? clock.parse(text) : end * length;
    const [first, last] = [0, length].map((each) => clock.formatInFull(each, length / 200));
    if (Number.isNaN(ns)) return `Give seconds from the start, or a time such as ${first}.`;
    /** @type {[number, number]} */
    const range = [...(filter.range ?? [0, length])];
    range[end] = clamp(ns, 0, length);
    // An end that passes the other lets go of it, so that they can be typed in either order.
    if (range[1] - range[0] < SHORTEST_RANGE) range[1 - end] = (1 - end) * length;
    if (range[1] - range[0] < SHORTEST_RANGE) return `This page covers ${first} to ${last}.`;
    timeline.setRange(range[0] > 0 || range[1] < length ? range : null);
    return "";
  };
  boxes.forEach((box, end) => {
    box.addEventListener("input", () => box.setCustomValidity(""));
    box.addEventListener("change", () => {
      box.setCustomValidity(move(end, box.value.trim()));
      if (box.reportValidity()) box.value = box.defaultValue;
    });
  });
  return show;
}
