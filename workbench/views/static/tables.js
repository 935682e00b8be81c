// The side panel's page for a story: tables that jump to a step or a node.

/** @import { App } from "./app.js" */
/** @import { CellData, Mode, TableData, TableRowData } from "./protocol.js" */
import { breakable, button, hint, section } from "./controls.js";
import { costTotals } from "./costs.js";
import { html, refill } from "./dom.js";
import { presentLayer } from "./ranges.js";
import { formatCount } from "./util.js";

const MOST_ROWS = 150;
const MOST_WORDS_ON_ONE_LINE = 3;
/** @type {Partial<Record<Mode, string>>} */
const WITHOUT_TABLES = {
  shapes: "Every size is known.",
  folding: "The passes found nothing to change.",
  diff: "Nothing has changed.",
  sensitivity: "No layer loses anything.",
  costs: "No node has any.",
};

/**
 * How each table's rows were last sorted. That outlasts the page, which is built anew each time it is opened.
 * @type {WeakMap<TableData, { column: number, isDescending: boolean }>}
 */
const orders = new WeakMap();

/** @param {App} app */
export function stepsPage(app) {
  const { problem } = app.story;
  const tables = app.story.tables.filter(({ measure }) => measure === null || measure === app.heat);
  return [
    costTotals(app),
    app.mode === "sensitivity" && presentLayer(app),
    app.host.settings(),
    tables.map((table) => section(table.title, new StepTable(app, table).element)),
    tables.length === 0 && !problem && hint(WITHOUT_TABLES[app.mode] ?? ""),
  ];
}

/** @type {(a: CellData, b: CellData) => number} */
function compareCells(a, b) {
  if (a.value !== null && b.value !== null) return a.value - b.value;
  if (a.text === b.text) return 0;
  return a.text < b.text ? -1 : 1;
}

/** @param {CellData} cell */
function cellElement({ text, value }) {
  const isSentence = text.split(" ").length > MOST_WORDS_ON_ONE_LINE;
  if (value === null) return html("td", { title: text, class: isSentence && "wb-sentence" }, html("bdi", {}, text));
  const isFormula = text.includes("*");
  return html(
    "td",
    { class: isFormula ? "wb-number wb-formula" : "wb-number", title: text },
    isFormula ? breakable(text) : text,
  );
}

/** A click on a heading sorts by that column, and a click on a row goes to its step or its node. */
class StepTable {
  element = html("table", { class: "wb-table" });
  #app;
  #table;

  /**
   * @param {App} app
   * @param {TableData} table
   */
  constructor(app, table) {
    this.#app = app;
    this.#table = table;
    this.#render();
  }

  #render() {
    const { columns, rows } = this.#table;
    const headings = columns.map((_, column) => this.#heading(column));
    const shown = rows.slice(0, MOST_ROWS).map((row) => this.#row(row));
    refill(
      this.element,
      rows.length > MOST_ROWS && html("caption", {}, `The first ${MOST_ROWS} of ${formatCount(rows.length)}`),
      html("thead", {}, html("tr", {}, headings)),
      html("tbody", {}, shown),
    );
  }

  /** @param {number} column */
  #isNumeric(column) {
    return this.#table.rows[0].cells[column].value !== null;
  }

  /** @param {number} column */
  #heading(column) {
    const sort = button(this.#table.columns[column], () => this.#sort(column));
    const heading = html("th", { class: this.#isNumeric(column) && "wb-number" }, sort);
    const order = orders.get(this.#table);
    if (order?.column === column) heading.ariaSort = order.isDescending ? "descending" : "ascending";
    return heading;
  }

  /** @param {TableRowData} row */
  #row({ target, cells }) {
    const app = this.#app;
    const step = typeof target === "number" ? target : null;
    const attributes = { "data-step": step, tabindex: 0, "aria-selected": String(step === app.step) };
    const row = html("tr", attributes, cells.map(cellElement));
    const go = () => {
      if (typeof target === "number") return app.jump(target);
      for (const other of this.element.tBodies[0].rows) other.ariaSelected = String(other === row);
      if (target) return app.goTo(target, false);
    };
    row.addEventListener("click", go);
    row.addEventListener("keydown", (event) => {
      if (event.key === "Enter") go();
    });
    return row;
  }

  /**
   * Numbers start with the largest, and a second click turns the order round.
   * @param {number} column
   */
  #sort(column) {
    const last = orders.get(this.#table);
    const isDescending = last?.column === column ? !last.isDescending : this.#isNumeric(column);
    const direction = isDescending ? -1 : 1;
    orders.set(this.#table, { column, isDescending });
    this.#table.rows.sort((a, b) => direction * compareCells(a.cells[column], b.cells[column]));
    this.#render();
  }
}
