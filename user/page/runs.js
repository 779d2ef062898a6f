// The boxes of one thread's flame chart: its samples side by side in the order they were taken,
// with neighbours merged as far down as their stacks agree.

import { Branch } from "./branches.js";

/**
 * The next shown node on the way from a node down to one at or under it; or 0.
 * @param {import("./tree.js").CallTree} tree
 * @param {number} from
 * @param {number} to
 */
function stepTowards(tree, from, to) {
  for (let node = from + 1; node <= to;) {
    if (tree.end[node] <= to) node = tree.end[node];
    else if (tree.hidden[node]) node++;
    else return node;
  }
  return 0;
}

/**
 * A branch's `sources` are its samples.
 * @param {import("./recording.js").Recording} recording
 * @param {import("./recording.js").Filter} filter that keeps one thread
 * @returns {import("./branches.js").Graph}
 */
export function inTimeOrder(recording, filter) {
  const { tree } = recording;
  // Branches grow later, by when the filter may have changed.
  filter = { ...filter };
  /** @param {Branch} run @param {number} node @param {number} sample */
  const add = (run, node, sample) => {
    const ns = recording.keptTime(filter, sample);
    run.nodes.push(node);
    run.sources.push(sample);
    run.ns[recording.state[sample]] += ns;
    run.total += ns;
  };
  /** @type {import("./branches.js").Grow} */
  const grow = (parent) => {
    const runs = [];
    let open = /** @type {Branch | null} */ (null);
    let offset = 0;
    for (const [i, sample] of parent.sources.entries()) {
      const node = stepTowards(tree, parent.nodes[i], recording.node[sample]);
      if (!node) {
        open = null;
      } else if (open?.frame !== tree.frame[node]) {
        open = new Branch(parent, tree.frame[node], grow);
        runs.push(Object.assign(open, { offset }));
      }
      if (open) add(open, node, sample);
      offset += recording.keptTime(filter, sample);
    }
    return runs;
  };
  const root = new Branch(null, -1, grow);
  recording.eachKept(filter, (sample) => add(root, 0, sample));
  return {
    root,
    anchorOf: ({ nodes, sources }) => (nodes[0] ? [nodes[0], sources[0]] : [0, 0]),
    find([node, sample]) {
      let at = root;
      for (const frame of tree.path(node)) {
        const run = at.children().find((child) => child.sources.includes(sample));
        if (run?.frame !== frame) break;
        at = run;
      }
      return at;
    },
  };
}

/**
 * The moments at evenly spaced points across a run. They need not be evenly spaced themselves,
 * since time that the filter drops takes no room.
 * @param {import("./recording.js").Recording} recording
 * @param {import("./recording.js").Filter} filter
 * @param {Branch} run
 * @param {number} count
 */
export function momentsAcross(recording, filter, run, count) {
  const moments = [];
  let offset = 0;
  for (const sample of run.sources) {
    const start = Math.max(recording.time[sample], filter.range?.[0] ?? 0);
    const end = offset + recording.keptTime(filter, sample);
    for (let at; moments.length < count && (at = (run.total * moments.length) / count) < end;) {
      moments.push(start + at - offset);
    }
    offset = end;
  }
  return moments;
}
