// What surrounds the graphs on every page: the heading, tabs, dividers, theme, help and shortcuts.

import { choiceField } from "./address.js";
import { byId, clamp, element } from "./dom.js";
import { formatCount } from "./format.js";

/** @param {import("./payload.js").Heading} heading */
function showHeading({ title, facts, remarks }) {
  document.title = `${title} – dwell`;
  byId("title").textContent = byId("title").title = title;
  byId("facts").textContent = byId("facts").title = facts.join(" · ");
  for (const { text, warning } of remarks) {
    byId("remarks").append(element("li", warning ? "warning" : "", text));
  }
  const warnings = remarks.filter((remark) => remark.warning).length;
  byId("warnings").hidden = !warnings;
  byId("warnings").textContent = `⚠ ${formatCount(warnings, "warning")}`;
  byId("warnings").addEventListener("click", () => byId("tab-quality").click());
}

/** Another profiler's file has no states, ledger or timeline to show. */
function hideWhatImportsLack() {
  const parts = [
    "#mode, #range, #selection, #magnify, #timeline",
    "[aria-controls=timeline], #if-order",
  ];
  const tabs = ["threads", "waits", "activities"].map((name) => `[aria-controls=panel-${name}]`);
  for (const part of document.querySelectorAll([...parts, ...tabs].join())) {
    part.toggleAttribute("hidden", true);
    for (const control of [part, ...part.querySelectorAll("input")])
      control.removeAttribute("aria-keyshortcuts");
  }
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const apply = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    dispatchEvent(new Event("themechange"));
  };
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(!document.documentElement.matches(".dark")));
}

/** @param {boolean} shown */
function showTables(shown) {
  byId("tall").ariaPressed = String(!shown);
  byId("tables").hidden = !shown;
}

/** @param {() => void} changed @returns {import("./address.js").Field} */
function setUpTabs(changed) {
  byId("tall").addEventListener("click", () => showTables(byId("tall").ariaPressed === "true"));
  const tabs = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[role=tab]")]);
  /** @param {HTMLElement} tab */
  const panelOf = (tab) => tab.getAttribute("aria-controls") ?? "";
  const names = tabs.map((tab) => panelOf(tab).replace("panel-", ""));
  /** @param {number} index */
  const open = (index) => {
    for (const tab of tabs) {
      tab.ariaSelected = String(tab === tabs[index]);
      tab.tabIndex = tab === tabs[index] ? 0 : -1;
      byId(panelOf(tab)).hidden = tab !== tabs[index];
    }
  };
  tabs.forEach((tab, index) => {
    tab.addEventListener("click", () => {
      open(index);
      showTables(true);
      tab.focus();
      changed();
    });
    tab.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      const shown = tabs.filter((each) => !each.hidden);
      if (step) shown.at((shown.indexOf(tab) + step) % shown.length)?.click();
    });
  });
  return {
    get: () => names[tabs.findIndex((tab) => tab.ariaSelected === "true")],
    set: (name) =>
      open(
        Math.max(
          0,
          names.findIndex((each, i) => each === name && !tabs[i].hidden),
        ),
      ),
  };
}

/** @param {HTMLElement} divider it sets the height of the element that it controls */
function setUpDivider(divider) {
  const pane = byId(divider.getAttribute("aria-controls") ?? "");
  const paneIsBelow = divider.nextElementSibling === pane;
  /** @param {number} down */
  const move = (down) => {
    const height = pane.offsetHeight + (paneIsBelow ? -down : down);
    pane.style.maxHeight = "none";
    pane.style.height = `${clamp(height, 30, innerHeight * 0.7)}px`;
  };
  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    move(event.clientY - divider.getBoundingClientRect().top - divider.offsetHeight / 2);
  });
  divider.addEventListener("keydown", (event) => {
    move({ ArrowDown: 40, ArrowUp: -40 }[event.key] ?? 0);
  });
}

/** @param {import("./flame.js").Flame} flame */
function setUpShortcuts(flame) {
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  byId("show-help").addEventListener("click", () => help.showModal());
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches(".typed");
    if (typing || help.open || event.altKey || event.ctrlKey || event.metaKey) return;
    const target = /** @type {HTMLElement | undefined} */ (
      [...document.querySelectorAll("[aria-keyshortcuts]")].find(
        (control) => control.getAttribute("aria-keyshortcuts") === event.key,
      )
    );
    if (target?.matches("button, [type=radio], [type=checkbox]")) target.click();
    else if (target) target.focus();
    else if (event.key === "n" || event.key === "N") flame.nextMatch(event.key === "n" ? 1 : -1);
    else return;
    event.preventDefault();
  });
}

/**
 * @param {import("./payload.js").Heading} heading
 * @param {import("./flame.js").Flame} flame
 * @param {() => void} tabChanged
 * @returns the parts of the view that it holds
 */
export function setUpShell(heading, flame, tabChanged) {
  showHeading(heading);
  if (heading.origin) hideWhatImportsLack();
  setUpTheme();
  const table = setUpTabs(tabChanged);
  setUpShortcuts(flame);
  for (const divider of document.querySelectorAll("[role=separator]")) {
    setUpDivider(/** @type {HTMLElement} */ (divider));
  }
  // A page written for one mode doesn't hold the time of the others.
  for (const choice of byId("mode").querySelectorAll("input")) {
    if (heading.mode === "wall") break;
    choice.checked = choice.value === (heading.mode === "gil" ? "wall" : heading.mode);
    choice.disabled = !choice.checked;
  }
  return { mode: choiceField("mode"), table };
}

/**
 * Runs a page, and shows why if it can't.
 * @param {() => Promise<void>} start
 */
export function runPage(start) {
  start().then(
    () => requestAnimationFrame(() => byId("loading").remove()),
    (error) => {
      byId("loading").textContent = `This page is damaged, or the browser is too old: ${error}`;
      throw error;
    },
  );
}
