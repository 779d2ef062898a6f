// Zoom and search in an SVG flame graph, for when it is opened as a page of its own.

import { matchNames } from "./matching.js";

(() => {
  /** @param {string} id */
  const part = (id) => /** @type {Element} */ (document.getElementById(id));

  const boxes = [...part("frames").children].map((shape) => ({
    shape,
    name: shape.querySelector("text")?.textContent ?? "",
    from: Number(shape.getAttribute("data-from")),
    size: Number(shape.getAttribute("data-ns")),
    foreign: shape.classList.contains("foreign"),
  }));
  const [root, ...frames] = boxes;
  let zoomed = root;
  let query = "";

  /** @param {typeof root} target */
  function zoom(target) {
    zoomed = target;
    for (const { shape, from, size } of boxes) {
      const left = Math.max(0, (from - target.from) / target.size);
      const right = Math.min(1, (from + size - target.from) / target.size);
      shape.setAttribute("x", `${100 * left}%`);
      shape.setAttribute("width", `${100 * Math.max(0, right - left)}%`);
    }
    offerReset();
  }

  function offerReset() {
    part("reset").textContent = query || zoomed !== root ? "Reset" : "";
  }

  /** @param {number} ns */
  function share(ns) {
    const percent = (100 * ns) / root.size;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
  }

  /** @param {typeof boxes} found */
  function covered(found) {
    let ns = 0;
    let countedTo = 0;
    // Boxes are in depth-first order, so a match under a match starts before the first one's end.
    for (const { from, size } of found) {
      if (from < countedTo) continue;
      ns += size;
      countedTo = from + size;
    }
    return ns;
  }

  /** @param {typeof boxes} found */
  function describe(found) {
    const own = covered(found.filter((box) => !box.foreign));
    const waited = covered(found.filter((box) => box.foreign));
    const undrawn = Number(part("frames").getAttribute("data-undrawn"));
    return [
      found.length ? `${share(own)} of the whole matches` : "No box matches",
      ...(waited ? [`others waited ${share(waited)} for it`] : []),
      ...(undrawn ? [`${share(undrawn)} is in boxes too narrow to draw or search`] : []),
    ].join("; ");
  }

  /** @param {string} text */
  function search(text) {
    query = text;
    let found = frames;
    try {
      const matches = matchNames(
        query,
        frames.map((box) => box.name),
      );
      found = frames.filter((_, i) => matches[i]);
      part("matched").textContent = query && describe(found);
    } catch {
      part("matched").textContent = "Not a valid regular expression";
    }
    for (const { shape } of frames) shape.classList.add("faded");
    for (const { shape } of found) shape.classList.remove("faded");
    offerReset();
  }

  function reset() {
    search("");
    zoom(root);
  }

  // The fixed size is for when it is shown as an image, and no script runs.
  document.documentElement.removeAttribute("viewBox");
  document.documentElement.setAttribute("width", "100%");
  if (!root) return;
  for (const box of boxes) box.shape.addEventListener("click", () => zoom(box));
  const ask = () => search(prompt("Search for text, or a regular expression", query) ?? query);
  part("search").textContent = "Search";
  part("search").addEventListener("click", ask);
  part("reset").addEventListener("click", reset);
  addEventListener("keydown", (event) => {
    const finding = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "f";
    if (event.key === "Escape") reset();
    if (!finding && event.key !== "/" && event.key !== "F3") return;
    event.preventDefault();
    ask();
  });
})();
