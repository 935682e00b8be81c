// The settings of each mode that need a kernel: the inputs, the passes and the executor.

/** @import { KernelHost } from "./widget.js" */
import { hint } from "./controls.js";
import { Menu } from "./fields.js";

const PIPELINES = { fold: "Fold constants", optimize: "All optimizer passes" };
const EXECUTORS = { compiled: "Compiled: one node at a time", dataflow: "Dataflow: nodes side by side" };

/** @param {KernelHost} host */
export function pipelines(host) {
  return host.choices.has_given_passes ? { given: "The passes that you gave", ...PIPELINES } : PIPELINES;
}

/** @param {KernelHost} host */
export function passesMenu(host) {
  return new Menu({ caption: "passes", label: "Passes" }, (passes) => host.edit({ method: "choose", passes }));
}

export class ModeSettings {
  #passes;
  #executor;
  #host;

  /** @param {KernelHost} host */
  constructor(host) {
    this.#host = host;
    this.#passes = passesMenu(host);
    const words = { caption: "runs on", label: "Executor" };
    this.#executor = new Menu(words, (executor) => host.edit({ method: "choose", executor }));
  }

  contents() {
    switch (this.#host.app.mode) {
      case "shapes":
      case "costs":
        return this.#host.inputs.contents();
      case "folding":
        return this.#forFolding();
      case "execution":
        return this.#forExecution();
      default:
        return null;
    }
  }

  #forFolding() {
    const { choices, app, inputs } = this.#host;
    this.#passes.show(pipelines(this.#host), choices.pipeline);
    return [
      this.#passes.element,
      choices.passes === "none" && hint("A preview. To save what the passes make, choose them on the Edit page."),
      (app.story.problem || inputs.hasFocus) && inputs.contents(),
    ];
  }

  #forExecution() {
    const { choices, app, inputs } = this.#host;
    const { story, overview } = app;
    const lacksAShape = overview.inputs.first.some((input) => input.likely && input.shape === null);
    const hasFailed = story.problem !== "" || story.jumps.some(({ kind }) => kind === "failure");
    this.#executor.show(EXECUTORS, choices.executor);
    return [
      this.#executor.element,
      choices.has_given_trace &&
        hint("This is the trace that you gave. A change runs the graph anew, on the same feeds."),
      (hasFailed || lacksAShape || inputs.hasFocus) && inputs.contents({ allValues: true }),
    ];
  }
}
