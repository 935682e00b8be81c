// The bar with the modes and the search.

/** @import { App } from "./app.js" */
/** @import { Mode } from "./protocol.js" */
import { iconButton, tabs } from "./controls.js";
import { html, refill } from "./dom.js";
import { Search } from "./search.js";

/** @type {Record<Mode, string>} */
const TITLES = {
  graph: "Graph",
  shapes: "Shapes",
  costs: "Costs",
  folding: "Folding",
  execution: "Execution",
  functions: "Functions",
  compare: "Compare",
  diff: "Diff",
  sensitivity: "Sensitivity",
};

export class Toolbar {
  element;
  search;
  #modes = html("div");
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.search = new Search(app);
    this.element = html(
      "header",
      { class: "wb-toolbar" },
      this.#modes,
      this.search.element,
      app.host.tools(),
      iconButton("panel", "Show or hide the side panel", () => app.element.classList.toggle("wb-wide")),
      iconButton("enlarge", "Full screen", () => app.status.attempt(() => this.#toggleFullScreen())),
    );
  }

  #toggleFullScreen() {
    return document.fullscreenElement ? document.exitFullscreen() : this.#app.element.requestFullscreen();
  }

  /** After a change of mode. */
  update() {
    const app = this.#app;
    /** @type {Partial<Record<Mode, string>>} */
    const modes = {};
    for (const mode of [...app.overview.modes, app.mode]) modes[mode] = TITLES[mode];
    const modeTabs = tabs("wb-modes", modes, app.mode, (mode) => app.setMode(mode));
    refill(this.#modes, modeTabs);
  }
}
