// The side panel, with a tab for each of its pages.

/** @import { App, Inspection } from "./app.js" */
import { tabs } from "./controls.js";
import { arrange, html, refill } from "./dom.js";
import { FeedsPage } from "./feeds.js";
import { Field } from "./fields.js";
import { inspectorPage } from "./inspector.js";
import { overviewPage } from "./overview.js";
import { PairView } from "./pairs.js";
import { presentLayer } from "./ranges.js";
import { stepsPage } from "./tables.js";

/** @typedef {"overview" | "node" | "pair" | "steps" | "feeds" | "edit"} Page */

export class SidePanel {
  /** @type {Page} */
  page = "overview";
  #tabs = html("div");
  #body = html("div", { class: "wb-page" });
  element = html("aside", { class: "wb-side" }, this.#tabs, this.#body);
  /** @type {Inspection | null} */
  #inspection = null;
  #iteration;
  #feeds;
  #pair;
  #isPressed = false;
  #isOutOfDate = false;
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#pair = new PairView(app);
    this.#feeds = new FeedsPage(app);
    const words = { caption: "iteration", label: "Iteration", example: "any other, such as 150" };
    this.#iteration = new Field(words, (text) => app.showIteration(text));
    this.#body.addEventListener("pointerdown", (event) => this.#waitForRelease(event));
  }

  /** Whether the page is one that the user fills in, and so stays until they turn it. */
  get holdsAForm() {
    return this.page === "feeds" || this.page === "edit";
  }

  /**
   * A press on a button takes the focus from a field, whose edit may then move the button. The click would be lost.
   * @param {PointerEvent} event
   */
  #waitForRelease({ target }) {
    if (!(target instanceof Element && target.closest("button"))) return;
    this.#isPressed = true;
    const release = () => {
      this.#isPressed = false;
      if (this.#isOutOfDate) this.open();
    };
    const released = new AbortController();
    for (const kind of ["pointerup", "pointercancel"]) {
      const soon = () => {
        released.abort();
        setTimeout(release); // after the click
      };
      window.addEventListener(kind, soon, { capture: true, signal: released.signal });
    }
  }

  /** Builds a page. The present one is built anew around its fields, and keeps its scroll position. */
  open(page = this.page) {
    this.#isOutOfDate = this.#isPressed && page === this.page;
    if (this.#isOutOfDate) return;
    const titles = this.#titles();
    const scroll = page === this.page ? this.#body.scrollTop : 0;

    this.page = page in titles ? page : "overview";
    const pageTabs = tabs("wb-tabs", titles, this.page, (chosen) => this.open(chosen));
    refill(this.#tabs, pageTabs);
    arrange(this.#body, this.#contents());
    this.#body.scrollTop = scroll;
  }

  /** @returns {Partial<Record<Page, string>>} */
  #titles() {
    const { mode, host } = this.#app;
    if (mode === "compare") return { pair: "Pair", steps: "All pairs", node: "Node", feeds: "Feeds" };
    if (mode === "diff") return { steps: "Changes", node: "Node" };
    /** @type {Partial<Record<Page, string>>} */
    const titles = { overview: "Overview", node: "Node" };
    if (mode !== "graph") titles.steps = mode === "costs" ? "Table" : "Steps";
    if (mode === "sensitivity") titles.steps = "Layers";
    titles.feeds = "Feeds";
    if (host.editPage) titles.edit = "Edit";
    return titles;
  }

  #contents() {
    switch (this.page) {
      case "overview":
        return overviewPage(this.#app);
      case "node":
        this.#iteration.show(this.#app.iteration);
        return inspectorPage(this.#app, this.#inspection, this.#iteration.element);
      case "pair":
        this.#pair.showStep();
        return this.#pair.element;
      case "steps":
        return stepsPage(this.#app);
      case "feeds":
        return this.#feeds.contents();
      case "edit":
        return this.#app.host.editPage?.();
    }
  }

  /** For a node that the user has just selected. */
  turnToNode() {
    if (this.holdsAForm) return;
    this.#body.scrollTop = 0;
    if (this.page === "node") return;
    this.#inspection = null;
    this.open("node");
  }

  /** For a node of a comparison that has a counterpart. */
  turnToPair() {
    if (!this.holdsAForm && this.page !== "pair") this.open("pair");
  }

  /** @param {Inspection | null} inspection of the selected item */
  describe(inspection) {
    const isAnother = inspection?.description.name !== this.#inspection?.description.name;
    this.#inspection = inspection;
    if (isAnother) this.#iteration.revert();
    if (this.page === "node" || (this.page === "edit" && isAnother)) this.open();
  }

  /** Shows the pair of the present step, or highlights its rows. */
  showStep() {
    if (this.page === "pair") this.#pair.showStep();
    this.#body.querySelector(".wb-layer")?.replaceWith(presentLayer(this.#app));
    for (const row of this.#body.querySelectorAll('tr[aria-selected="true"]')) row.ariaSelected = "false";
    for (const row of this.#body.querySelectorAll(`tr[data-step="${this.#app.step}"]`)) row.ariaSelected = "true";
  }
}
