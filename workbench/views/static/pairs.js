// The top of a comparison's page: the verdict, and the two values of the present pair with their difference.

/** @import { App } from "./app.js" */
import { breakable, hint } from "./controls.js";
import { html, refill } from "./dom.js";
import { Latest } from "./replies.js";
import { previewsBeside } from "./values.js";

const DELAY = 200; // in milliseconds. Both graphs run for each pair, so a step that is only passed asks for nothing

export class PairView {
  element = html("div", { class: "wb-pair" });
  #steps = new Latest();
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  /** The values of the pair before go at once. */
  showStep() {
    const { step, story, status, host } = this.#app;
    const isLatest = this.#steps.begin();
    if (story.problem) return refill(this.element);
    const [start, present] = [story.steps[0], story.steps[step]];
    const agree = !story.jumps.some(({ kind }) => kind === "difference");
    const verdict = html("p", { class: agree ? "wb-good" : "wb-problem" }, start.title);
    if (step === 0) return refill(this.element, verdict, hint("Click a coloured node or a row to see both values."));

    const isTheCause = step === story.opening;
    const heading = html("p", { class: isTheCause ? "wb-problem" : "wb-prose" }, host.spell(present.text));
    refill(this.element, heading);
    status.attempt(async () => {
      await new Promise((resolve) => setTimeout(resolve, DELAY));
      const details = isLatest() && (await host.pairValues?.(step));
      if (!details || !isLatest()) return;
      const names = details.notes.map(({ label, text }) => [
        html("small", {}, label),
        html("span", {}, breakable(text)),
      ]);
      const values = previewsBeside(details.values, this.#app.tilesFrom({ method: "pair", step }));
      refill(this.element, heading, html("div", { class: "wb-pairs wb-prose" }, names), values);
    });
  }
}
