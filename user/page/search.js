// The search box.

import { element, inputById } from "./dom.js";
import { matchNames } from "./matching.js";
import { frameName } from "./payload.js";

export class Search {
  /**
   * @param {import("./flame.js").Flame} flame whose `matches` follow the box
   * @param {() => void} changed
   */
  constructor(flame, changed) {
    this.flame = flame;
    this.box = inputById("search");
    this.names = flame.frames.map(frameName);
    /** @param {string} query */
    const search = (query) => {
      this.set(query);
      flame.outlined = -1;
      changed();
    };
    this.box.addEventListener("input", () => search(this.box.value));
    this.box.addEventListener("keydown", (event) => {
      if (event.key === "Enter") {
        flame.scroller.focus();
        flame.nextMatch(1);
      } else if (event.key === "Escape") {
        search("");
        flame.scroller.focus();
      }
    });
  }

  get() {
    return this.box.value;
  }

  /** @param {string} query */
  set(query) {
    const { box, flame } = this;
    if (box.value !== query) box.value = query;
    flame.matches = null;
    box.setCustomValidity("");
    try {
      if (query) flame.matches = matchNames(query, this.names);
    } catch {
      box.setCustomValidity("Not a valid regular expression");
    }
    flame.redraw();
  }

  /** What is wrong with the query, if anything. */
  complaints() {
    const { validationMessage } = this.box;
    return validationMessage ? [element("span", "warning", validationMessage)] : [];
  }
}
