// Keeps the view in the page's address, after the "#", so that reload, Back and a link restore it.

import { byId, inputById, oncePerFrame } from "./dom.js";

/**
 * One part of the view. `set` may be given any text, since anyone can edit an address.
 * @typedef {{get: () => string, set: (value: string) => void}} Field
 */

/** @param {string} id of a radio group @returns {Field} */
export function choiceField(id) {
  const choices = [...byId(id).querySelectorAll("input")];
  return {
    get: () => choices.find((choice) => choice.checked)?.value ?? "",
    set(value) {
      const wanted = choices.find((choice) => choice.value === value && !choice.disabled);
      if (wanted && !wanted.closest("[hidden]")) wanted.checked = true;
    },
  };
}

/** @param {string} id of a checkbox @returns {Field} */
export function switchField(id) {
  return {
    get: () => (inputById(id).checked ? "on" : "off"),
    set: (value) => void (inputById(id).checked = value === "on"),
  };
}

/**
 * The numbers in a list such as "1.5,2", if there are as many as expected.
 * @param {string} text @param {number} count
 */
export function readNumbers(text, count) {
  const numbers = text ? text.split(",").map(Number) : [];
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

/**
 * The fields' values now are the defaults, which the address leaves out.
 * @param {Record<string, Field>} fields in the order in which to set them
 * @param {() => void} restored brings the page into line with the fields
 */
export function keepInAddress(fields, restored) {
  const read = () => new Map(Object.entries(fields).map(([key, field]) => [key, field.get()]));
  const defaults = read();
  let saved = defaults;
  let lastChange = "";

  const restore = () => {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const [key, field] of Object.entries(fields)) {
      field.set(defaults.get(key) ?? "");
      if (given.has(key)) field.set(given.get(key) ?? "");
    }
    restored();
    saved = read();
    lastChange = "";
  };
  const save = () => {
    const now = read();
    const change = [...now.keys()].filter((key) => now.get(key) !== saved.get(key)).join();
    if (!change) return;
    const kept = [...now].filter(([key, value]) => value !== defaults.get(key));
    const address = `#${new URLSearchParams(kept).toString().replaceAll("%2C", ",")}`;
    // A word typed into the search is one step back, and not one for each letter.
    const typing = change === "search" && lastChange.includes("search") && now.get("search");
    try {
      history[typing ? "replaceState" : "pushState"](null, "", address);
      [saved, lastChange] = [now, change];
    } catch {
      // A sandboxed frame has no history, and Safari refuses changes that come too fast.
    }
  };

  // The view changes only when the user acts, and a drag counts once, at its end.
  const saveSoon = oncePerFrame(save);
  for (const type of ["click", "input", "change", "keydown", "pointerup"]) {
    addEventListener(type, saveSoon, { capture: true });
  }
  addEventListener("popstate", restore);
  if (location.hash) restore();
}
