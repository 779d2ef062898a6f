// A sortable table that makes its rows as they are scrolled to, and works by keyboard.

import { element } from "./dom.js";
import { formatTime } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value to sort by
 * @property {(row: Row) => Node | string} [show] by default the value, a number being a time
 * @property {(row: Row) => number} [bar] from 0 to 1, drawn behind the text
 * @property {string} [className] "name" for text that takes the width that is left, and "spare"
 *   for a column that a narrow table does without
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {number} sortBy a column's index, or -1 to keep the rows' order
 * @property {string} empty said when there are no rows
 * @property {(row: Row) => void} [activate]
 * @property {(row: Row) => boolean} [isChosen]
 * @property {() => void} [sorted] called when the user has changed the order
 */

const ROWS_AT_A_TIME = 60;

/** @template Row */
export class Table {
  /**
   * @param {HTMLElement} holder
   * @param {Column<Row>[]} columns
   * @param {TableOptions<Row>} options
   */
  constructor(holder, columns, options) {
    this.holder = holder;
    this.columns = columns;
    this.options = options;
    this.sortBy = options.sortBy;
    this.descending = true;
    /** @type {Row[]} */
    this.rows = [];
    this.body = element("tbody", "");
    this.note = element("p", "muted empty", options.empty);
    this.headers = columns.map((column, index) => {
      const button = element("button", "", column.title);
      button.addEventListener("click", () => this.sort(index));
      return element("th", column.className ?? "", button);
    });
    const head = element("thead", "", element("tr", "", ...this.headers));
    holder.replaceChildren(element("table", "", head, this.body), this.note);
    holder.addEventListener("scroll", () => {
      const below = holder.scrollHeight - holder.scrollTop - holder.clientHeight;
      if (below < holder.clientHeight) this.extend(this.body.rows.length + ROWS_AT_A_TIME);
    });
    this.body.addEventListener("keydown", (event) => this.onKey(event));
  }

  /** @param {number} index */
  sort(index) {
    const isText = this.rows.length && typeof this.columns[index].value(this.rows[0]) === "string";
    this.descending = index === this.sortBy ? !this.descending : !isText;
    this.sortBy = index;
    this.holder.scrollTop = 0;
    this.show(this.rows);
    this.options.sorted?.();
  }

  /** @param {Row[]} rows */
  show(rows) {
    const column = this.columns[this.sortBy];
    const sign = this.descending ? -1 : 1;
    const keyed = rows.map((row) => ({ row, key: column ? column.value(row) : 0 }));
    keyed.sort((a, b) => sign * (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
    this.rows = keyed.map(({ row }) => row);
    this.headers.forEach((header, index) => {
      const order = this.descending ? "descending" : "ascending";
      header.ariaSort = index === this.sortBy ? order : null;
    });

    const focused = [...this.body.rows].findIndex((line) => line === document.activeElement);
    const { scrollTop } = this.holder;
    const count = scrollTop ? this.body.rows.length : 0;
    this.body.replaceChildren();
    this.extend(Math.max(count, ROWS_AT_A_TIME));
    this.holder.scrollTop = scrollTop;
    this.note.hidden = rows.length > 0;
    if (focused >= 0) this.focusRow(Math.min(focused, rows.length - 1));
  }

  /** @param {number} count */
  extend(count) {
    for (let i = this.body.childElementCount; i < Math.min(count, this.rows.length); i++) {
      const row = this.rows[i];
      const line = element("tr", "", ...this.columns.map((column) => tableCell(column, row)));
      line.tabIndex = i ? -1 : 0;
      line.ariaCurrent = this.options.isChosen?.(row) ? "true" : null;
      if (this.options.activate) {
        line.className = "active";
        line.addEventListener("click", () => this.options.activate?.(row));
      }
      this.body.append(line);
    }
  }

  /** @param {number} index */
  focusRow(index) {
    this.extend(index + 2);
    const line = this.body.rows[index];
    if (!line) return;
    this.body.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    line.tabIndex = 0;
    line.focus();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const line = /** @type {HTMLTableRowElement} */ (event.target);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 }[event.key];
    if (step) {
      this.focusRow(Math.max(0, Math.min(this.rows.length - 1, line.sectionRowIndex + step)));
    } else if (event.key === "Enter" || event.key === " ") {
      line.click();
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** @template Row @param {Column<Row>} column @param {Row} row */
function tableCell(column, row) {
  const value = column.value(row);
  const plain = typeof value === "string" ? value : value ? formatTime(value) : "–";
  const cell = element("td", column.className ?? "", column.show?.(row) ?? plain);
  if (typeof value === "string") cell.title = value;
  else cell.dataset.value = String(value);
  if (column.bar) cell.style.setProperty("--bar", `${100 * (column.bar(row) || 0)}%`);
  return cell;
}
