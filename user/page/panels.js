// The report's tables: functions with their callers and callees, threads, waits and activities.

import { byId, element } from "./dom.js";
import { formatShare, imported, sum } from "./format.js";
import { describeUnder, functionRows, neighbours } from "./functions.js";
import { frameName } from "./payload.js";
import { offCpu, STATE_ORDER, STATE_TITLES, STATES } from "./states.js";
import { Table } from "./table.js";
import { waitPlacesTable } from "./waits.js";

/** @typedef {import("./functions.js").FunctionRow} FunctionRow */
/** @typedef {import("./recording.js").ThreadSums} ThreadSums */
/** @typedef {{name: string, ns: number, kind: number}} KindRow */
/** @template Row @typedef {import("./table.js").Column<Row>} Column */
/**
 * What the tables need of the report.
 * @typedef {object} PanelSource
 * @property {import("./recording.js").Recording} recording
 * @property {import("./recording.js").Filter} filter
 * @property {import("./recording.js").Filter} scope the filter, as the graph's shape narrows it
 * @property {import("./recording.js").Selected} selected
 * @property {import("./flame.js").Flame} flame
 * @property {import("./timeline.js").Timeline} timeline
 * @property {(frame: number) => void} choose
 * @property {(node: number) => void} reveal
 * @property {(only: import("./recording.js").Filter["only"]) => void} keepOnly
 */

/** @param {PanelSource} report @returns {() => void} what brings the panel up to date */
function functionsPanel(report) {
  const { tree } = report.recording;
  const whole = () => [...report.selected.total.subarray(0, 4)];
  /**
   * @param {string} title
   * @param {"self" | "total"} part
   * @param {(ns: number[]) => number} of
   * @param {string} className
   * @returns {Column<FunctionRow>}
   */
  const time = (title, part, of, className) => ({
    title,
    className,
    value: (row) => of(row[part]),
    bar: (row) => of(row[part]) / of(whole()),
  });
  /** @type {(title: string) => Column<FunctionRow>} */
  const name = (title) => ({
    title,
    className: "name",
    value: (row) => frameName(tree.frames[row.frame]),
    show(row) {
      const frame = tree.frames[row.frame];
      const named = frame.kind === "native" && !frame.label.startsWith("[");
      const where = named ? frame.where.replace(/.*\//, "") : describeUnder(tree, row);
      return element("span", frame.kind, frameName(frame), " ", element("small", "muted", where));
    },
  });
  /** @param {FunctionRow} row */
  const activate = (row) => report.choose(row.frame);
  /** @param {number[]} ns */
  const onCpu = (ns) => ns[0];
  const byState = [
    time("CPU self", "self", onCpu, "cpu spare"),
    time("CPU total", "total", onCpu, "cpu spare"),
    time("Off self", "self", offCpu, "sleep spare"),
    time("Off total", "total", offCpu, "sleep spare"),
  ];

  const table = new Table(
    byId("functions"),
    [
      time("Self", "self", sum, "wall"),
      time("Total", "total", sum, "wall"),
      ...(imported.measure ? [] : byState),
      name("Function"),
    ],
    {
      sortBy: 0,
      empty: "No function matches.",
      activate,
      isChosen: (row) => row.frame === report.flame.outlined,
      sorted: () => report.choose(report.flame.outlined),
    },
  );
  const [callers, callees] = ["Callers", "Callees"].map((title) => {
    const columns = [
      time("Total", "total", sum, "wall"),
      ...(imported.measure ? [] : [time("CPU", "total", onCpu, "cpu")]),
      name(title),
    ];
    return new Table(byId(title.toLowerCase()), columns, { sortBy: 0, empty: "None.", activate });
  });

  return () => {
    const { matches, outlined } = report.flame;
    const rows = functionRows(report.recording, report.selected);
    table.show(rows.filter((row) => !matches || matches[row.frame]));
    const frame = (rows.find((row) => row.frame === outlined) ?? table.rows[0])?.frame ?? -1;
    const found = neighbours(tree, report.selected, frame);
    byId("chosen").textContent = frame < 0 ? "" : frameName(tree.frames[frame]);
    callers.show(found.callers);
    callees.show(found.callees);
  };
}

/** @param {PanelSource} report @returns {Column<ThreadSums>} */
function threadColumn({ timeline, recording }) {
  const title = recording.json.tasks ? "Tasks" : "Thread";
  return { title, className: "name", value: (row) => timeline.threadTitle(row.index) };
}

/** @param {PanelSource} report */
function threadsPanel(report) {
  const { recording, filter, timeline } = report;
  const { threads, ledger: exactness } = recording.json;
  /** @type {Column<ThreadSums>[]} */
  const columns = STATE_ORDER.map((state) => ({
    title: STATE_TITLES[state],
    className: `wide ${STATES[state]}`,
    value: (row) => row.ns[state],
    bar: (row) => row.ns[state] / sum(row.ns),
  }));
  const table = new Table(byId("threads"), [...columns, threadColumn(report)], {
    sortBy: 0,
    empty: "No threads.",
    activate: (row) => timeline.toggle(row.index),
    isChosen: (row) => filter.threads.has(row.index),
  });
  return () => {
    const everyState = { ...filter, states: 0b1111 };
    const fromSamples = filter.range && recording.json.mode === "wall";
    byId("threads-note").textContent = fromSamples
      ? "Estimated from the samples in the range. Choose a row to pick it."
      : `${exactness} over the whole timeline. Choose a row to pick it.`;
    table.show(
      threads.map(({ ledger }, index) =>
        fromSamples
          ? recording.sumThread(everyState, index, null)
          : { index, ns: ledger, waits: [], activities: [] },
      ),
    );
  };
}

/**
 * Kinds of time in total. Choosing one keeps only its time in the rest of the page.
 * @param {PanelSource} report
 * @param {"waits" | "activities"} field
 * @param {string} title
 * @param {string[]} names "" for one to leave out
 * @returns what brings the table up to date, and gives its rows
 */
function kindsTable(report, field, title, names) {
  const all = () => sum(report.selected.threads.map((thread) => sum(thread.ns)));
  /** @param {KindRow} row */
  const isChosen = ({ kind }) =>
    report.filter.only?.field === field && report.filter.only.kind === kind;
  /** @type {Table<KindRow>} */
  const table = new Table(
    byId(field),
    [
      { title: "Time", className: "wall", value: (row) => row.ns, bar: (row) => row.ns / all() },
      { title: "Share", value: (row) => row.ns, show: (row) => formatShare(row.ns, all()) },
      { title, className: "name", value: (row) => row.name },
    ],
    {
      sortBy: 0,
      empty: `No ${field} in this selection.`,
      activate: (row) => report.keepOnly(isChosen(row) ? null : { field, ...row }),
      isChosen,
    },
  );
  return () => {
    const { threads } = report.selected;
    const kinds = names
      .map((name, kind) => ({ name, kind, ns: sum(threads.map((row) => row[field][kind])) }))
      .filter(({ name, ns }) => name && ns)
      .sort((a, b) => b.ns - a.ns);
    table.show(kinds);
    return kinds;
  };
}

/** @param {PanelSource} report */
function waitsPanel(report) {
  const names = ["", ...report.recording.json.waitClasses.slice(1)];
  const tables = [kindsTable(report, "waits", "Blocked on", names), waitPlacesTable(report)];
  return () => tables.forEach((update) => update());
}

/** @param {PanelSource} report */
function activitiesPanel(report) {
  const showKinds = kindsTable(report, "activities", "Activity", report.recording.json.activities);
  /** @type {Table<ThreadSums> | undefined} */
  let byThread;
  return () => {
    /** @type {Column<ThreadSums>[]} */
    const columns = showKinds().map(({ name, kind }) => ({
      title: name,
      className: "wide wall",
      value: (row) => row.activities[kind],
      bar: (row) => row.activities[kind] / sum(row.ns),
    }));
    columns.push(threadColumn(report));
    const holder = element("div", "scrolls");
    byId("activities-by-thread").replaceChildren(holder);
    const sortedBy = byThread?.columns[byThread.sortBy].title;
    const sortBy = columns.findIndex((column) => column.title === sortedBy);
    byThread = new Table(holder, columns, { sortBy: Math.max(0, sortBy), empty: "" });
    byThread.show(report.selected.threads.filter((row) => sum(row.activities)));
  };
}

/**
 * Returns a function that brings the panel in view up to date.
 * @param {PanelSource} report
 */
export function setUpPanels(report) {
  const panels = {
    functions: functionsPanel(report),
    threads: threadsPanel(report),
    waits: waitsPanel(report),
    activities: activitiesPanel(report),
  };
  return () => {
    for (const [name, update] of Object.entries(panels)) {
      if (!byId(`panel-${name}`).hidden) update();
    }
  };
}
