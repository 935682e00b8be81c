// The search field, and its list of hits.

/** @import { App } from "./app.js" */
/** @import { DiagramData } from "./protocol.js" */
import { button } from "./controls.js";
import { isInSecond } from "./diagram.js";
import { html, refill } from "./dom.js";
import { formatCount } from "./util.js";

const MOST_HITS = 60;

/**
 * Text between slashes, or with a pattern's signs in it, is also a regular expression.
 * @param {string} query
 */
function patternOf(query) {
  const betweenSlashes = query.match(/^\/(.+)\/$/)?.[1];
  if (!betweenSlashes && !/[*+?^$|[(\\]/.test(query)) return null;
  try {
    return new RegExp(betweenSlashes ?? query, "i");
  } catch {
    return null; // it is still looked for as it is
  }
}

/** @typedef {{ diagram: DiagramData, item: number }} Hit */

/**
 * The items whose name, path, tensor, label or op matches.
 * The very path comes first, then the very name, the very op or last part of a name, and any part of a name or a path.
 * @param {DiagramData[]} diagrams
 * @param {string} query
 */
function findHits(diagrams, query) {
  const lower = query.toLowerCase();
  const pattern = patternOf(query);
  /** @param {string} text */
  const matches = (text) => text.toLowerCase().includes(lower) || pattern?.test(text);
  const node = query.replaceAll(" > ", "/").replace(/:\d+$/, "");
  /** @param {string} text */
  const isTheQuery = (text) => text === query || text === node;
  /** @type {Hit[][]} */
  const [byPath, exact, near, inName, inPath] = [[], [], [], [], []];
  for (const diagram of diagrams) {
    const { names, ops, aliases, root, path } = diagram;
    for (const [item, name] of names.entries()) {
      if (item === root) continue;
      const op = ops[item] ?? "";
      const ownNames = [name, ...(aliases[item] ?? [])];
      const paths = path ? ownNames.map((own) => path + own) : [];
      if (paths.some(isTheQuery)) byPath.push({ diagram, item });
      else if (ownNames.some(isTheQuery)) exact.push({ diagram, item });
      else if (op.toLowerCase() === lower || name.toLowerCase().endsWith(`/${lower}`)) near.push({ diagram, item });
      else if (ownNames.some(matches) || matches(op)) inName.push({ diagram, item });
      else if (query.includes("/") && paths.some(matches)) inPath.push({ diagram, item });
    }
  }
  return [...byPath, ...exact, ...near, ...inName, ...inPath];
}

export class Search {
  field = html("input", {
    type: "search",
    placeholder: "Search name, tensor, op or /regex/",
    "aria-label": "Search",
    spellcheck: "false",
  });
  #list = html("div", { class: "wb-hits", hidden: true });
  element = html("div", { class: "wb-search" }, this.field, this.#list);
  /** @type {Hit[]} */
  #hits = [];
  /** The position of the hit that was last gone to, or -1. */
  #position = -1;
  /** The latest search, which may wait for the functions' bodies. */
  #finding = Promise.resolve();
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.field.addEventListener("input", () => this.#find());
    this.field.addEventListener("focus", () => this.#find());
    this.field.addEventListener("blur", () => (this.#list.hidden = true));
    this.field.addEventListener("keydown", (event) => this.#onKey(event));
    this.#list.addEventListener("pointerdown", (event) => event.preventDefault()); // the field keeps the focus
  }

  /**
   * Lists the nodes of one op.
   * @param {string} op
   */
  findOp(op) {
    const escaped = op.replace(/\W/g, "\\$&");
    this.field.value = `/^${escaped}$/`;
    this.field.focus();
  }

  #find() {
    const query = this.field.value.trim();
    this.#finding = this.#app.status.attempt(async () => {
      const ofPanes = query ? await Promise.all(this.#app.panes.map((pane) => pane.searchable())) : [];
      if (query === this.field.value.trim()) this.#showHits(query, findHits(ofPanes.flat(), query));
    });
  }

  /**
   * @param {string} query
   * @param {Hit[]} hits
   */
  #showHits(query, hits) {
    this.#hits = hits;
    this.#position = -1;
    const rows = hits.slice(0, MOST_HITS).map(({ diagram, item }, position) => {
      const name = html("span", {}, html("bdi", {}, diagram.names[item]));
      const place = this.#placeOf(diagram);
      return button([name, html("small", {}, diagram.ops[item] ?? "scope", place)], () => this.#choose(position));
    });
    const count = this.#hits.length;
    const heading = count > 0 ? `${formatCount(count)} found. Enter goes to the next.` : "Nothing found.";
    refill(this.#list, html("p", {}, heading), rows);
    this.#list.hidden = !query || document.activeElement !== this.field;
  }

  /**
   * Where a hit lies, unless that goes without saying.
   * @param {DiagramData} diagram
   */
  #placeOf({ key, title }) {
    if (this.#app.panes.length > 1) return isInSecond(key) ? " in the second" : " in the first";
    return key === this.#app.pane.diagram.key ? "" : ` in ${title}`;
  }

  /** @param {number} position */
  #choose(position, { keepList = false } = {}) {
    this.#position = position;
    const rows = [...this.#list.querySelectorAll("button")];
    rows.forEach((row, other) => (row.ariaSelected = String(other === position)));
    rows.at(position)?.scrollIntoView({ block: "nearest" });
    this.#list.hidden = !keepList;
    const { diagram, item } = this.#hits[position];
    this.#app.goTo({ diagram: diagram.key, node: item });
  }

  /** @param {KeyboardEvent} event */
  async #onKey(event) {
    const { key, shiftKey } = event;
    if (key === "Escape") this.#app.pane.canvas.element.focus();
    if (!["Enter", "ArrowDown", "ArrowUp"].includes(key)) return;
    event.preventDefault();
    await this.#finding;
    const count = this.#hits.length;
    if (count === 0) return;
    const goesBack = key === "ArrowUp" || (key === "Enter" && shiftKey);
    const previous = this.#position > 0 ? this.#position - 1 : count - 1;
    const next = (this.#position + 1) % count;
    this.#choose(goesBack ? previous : next, { keepList: key !== "Enter" });
  }
}
