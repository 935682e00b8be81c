// The side panel, with a tab for each of its pages.

/** @import { App } from "./app.js" */
/** @import { Description } from "./protocol.js" */
import { tabs } from "./controls.js";
import { html, refill } from "./dom.js";
import { inspectorPage } from "./inspector.js";
import { overviewPage } from "./overview.js";
import { stepsPage } from "./tables.js";

/** @typedef {"overview" | "node" | "steps" | "edit"} Page */

export class SidePanel {
  /** @type {Page} */
  page = "overview";
  #tabs = html("div");
  #body = html("div", { class: "wb-page" });
  element = html("aside", { class: "wb-side" }, this.#tabs, this.#body);
  /** @type {Description | null} */
  #description = null;
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  /** Builds a page. The present one is built anew, and keeps its scroll position and the field with the focus. */
  open(page = this.page) {
    /** @type {Partial<Record<Page, string>>} */
    const titles = { overview: "Overview", node: "Node" };
    if (this.#app.mode !== "graph") titles.steps = "Steps";
    if (this.#app.host.editPage) titles.edit = "Edit";
    const scroll = page === this.page ? this.#body.scrollTop : 0;
    const focusedLabel = this.#fields().find((field) => field === document.activeElement)?.ariaLabel;

    this.page = page in titles ? page : "overview";
    const pageTabs = tabs("wb-tabs", titles, this.page, (chosen) => this.open(chosen));
    refill(this.#tabs, pageTabs);
    refill(this.#body, this.#contents());

    const successor = this.#fields().find((field) => field.ariaLabel === focusedLabel);
    successor?.focus();
    this.#body.scrollTop = scroll;
  }

  #fields() {
    return [...this.#body.querySelectorAll("input"), ...this.#body.querySelectorAll("select")];
  }

  #contents() {
    switch (this.page) {
      case "overview":
        return overviewPage(this.#app);
      case "node":
        return inspectorPage(this.#app, this.#description);
      case "steps":
        return stepsPage(this.#app);
      case "edit":
        return this.#app.host.editPage?.();
    }
  }

  /**
   * @param {Description | null} description of the selected item
   * @param {boolean} bringForward whether to turn to its page
   */
  describe(description, bringForward) {
    this.#description = description;
    if (bringForward) this.#body.scrollTop = 0;
    if (bringForward || this.page === "node") this.open("node");
  }

  /** Highlights the rows of the present step. */
  showStep() {
    for (const row of this.#body.querySelectorAll('tr[aria-selected="true"]')) row.ariaSelected = "false";
    for (const row of this.#body.querySelectorAll(`tr[data-step="${this.#app.step}"]`)) row.ariaSelected = "true";
  }
}
