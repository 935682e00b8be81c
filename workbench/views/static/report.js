// The explorer as a page of its own: its host is a table of answers that were worked out ahead.

/** @import { Host } from "./app.js" */
/** @import { Sizes } from "./formulas.js" */
/** @import { Description, InspectRequest, MarkedPicture, PictureRequest, Query } from "./protocol.js" */
/** @import { Replies, Report, StoredDiagram, Wording } from "./protocol.js" */
import { App } from "./app.js";
import { hint, iconButton, section } from "./controls.js";
import { isWithin } from "./diagram.js";
import { html } from "./dom.js";
import { Field } from "./fields.js";
import { formulaText } from "./formulas.js";
import { SizeRules } from "./requirements.js";
import { fromBase64, unpack } from "./util.js";

const FIRST_PICTURE = 0;

/**
 * The position of the stored picture that comes nearest to what is asked for.
 * @param {StoredDiagram} diagram
 * @param {PictureRequest} request
 */
function nearestPicture({ opened, closed, parent, root }, { view, close, reveal = [] }) {
  if (reveal.length > 0) {
    let group = parent[reveal[0]];
    while (group < root) group = parent[group]; // a weight lies in a node
    return opened[group] ?? FIRST_PICTURE;
  }
  if (close !== undefined) return closed[close] ?? opened[parent[close]] ?? FIRST_PICTURE;
  return view?.stored ?? FIRST_PICTURE;
}

/** @implements {Host} */
class ReportHost {
  canLayOut = false;
  /** @type {App} */
  app;
  /**
   * The numbers that the reader has given for the sizes of the inputs.
   * @type {Sizes}
   */
  #sizes = new Map();
  #report;

  /**
   * @param {Report} report
   * @param {HTMLElement} element
   */
  constructor(report, element) {
    this.#report = report;
    const { look, overview } = report;
    const [mode] = overview.modes;
    const story = report.stories[mode];
    const diagram = this.#diagram(story.home);
    const picture = this.#picture({ method: "picture", mode, diagram: story.home, view: null });
    this.app = new App(this, element, { look, overview, mode, story, diagram, picture, second: null });
  }

  // Requests

  /**
   * @template {Query} Q
   * @param {Q} query
   */
  async request(query) {
    return /** @type {Replies[Q["method"]]} */ (this.#answer(query));
  }

  /** @param {Query} query */
  #answer(query) {
    switch (query.method) {
      case "story":
        return this.#report.stories[query.mode];
      case "diagram":
        return this.#diagram(query.key);
      case "bodies":
        return Object.values(this.#report.diagrams).filter(({ key }) => isWithin(key, query.key));
      case "feeds":
        return this.#report.feeds;
      case "requirements":
        return this.#report.requirements;
      case "picture":
        return this.#picture(query);
      case "inspect":
        return this.#description(query);
    }
  }

  /** @param {string} key */
  #diagram(key) {
    const diagram = this.#report.diagrams[key];
    if (diagram) return diagram;
    throw new Error("This function's body is not in the report from here. Try the Graph mode, or wb.explore.");
  }

  /**
   * A mode that has nothing to say in a diagram has no marks there.
   * @param {PictureRequest} request
   * @returns {MarkedPicture}
   */
  #picture(request) {
    const { mode } = request;
    const diagram = this.#diagram(request.diagram);
    const picture = diagram.pictures[nearestPicture(diagram, request)];
    const marks = {
      items: diagram.item_marks[mode] ?? {},
      edges: picture.edge_marks[mode] ?? {},
      heat: picture.heat[mode] ?? {},
    };
    return { ...picture, marks };
  }

  /**
   * @param {InspectRequest} request
   * @returns {Description}
   */
  #description({ mode, diagram: key, item }) {
    const diagram = this.#diagram(key);
    const description = diagram.descriptions[item];
    const details = diagram.story_details[mode]?.[item] ?? { notes: [], values: [] };
    const ending = mode === "execution" ? ", at its end" : "";
    const notes = details.notes.map(({ label, text }) => ({ label: label + ending, text }));
    const stored = [...details.values, ...description.values];
    const values = stored.map(({ title, preview }) => ({ ...this.#report.previews[preview], title }));
    return { ...description, notes, values, loops: 0 };
  }

  // Its part of the page

  /** @param {Wording} wording */
  spell(wording) {
    if (typeof wording === "string") return wording;
    const { formulas, texts } = this.#report;
    const text = texts[wording];
    if (this.#sizes.size === 0) return text.plain;
    const words = text.parts.map((part) =>
      typeof part === "string" ? part : formulaText(formulas[part], this.#sizes),
    );
    return words.join("");
  }

  tools() {
    return iconButton("theme", "Light or dark", () => this.setDark(this.app.element.dataset.theme !== "dark"));
  }

  /** @param {boolean} isDark */
  setDark(isDark) {
    this.app.element.dataset.theme = isDark ? "dark" : "light";
    this.app.repaint();
  }

  settings() {
    const { symbols } = this.#report;
    const { mode } = this.app;
    if (mode !== "shapes" && mode !== "costs") return null;
    const rules = new SizeRules().contents(this.app);
    if (mode === "costs" || symbols.length === 0) return rules;
    return section(
      "Input sizes",
      symbols.map((symbol) => this.#sizeField(symbol)),
      rules,
      hint("A number goes into every formula. To look for contradictions as well, use wb.explore."),
    );
  }

  /** @param {string} symbol */
  #sizeField(symbol) {
    const words = { caption: `${symbol} =`, label: `Size ${symbol}`, example: "any" };
    const field = new Field(words, (text) => this.#setSize(symbol, text.trim()));
    field.show(String(this.#sizes.get(symbol) ?? ""));
    return field.element;
  }

  /**
   * @param {string} symbol
   * @param {string} text
   */
  async #setSize(symbol, text) {
    if (!/^\d{0,15}$/.test(text)) throw new Error(`The size ${symbol} must be a whole number, or empty.`);
    if (text) this.#sizes.set(symbol, BigInt(text));
    else this.#sizes.delete(symbol);
    this.app.stepper.showStep();
    await this.app.pane.show(this.app.pane.diagram.key);
  }
}

const packed = fromBase64(document.getElementById("report")?.textContent ?? "");
const element = html("div", { class: "wb" });
const host = new ReportHost(await unpack(packed), element);
const darkness = matchMedia("(prefers-color-scheme: dark)");
darkness.addEventListener("change", () => host.setDark(darkness.matches));
document.body.append(element);
host.setDark(darkness.matches);
host.app.status.attempt(() => host.app.start());
