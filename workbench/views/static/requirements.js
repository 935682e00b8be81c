// What the ops demand of the input sizes, and the sizes that fit where the present ones do not.

/** @import { App } from "./app.js" */
/** @import { MisfitData, RequirementData } from "./protocol.js" */
import { button, problem } from "./controls.js";
import { html, refill } from "./dom.js";

/** It keeps what it says until the host has worked out what holds now, so that nothing below it jumps. */
export class SizeRules {
  #element = html("div");

  /** @param {App} app */
  contents(app, { onlyIfBroken = false } = {}) {
    app.status.attempt(async () => {
      const { requirements, misfit } = await app.replies.get({ method: "requirements" });
      const entries = misfit || !onlyIfBroken ? requirements.map((requirement) => entry(app, requirement)) : [];
      const list = html("div", { class: "wb-requirements" }, entries);
      refill(this.#element, misfit && problem(misfit.text), list, misfit && offerButton(app, misfit));
    });
    return this.#element;
  }
}

/**
 * @param {App} app
 * @param {RequirementData} requirement
 */
function entry(app, { statement, reason, place }) {
  const label = [html("span", {}, statement), html("small", {}, reason)];
  return button(label, place && (() => app.goTo(place, false)), { class: "wb-link", disabled: !place });
}

/**
 * @param {App} app
 * @param {MisfitData} misfit
 */
function offerButton({ host }, { offer }) {
  if (offer === "") return null;
  if (!host.fit) return html("p", { class: "wb-prose" }, `The nearest that fits is ${offer}.`);
  return button(`Use ${offer}`, () => host.fit?.(), { class: "wb-offer", title: "The nearest that fits" });
}
