// The parts of the report's view that its timeline and its filter hold, as fields of the address.

import { readNumbers } from "./address.js";
import { clamp } from "./dom.js";
import { SHORTEST_RANGE } from "./timeline.js";

/**
 * @param {import("./timeline.js").Timeline} timeline
 * @returns {Record<string, import("./address.js").Field>}
 */
export function filterFields(timeline) {
  const { filter, length, recording } = timeline;
  const { start, threads, waitClasses, activities } = recording.json;
  /** In seconds, as --from and --to take them. @param {number[]} ends */
  const writeSpan = (ends) => ends.map((ns) => (start + ns) / 1e9).join();
  /** @param {string} text @returns {[number, number] | null} */
  const readSpan = (text) => {
    const [from, to] = (readNumbers(text, 2) ?? []).map((seconds) =>
      clamp(Math.round(seconds * 1e9) - start, 0, length),
    );
    return to - from >= SHORTEST_RANGE ? [from, to] : null;
  };
  // An id can come twice: after an exec, or on another host.
  const seen = new Map();
  const ids = threads.map(({ tid }) => {
    seen.set(tid, (seen.get(tid) ?? 0) + 1);
    return seen.get(tid) > 1 ? `${tid}.${seen.get(tid)}` : String(tid);
  });
  const laneOf = new Map(ids.map((id, lane) => [id, lane]));

  return {
    range: {
      get: () => writeSpan(filter.range ?? []),
      set: (text) => void (filter.range = readSpan(text)),
    },
    timeline: {
      get: () => writeSpan(timeline.window),
      set: (text) => void (timeline.window = readSpan(text) ?? [0, length]),
    },
    threads: {
      // The one that time order shows comes last.
      get() {
        const last = timeline.orderedThread();
        const lanes = [...filter.threads].sort((a, b) => +(a === last) - +(b === last) || a - b);
        return lanes.map((lane) => ids[lane]).join() || "all";
      },
      set(text) {
        const lanes = text.split(",").flatMap((id) => laneOf.get(id) ?? []);
        filter.threads.clear();
        for (const lane of lanes) filter.threads.add(lane);
        timeline.pickedLast = lanes.at(-1) ?? 0;
      },
    },
    wait: {
      get: () => String(timeline.wait?.sample ?? ""),
      set: (text) => timeline.explain(readNumbers(text, 1)?.[0] ?? -1),
    },
    only: {
      get: () => (filter.only ? `${filter.only.field},${filter.only.name}` : ""),
      set(text) {
        const field = text.startsWith("waits,") ? "waits" : "activities";
        const name = text.slice(field.length + 1);
        const kind = (field === "waits" ? waitClasses : activities).indexOf(name);
        filter.only = kind < 0 ? null : { field, kind, name };
      },
    },
  };
}
