// The bar with the modes and the search, and the controls that float over the canvas.

/** @import { App } from "./app.js" */
/** @import { Mode } from "./protocol.js" */
import { button, icon, iconButton, tabs } from "./controls.js";
import { html, refill } from "./dom.js";
import { legend } from "./legend.js";
import { Search } from "./search.js";

/** @type {(title: string, onclick: () => unknown) => HTMLElement} */
const crumb = (title, onclick) => button(html("bdi", {}, title), onclick, { title });

export class Toolbar {
  element;
  overlays;
  search;
  #modes = html("div");
  #crumbs = html("nav", { class: "wb-crumbs", "aria-label": "Breadcrumb" });
  #legend = html("div", { class: "wb-legend", hidden: true });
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
    const { camera } = app.canvas;
    const controls = html(
      "div",
      { class: "wb-controls" },
      iconButton("plus", "Zoom in", () => camera.zoomIn()),
      iconButton("minus", "Zoom out", () => camera.zoomOut()),
      iconButton("fit", "Fit", () => camera.fit()),
      button("Legend", () => this.#legend.toggleAttribute("hidden")),
    );
    this.overlays = [this.#crumbs, controls, this.#legend, camera.minimap.element];
  }

  #toggleFullScreen() {
    return document.fullscreenElement ? document.exitFullscreen() : this.#app.element.requestFullscreen();
  }

  /** After a change of mode or picture. */
  update() {
    const app = this.#app;
    /** @type {Partial<Record<Mode, string>>} */
    const modes = { graph: "Graph", shapes: "Shapes", folding: "Folding", execution: "Execution" };
    if (app.overview.functions > 0 || app.mode === "functions") modes.functions = "Functions";
    const modeTabs = tabs("wb-modes", modes, app.mode, (mode) => app.setMode(mode));
    refill(this.#modes, modeTabs);
    refill(this.#legend, legend(app.look, app.mode));
    refill(this.#crumbs, this.#breadcrumb());
  }

  /** The calls that lead to the diagram, the diagram, a group that is shown alone, and the focus. */
  #breadcrumb() {
    const app = this.#app;
    const { trail, title, names } = app.diagram;
    const { root } = app.picture.view;
    const crumbs = trail.map((caller, position) => {
      const leave = () => app.leaveTo(caller);
      const isInTheMiddle = position > 0 && position < trail.length - 1;
      return isInTheMiddle ? button("…", leave, { title: caller.title }) : crumb(caller.title, leave);
    });
    crumbs.push(crumb(title, () => app.resetView()));
    if (root !== null) crumbs.push(crumb(names[root], () => app.activate(root)));
    if (app.focus) {
      const label = [app.focus.title, icon("close")];
      crumbs.push(button(label, () => app.resetView(), { class: "wb-chip", title: "Show everything" }));
    }
    return crumbs;
  }
}
