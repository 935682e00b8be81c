// The bar under the canvas: the slider, play, the jumps, and what the present step says.

/** @import { App } from "./app.js" */
/** @import { JumpData, JumpKind, Side } from "./protocol.js" */
import { button, checkbox, choice, icon, iconButton, problem, tabs } from "./controls.js";
import { costsBar } from "./costs.js";
import { html, refill, setAttributes } from "./dom.js";
import { Timeline } from "./timeline.js";
import { countUpTo, formatCount } from "./util.js";

/** @type {Record<JumpKind, string>} */
const JUMPS = {
  unknown: "Next unknown",
  evaluation: "Next evaluation",
  contradiction: "Next contradiction",
  fold: "Next fold",
  failure: "Failing node",
  NaN: "First NaN",
  dead: "Next dead",
  function: "Next function",
  difference: "First difference",
  largest: "Largest error",
};
/** @type {JumpKind[]} */
const FAULTS = ["contradiction", "failure", "NaN", "difference"];
/** @type {Record<Side, string>} */
const SIDES = { before: "Before", difference: "Difference", after: "After", result: "Result" };
const SPEEDS = { 600: "1×", 150: "4×", 30: "20×" }; // by the milliseconds that a step takes

export class Stepper {
  element = html("footer", { class: "wb-stepper", hidden: true });
  /** @type {Timeline | null} */
  timeline = null;

  // A step only rewrites these. Adding or removing an element would have the notebook match its styles again.
  #counter = new Text();
  #title = new Text();
  #status = new Text();
  #text = new Text();
  #paragraph = html("p", {}, this.#text);
  #slider = html("input", { type: "range", min: 0, "aria-label": "Step" });
  #playButton = iconButton("play", "Play", () => this.togglePlay());
  #interval = 600;
  /** @type {number | null} */
  #timer = null;
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#slider.addEventListener("input", () => app.setStep(this.#slider.valueAsNumber));
  }

  /** Builds the bar for the present story. */
  rebuild() {
    const app = this.#app;
    const { story } = app;
    this.pause();
    this.element.hidden = app.lastStep === 0 && !story.problem && app.mode !== "costs";
    this.timeline = story.timeline && new Timeline(story.timeline, (step) => app.setStep(step));
    if (story.problem) {
      refill(this.element, problem(story.problem));
      return;
    }
    if (app.mode === "costs") {
      refill(this.element, costsBar(app));
      return;
    }
    const heading = html("div", {}, html("b", {}, this.#title), html("span", { class: "wb-status" }, this.#status));
    const caption = html("div", { class: "wb-caption" }, heading, this.#paragraph);
    refill(this.element, this.#controls(), caption, this.timeline?.element);
    this.timeline?.draw();
    this.showStep();
  }

  #controls() {
    const app = this.#app;
    this.#slider.max = String(app.lastStep);
    const counterWidth = formatCount(app.lastStep).length * 2 + 1;
    return html(
      "div",
      { class: "wb-transport" },
      iconButton("first", "First step", () => app.setStep(0)),
      iconButton("back", "Back", () => app.setStep(app.step - 1)),
      this.#playButton,
      iconButton("forward", "Forward", () => app.setStep(app.step + 1)),
      iconButton("last", "Last step", () => app.setStep(app.lastStep)),
      this.#slider,
      html("span", { class: "wb-counter", style: `min-width: ${counterWidth}ch` }, this.#counter),
      choice("Speed", SPEEDS, String(this.#interval), (interval) => (this.#interval = Number(interval))),
      app.mode !== "functions" &&
        app.mode !== "compare" &&
        app.mode !== "diff" &&
        app.mode !== "sensitivity" &&
        checkbox("Follow", app.follow, (isOn) => app.setFollow(isOn)),
      this.timeline && checkbox("Heat", app.heat !== null, (isOn) => app.setHeat(isOn ? "time" : null)),
      app.story.jumps.map((jump) => this.#jumpButton(jump)),
      app.story.result && tabs("wb-segments", SIDES, app.side, (side) => app.setSide(side)),
    );
  }

  /**
   * Goes to the next of some steps, and from the last to the first.
   * @param {JumpData} jump
   */
  #jumpButton({ kind, steps }) {
    const jump = () => {
      const passed = countUpTo(steps, this.#app.step);
      this.#app.jump(steps[passed % steps.length]);
    };
    return button(JUMPS[kind], jump, { class: `wb-jump jump-${kind}` });
  }

  showStep() {
    const { step, lastStep, story, host } = this.#app;
    const { title, text, status } = story.steps[step];
    this.#slider.value = String(step);
    this.#counter.data = `${formatCount(step)} / ${formatCount(lastStep)}`;
    this.#title.data = title;
    this.#status.data = status;
    this.#text.data = host.spell(text);
    const tellsOfAFault = story.jumps.some(({ kind, steps }) => FAULTS.includes(kind) && steps.includes(step));
    this.#paragraph.classList.toggle("wb-whole", tellsOfAFault);
    this.timeline?.showStep(step);
  }

  togglePlay() {
    if (this.#timer === null) {
      this.#labelPlayButton("pause", "Pause");
      this.#advance();
    } else {
      this.pause();
    }
  }

  #advance() {
    const app = this.#app;
    app.setStep(app.step < app.lastStep ? app.step + 1 : 0);
    if (app.step < app.lastStep) this.#timer = setTimeout(() => this.#advance(), this.#interval);
    else this.pause();
  }

  pause() {
    if (this.#timer !== null) clearTimeout(this.#timer);
    this.#timer = null;
    this.#labelPlayButton("play", "Play");
  }

  /**
   * @param {"play" | "pause"} name
   * @param {string} title
   */
  #labelPlayButton(name, title) {
    setAttributes(this.#playButton, { title, "aria-label": title });
    refill(this.#playButton, icon(name));
  }
}
