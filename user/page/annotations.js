// What the timeline adds to its lanes: a chosen wait's marks, and a sample's tooltip.

import { drawRing } from "./canvas.js";
import { unbracketed } from "./chains.js";
import { element } from "./dom.js";
import { LANE } from "./lanes.js";
import { frameName } from "./payload.js";
import { stateFigure } from "./states.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

/**
 * Frames a wait, and the stretch of each thread that held it up, numbered as the steps are.
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 * @param {(name: string) => string} colour
 * @param {import("./recording.js").Wait} wait
 */
export function drawChain(timeline, pen, colour, wait) {
  const { links } = wait;
  // A thread that was waiting too held it up for the length of that wait. An estimated step comes
  // from other waits, so nothing after it has a stretch in this one.
  const stretches = links.map((link, i) => ({
    ...(links[i + 1] ?? link),
    thread: links[i - 1]?.estimated ? -1 : link.thread,
  }));
  [wait, ...stretches].forEach(({ thread, from, to }, step) => {
    const outside = to < timeline.window[0] || from > timeline.window[1];
    if (thread < 0 || outside) return;
    const x = Math.round(timeline.xOf(from));
    const width = Math.max(4, Math.round(timeline.xOf(Math.min(to, timeline.window[1]))) - x);
    const y = timeline.yOf(thread);
    if (!step) return drawRing(pen, colour, [x, y, width, LANE - 1], 2);
    pen.strokeStyle = pen.fillStyle = colour("foreign");
    pen.lineWidth = 2;
    pen.strokeRect(x + 1, y + 1, width - 2, LANE - 3);
    // Beside a stretch that it would hide.
    const left = width > 3 * LANE ? x : x - LANE;
    pen.fillRect(left, y, LANE, LANE - 1);
    pen.fillStyle = colour("page");
    pen.fillText(String(step), left + (step > 9 ? 2 : 5), y + LANE / 2);
  });
}

/** @param {Timeline} timeline @param {number} sample */
export function describeSample({ recording, clock }, sample) {
  const { tree, json, time, weight, state, node, waitClass, object, waker } = recording;
  const wait = recording.waitOf(sample);
  const when = clock.formatInFull(wait?.from ?? time[sample], 1e6);
  const why = waitClass[sample] ? `, ${json.waitClasses[waitClass[sample]]}` : "";
  const how = wait ? `From ${when}${why}. Click to see why.` : `Sampled at ${when}${why}`;
  const ns = wait ? wait.to - wait.from : weight[sample];
  const lines = [stateFigure(state[sample], ns), element("div", "muted", how)];
  if (object[sample] >= 0) lines.push(element("b", "", unbracketed(tree.frames[object[sample]])));
  for (let at = node[sample]; at && lines.length < 12; at = tree.parent[at]) {
    const frame = tree.frames[tree.frame[at]];
    const ownCode = tree.owner[at] === at && frame.kind !== "kernel" && frame.kind !== "root";
    if (ownCode) lines.push(element("div", "clip", frameName(frame)));
  }
  if (waker[sample] >= 0) lines.push(element("strong", "", tree.frames[waker[sample]].label));
  return lines;
}
