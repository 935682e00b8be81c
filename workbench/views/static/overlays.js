// What floats over a pane's canvas: the breadcrumb, the zoom buttons, the legend and the minimap.

/** @import { Pane } from "./pane.js" */
import { button, icon, iconButton } from "./controls.js";
import { html, refill } from "./dom.js";
import { legend } from "./legend.js";

/** @type {(title: string, onclick: () => unknown) => HTMLElement} */
const crumb = (title, onclick) => button(html("bdi", {}, title), onclick, { title });

export class Overlays {
  elements;
  #crumbs = html("nav", { class: "wb-crumbs", "aria-label": "Breadcrumb" });
  #legend = html("div", { class: "wb-legend", hidden: true });
  #pane;

  /** @param {Pane} pane */
  constructor(pane) {
    this.#pane = pane;
    const { camera } = pane.canvas;
    const controls = html(
      "div",
      { class: "wb-controls" },
      iconButton("plus", "Zoom in", () => camera.zoomIn()),
      iconButton("minus", "Zoom out", () => camera.zoomOut()),
      iconButton("fit", "Fit", () => camera.fit()),
      !pane.isSecond && button("Legend", () => this.#legend.toggleAttribute("hidden")),
    );
    this.elements = [this.#crumbs, controls, this.#legend, camera.minimap.element];
  }

  /** After a change of mode or picture. */
  update() {
    const { app, isSecond } = this.#pane;
    const side = ["compare", "diff"].includes(app.mode) && html("b", {}, isSecond ? "Second" : "First");
    refill(this.#legend, legend(app.look, app.mode));
    refill(this.#crumbs, side, this.#breadcrumb());
  }

  /** The calls that lead to the diagram, the diagram, a group that is shown alone, and the focus. */
  #breadcrumb() {
    const pane = this.#pane;
    const { trail, title, names } = pane.diagram;
    const { root } = pane.picture.view;
    const crumbs = trail.map((caller, position) => {
      const leave = () => pane.leaveTo(caller);
      const isInTheMiddle = position > 0 && position < trail.length - 1;
      const lacksRoom = pane.app.panes.length > 1;
      return isInTheMiddle || lacksRoom ? button("…", leave, { title: caller.title }) : crumb(caller.title, leave);
    });
    crumbs.push(crumb(title, () => pane.resetView()));
    if (root !== null) crumbs.push(crumb(names[root], () => pane.activate(root)));
    if (pane.focus) {
      const label = [pane.focus.title, icon("close")];
      crumbs.push(button(label, () => pane.resetView(), { class: "wb-chip", title: "Show everything" }));
    }
    return crumbs;
  }
}
