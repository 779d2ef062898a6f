// The four states of a thread, in the order of include/states.h, and how they are shown.

import { element } from "./dom.js";
import { formatShare, formatTime, imported, sum } from "./format.js";

export const STATES = ["cpu", "runqueue", "sleep", "uninterruptible"];
export const STATE_TITLES = ["On CPU", "Run queue", "Sleep", "Uninterruptible"];
export const TASK_STATE_TITLES = ["Running", "Ready", "Suspended", "Blocked"];
/** From busiest to idlest. */
export const STATE_ORDER = [0, 1, 3, 2];

/** @type {Record<string, number>} a bit for each state */
export const STATES_OF_MODE = { wall: 0b1111, cpu: 0b0001, "off-cpu": 0b1110 };

/** @param {number[]} ns */
export function offCpu(ns) {
  return ns[1] + ns[2] + ns[3];
}

/**
 * A time beside its state's colour and name.
 * @param {number} state
 * @param {number} ns
 */
export function stateFigure(state, ns) {
  const swatch = element("i", `swatch ${STATES[state]}`);
  const figure = element(
    "span",
    "figure",
    swatch,
    `${imported.measure || STATE_TITLES[state]} `,
    timeFigure(ns),
  );
  figure.dataset.state = STATES[state];
  return figure;
}

/** @param {number} ns */
export function timeFigure(ns) {
  const figure = element("data", "", formatTime(ns));
  figure.value = String(ns);
  return figure;
}

/**
 * A total, its share, and the states that it has time in.
 * @param {number[]} ns
 * @param {number} whole
 */
export function describeTimes(ns, whole) {
  return [
    element("span", "figure total", timeFigure(sum(ns)), ` (${formatShare(sum(ns), whole)})`),
    ...STATE_ORDER.filter((state) => ns[state] && !imported.measure).map((state) =>
      stateFigure(state, ns[state]),
    ),
  ];
}
