// The Costs mode's own parts: the choice of what the heat shows, and the totals.

/** @import { App } from "./app.js" */
/** @import { Measure } from "./protocol.js" */
import { breakable, tabs } from "./controls.js";
import { html } from "./dom.js";

/** @type {Partial<Record<Measure, string>>} */
const MEASURES = { multiply_adds: "Multiply-adds", parameters: "Parameters", memory: "Memory" };
/** @type {Partial<Record<Measure, string>>} */
const MEANINGS = {
  multiply_adds: "Of products and convolutions, in one run.",
  parameters: "Each counts once, at the first node that computes with it.",
  memory: "The bytes of all that a box computes.",
};

/**
 * What stands in the stepper's place.
 * @param {App} app
 */
export function costsBar(app) {
  const measure = app.heat ?? "multiply_adds";
  /** @param {Measure} chosen */
  const choose = (chosen) => {
    app.setHeat(chosen);
    app.stepper.rebuild();
    if (app.panel.page === "steps") app.panel.open();
  };
  const scale = measure === "parameters" ? "" : app.host.spell(app.story.steps[0].text);
  const note = html("p", {}, `${MEANINGS[measure]} ${scale}`);
  return html("div", { class: "wb-measures" }, tabs("wb-segments", MEASURES, measure, choose), note);
}

/** @param {App} app */
export function costTotals({ story }) {
  const cells = story.totals.map(({ label, text }) => [html("small", {}, label), html("span", {}, breakable(text))]);
  return cells.length > 0 && html("div", { class: "wb-pairs wb-totals" }, cells);
}
