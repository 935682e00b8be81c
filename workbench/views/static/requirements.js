// What the ops demand of the input sizes, to stand beside the fields for those.

/** @import { App } from "./app.js" */
/** @import { RequirementData } from "./protocol.js" */
import { button } from "./controls.js";
import { html, refill } from "./dom.js";

/**
 * It fills itself once the host has worked them out.
 * @param {App} app
 */
export function requirementList(app) {
  const list = html("div", { class: "wb-requirements" });
  /** @param {RequirementData} requirement */
  const entry = ({ statement, reason, place }) => {
    const label = [html("span", {}, statement), html("small", {}, reason)];
    return button(label, place && (() => app.goTo(place, false)), { class: "wb-link", disabled: !place });
  };
  app.status.attempt(async () => {
    const requirements = await app.replies.get({ method: "requirements" });
    refill(list, requirements.map(entry));
  });
  return list;
}
