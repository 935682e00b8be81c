// The search field, and its list of hits.

/** @import { App } from "./app.js" */
/** @import { DiagramData } from "./protocol.js" */
import { button } from "./controls.js";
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

/**
 * The items whose name, value or op matches: the very name first, then the very op or last part of a name, then the rest.
 * @param {DiagramData} diagram
 * @param {string} query
 */
function findItems({ names, ops, values, root }, query) {
  const lower = query.toLowerCase();
  const pattern = patternOf(query);
  /** @param {string} text */
  const matches = (text) => text.toLowerCase().includes(lower) || pattern?.test(text);
  const exact = [];
  const near = [];
  const others = [];
  for (const [item, name] of names.entries()) {
    const op = ops[item] ?? "";
    const ownNames = [name, ...(values[item] ?? [])];
    if (item === root || !(ownNames.some(matches) || matches(op))) continue;
    if (ownNames.includes(query)) exact.push(item);
    else if (op.toLowerCase() === lower || name.toLowerCase().endsWith(`/${lower}`)) near.push(item);
    else others.push(item);
  }
  return [...exact, ...near, ...others];
}

export class Search {
  field = html("input", {
    type: "search",
    placeholder: "Search name, op or /regex/",
    "aria-label": "Search",
    spellcheck: "false",
  });
  #list = html("div", { class: "wb-hits", hidden: true });
  element = html("div", { class: "wb-search" }, this.field, this.#list);
  /** @type {number[]} */
  #hits = [];
  /** The position of the hit that was last gone to, or -1. */
  #position = -1;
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
    const { diagram } = this.#app;
    const query = this.field.value.trim();
    this.#hits = query ? findItems(diagram, query) : [];
    this.#position = -1;
    const rows = this.#hits.slice(0, MOST_HITS).map((item, position) => {
      const name = html("span", {}, html("bdi", {}, diagram.names[item]));
      return button([name, html("small", {}, diagram.ops[item] ?? "scope")], () => this.#choose(position));
    });
    const count = this.#hits.length;
    const heading = count > 0 ? `${formatCount(count)} found. Enter goes to the next.` : "Nothing found in this graph.";
    refill(this.#list, html("p", {}, heading), rows);
    this.#list.hidden = !query;
  }

  /** @param {number} position */
  #choose(position, { keepList = false } = {}) {
    this.#position = position;
    const rows = [...this.#list.querySelectorAll("button")];
    rows.forEach((row, other) => (row.ariaSelected = String(other === position)));
    rows.at(position)?.scrollIntoView({ block: "nearest" });
    this.#list.hidden = !keepList;
    this.#app.goTo(this.#hits[position]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, shiftKey } = event;
    if (key === "Escape") this.#app.canvas.element.focus();
    const count = this.#hits.length;
    if (count === 0 || !["Enter", "ArrowDown", "ArrowUp"].includes(key)) return;
    event.preventDefault();
    const goesBack = key === "ArrowUp" || (key === "Enter" && shiftKey);
    const previous = this.#position > 0 ? this.#position - 1 : count - 1;
    const next = (this.#position + 1) % count;
    this.#choose(goesBack ? previous : next, { keepList: key !== "Enter" });
  }
}
