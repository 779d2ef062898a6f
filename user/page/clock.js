// Moments of the recording, as seconds from its start or as times of day in the reader's zone.

import { inputById } from "./dom.js";
import { formatMoment } from "./format.js";

const SECOND = 1e9;
const DAY = 86400;
/** Steps of an axis that are round on a clock, in seconds. */
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY];
/** @type {Record<string, number>} */
const TYPED_UNITS = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: SECOND, m: 60e9, h: 3600e9 };

/** @param {number[]} parts @param {string} separator */
function twoDigits(parts, separator) {
  return parts.map((part) => String(part).padStart(2, "0")).join(separator);
}

/** Moments count in nanoseconds from the start of the page's window, as samples' times do. */
export class Clock {
  /** @param {import("./recording.js").ProfileJson} json */
  constructor({ start, length, startedUnix }) {
    this.start = start;
    this.length = length;
    this.known = startedUnix[0] > 0;
    this.unixSeconds = startedUnix[0];
    /** From that second to the window's start. Together they would be too long for a double. */
    this.lead = startedUnix[1] + start;
    this.severalDays = this.day(0) !== this.day(length);
  }

  get onClock() {
    return this.known && inputById("clock").checked;
  }

  /** @param {number} ns */
  date(ns) {
    return new Date(1000 * (this.unixSeconds + Math.floor((this.lead + ns) / SECOND)));
  }

  /** @param {number} ns */
  day(ns) {
    const date = this.date(ns);
    return twoDigits([date.getFullYear(), date.getMonth() + 1, date.getDate()], "-");
  }

  /** @param {number} ns */
  zone(ns) {
    const east = -this.date(ns).getTimezoneOffset();
    const offset = twoDigits([Math.floor(Math.abs(east) / 60), Math.abs(east) % 60], ":");
    return east ? `UTC${east < 0 ? "−" : "+"}${offset}` : "UTC";
  }

  /** @param {number} ns @param {number} stepNs what the last digit must tell apart */
  format(ns, stepNs) {
    if (!this.onClock) return formatMoment(this.start + ns, stepNs);
    const unit = Math.min(SECOND, 10 ** Math.floor(Math.log10(Math.max(1, stepNs)) + 1e-9));
    const rounded = Math.round((this.lead + ns) / unit) * unit;
    const date = this.date(rounded - this.lead);
    const fraction = formatMoment(rounded % SECOND, unit).slice(1, -2);
    return twoDigits([date.getHours(), date.getMinutes(), date.getSeconds()], ":") + fraction;
  }

  /** As `format`, with the day if that is in doubt. @param {number} ns @param {number} stepNs */
  formatInFull(ns, stepNs) {
    return (this.onClock && this.severalDays ? `${this.day(ns)} ` : "") + this.format(ns, stepNs);
  }

  /**
   * Round moments for an axis.
   * @param {number} from @param {number} to @param {number} least time between them
   */
  ticks(from, to, least) {
    const power = 10 ** Math.floor(Math.log10(least));
    let step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    let origin = this.start;
    if (this.onClock) {
      const seconds = CLOCK_STEPS.find((each) => each * SECOND >= least);
      if (step > 10 * SECOND) step = SECOND * (seconds ?? Math.ceil(least / SECOND / DAY) * DAY);
      const local = this.unixSeconds - 60 * this.date(from).getTimezoneOffset();
      origin = (local % DAY) * SECOND + this.lead;
    }
    const ticks = [];
    for (let i = Math.ceil((origin + from) / step); i * step - origin <= to; i++) {
      const ns = i * step - origin;
      const byDay = this.onClock && step >= DAY * SECOND;
      ticks.push({ ns, label: byDay ? this.day(ns) : this.format(ns, step) });
    }
    return ticks;
  }

  /**
   * Reads "1.5", "200 ms", "10:42:07.25" or "2026-03-01 10:42". NaN for anything else.
   * @param {string} text
   */
  parse(text) {
    const amount = /^(\d+\.?\d*|\.\d+) *([nuµm]?s|m|h)?$/.exec(text);
    if (amount) return Math.round(Number(amount[1]) * TYPED_UNITS[amount[2] ?? "s"]) - this.start;
    const time = /^(\d{4}-\d\d-\d\d)?[ T]?(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?$/.exec(text);
    if (!time || !this.known) return NaN;
    const [, day, hours, minutes, seconds = "0", fraction = "0"] = time;
    const moments = (day ? [day] : [this.day(0), this.day(this.length)]).map((each) => {
      const ms = Date.parse(`${each}T${twoDigits([hours, minutes, seconds].map(Number), ":")}`);
      return Math.round((ms / 1000 - this.unixSeconds + Number(fraction)) * SECOND) - this.lead;
    });
    /** @param {number} ns */
    const outside = (ns) => Math.max(0, -ns, ns - this.length);
    return moments.sort((a, b) => outside(a) - outside(b))[0];
  }
}
