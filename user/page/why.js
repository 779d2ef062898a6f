// The pane that says why the wait chosen in the timeline lasted.

import { describeDoing, unbracketed } from "./chains.js";
import { byId, element } from "./dom.js";
import { stateFigure, STATES } from "./states.js";
import { placeName } from "./waits.js";

/** What a thread in each state was doing. */
const DOINGS = ["running", "waiting for a CPU", "blocked", "blocked"];

/**
 * @param {import("./timeline.js").Timeline} timeline
 * @param {import("./chains.js").Link} link
 * @param {import("./chains.js").Link | undefined} next
 */
function describeLink(timeline, link, next) {
  const { frames } = timeline.recording.tree;
  const item = element("li", "", element("b", "foreign", unbracketed(frames[link.cause])));
  if (link.thread >= 0) item.append(` (${timeline.threads[link.thread].tid})`);
  if (link.doing >= 0) {
    const swatch = element("i", `swatch ${STATES[link.state]}`);
    item.append(", ", swatch, `${DOINGS[link.state]} ${describeDoing(frames, link)}`);
  }
  if (next && next.object >= 0)
    item.append(", ", element("b", "", unbracketed(frames[next.object])));
  return item;
}

/** @param {import("./timeline.js").Timeline} timeline */
export function showWhy(timeline) {
  const { wait, recording, clock } = timeline;
  byId("why").hidden = !wait;
  if (!wait) return;
  const { tree, json, state, waitClass, object, waker, node } = recording;
  const { sample, links } = wait;
  const place = placeName(recording, recording.stateNode(node[sample]));
  byId("why-wait").replaceChildren(
    element("b", "", timeline.threadTitle(wait.thread)),
    ", ",
    stateFigure(state[sample], wait.to - wait.from),
    waitClass[sample] ? ` (${json.waitClasses[waitClass[sample]]})` : "",
    ` from ${clock.formatInFull(wait.from, 1e6)}`,
    object[sample] < 0 ? "" : element("b", "", `, ${unbracketed(tree.frames[object[sample]])}`),
    place && `, in ${place}`,
  );
  byId("why-chain").replaceChildren(
    ...links.map((link, i) => describeLink(timeline, link, links[i + 1])),
  );
  const woken = waker[sample] < 0 ? "" : ` It was ${unbracketed(tree.frames[waker[sample]])}.`;
  const unknown = json.tasks
    ? "Causes are found for threads: leave out --tasks."
    : `The recording doesn't say what held it up.${woken}`;
  const share = links[0]?.share;
  byId("why-note").textContent = !links.length
    ? unknown
    : share < 1
      ? `Chains like this explain about ${Math.round(100 * share)}% of the wait. One is marked.`
      : "";
}
