// The bar under the canvas: the slider, play, the jumps, and what the present step says.

const JUMPS = {
  unknown: "Next unknown",
  evaluation: "Next evaluation",
  contradiction: "Next contradiction",
  fold: "Next fold",
  failure: "Failing node",
  NaN: "First NaN",
  dead: "Next dead",
  function: "Next function",
};
const SIDES = { before: "Before", difference: "Difference", after: "After", result: "Result" };
const PACES = { 600: "1×", 150: "4×", 30: "20×" };

class Stepper {
  constructor(app) {
    Object.assign(this, { app, timer: null, pace: "600", timeline: null });
    this.element = html("footer", { class: "wb-stepper", hidden: true });
  }

  /** Builds the bar for the present story. */
  rebuild() {
    const { app } = this;
    const { story } = app;
    this.last = story.moments.length - 1;
    this.element.hidden = !this.last && !story.problem;
    this.slider = html("input", { type: "range", min: 0, max: this.last, "aria-label": "Step" });
    this.slider.addEventListener("input", () => app.setStep(Number(this.slider.value)));
    // A step only rewrites these. Adding or removing an element would have the notebook match its styles again.
    const texts = (this.texts = { counter: new Text(), title: new Text(), status: new Text(), text: new Text() });
    const counter = html("span", { class: "wb-counter", style: `min-width: ${number(this.last).length * 2 + 1}ch` }, texts.counter);
    this.playButton = iconButton("play", "Play", () => this.togglePlay());
    const heading = html("div", {}, html("b", {}, texts.title), html("span", { class: "wb-status" }, texts.status));
    const caption = html("div", { class: "wb-caption" }, heading, html("p", {}, texts.text));
    this.timeline = story.timeline ? new Timeline(app, story.timeline) : null;
    this.pause();
    if (story.problem) return refill(this.element, html("p", { class: "wb-problem" }, story.problem));
    const transport = [
      iconButton("first", "First step", () => app.setStep(0)),
      iconButton("back", "Back", () => app.setStep(app.step - 1)),
      this.playButton,
      iconButton("forward", "Forward", () => app.setStep(app.step + 1)),
      iconButton("last", "Last step", () => app.setStep(this.last)),
      this.slider,
      counter,
      choice("Speed", PACES, this.pace, (pace) => (this.pace = pace)),
      app.mode !== "functions" && checkbox("Follow", app.follow, (on) => app.setSwitches({ follow: on })),
      this.timeline && checkbox("Heat", app.heat, (on) => app.setSwitches({ heat: on })),
      Object.entries(story.jumps).map(([name, steps]) =>
        button(JUMPS[name], () => app.jump(steps[countUpTo(steps, app.step) % steps.length]), { class: `wb-jump jump-${name}` }),
      ),
    ];
    const chooseSide = (side) => {
      app.setSwitches({ side });
      this.rebuild();
    };
    const sides = story.result && tabs("wb-segments", SIDES, app.side, chooseSide);
    refill(this.element, html("div", { class: "wb-transport" }, transport, sides), caption, this.timeline?.element);
    this.timeline?.draw();
    this.showStep();
  }

  showStep() {
    const { step, story } = this.app;
    const [, title, text, , , status] = story.moments[step];
    this.slider.value = step;
    const words = { counter: `${number(step)} / ${number(this.last)}`, title, status, text: this.app.restate(text) };
    for (const [key, node] of Object.entries(this.texts)) node.data = words[key];
    this.timeline?.showStep(step);
  }

  togglePlay() {
    if (this.timer !== null) return this.pause();
    const advance = () => {
      this.app.setStep(this.app.step < this.last ? this.app.step + 1 : 0);
      if (this.app.step < this.last) this.timer = setTimeout(advance, Number(this.pace));
      else this.pause();
    };
    this.showPlaying("pause", "Pause");
    advance();
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    this.showPlaying("play", "Play");
  }

  showPlaying(name, title) {
    if (this.playButton) refill(fill(this.playButton, { title, "aria-label": title }, []), icon(name));
  }
}
