// The settings that need a kernel: the inputs' shapes and values, the passes and the executor.

/** @import { EndData } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { choice, hint, labelled, section, textField } from "./controls.js";
import { html } from "./dom.js";
import { requirementList } from "./requirements.js";

const PIPELINES = { fold: "Fold constants", optimize: "All optimizer passes" };
const EXECUTORS = { compiled: "Compiled: one node at a time", dataflow: "Dataflow: nodes side by side" };
const FEWEST_INPUTS = 4;

/** @param {KernelHost} host */
export function pipelines(host) {
  return host.choices.has_given_passes ? { given: "The passes that you gave", ...PIPELINES } : PIPELINES;
}

/**
 * A field for the shape of each input that matters, and perhaps one for its value.
 * @param {KernelHost} host
 */
export function inputFields(host, { withValues = true } = {}) {
  /** @param {EndData} input */
  const fields = ({ name, shape, value }) => {
    /** @param {string} text */
    const fixShape = (text) => host.edit({ method: "fix", name, shape: text });
    /** @param {string} text */
    const fixValue = (text) => host.edit({ method: "fix", name, value: text });
    const example = shape === "" ? "a scalar" : "such as 1, 224, 224, 3";
    return [
      html("div", { class: "wb-name", title: name }, html("bdi", {}, name)),
      labelled("shape", textField(`Shape of ${name}`, shape ?? "", fixShape, example)),
      withValues && labelled("value", textField(`Value of ${name}`, value, fixValue, "not fixed")),
    ];
  };
  const inputs = host.app.overview.inputs.first.filter((input, position) => input.likely || position < FEWEST_INPUTS);
  return inputs.length > 0 && section("Inputs", inputs.map(fields), requirementList(host.app));
}

/**
 * @param {KernelHost} host
 * @param {Record<string, string>} options
 * @param {string} chosen
 */
export function passesField(host, options, chosen) {
  const menu = choice("Passes", options, chosen, (passes) => host.edit({ method: "choose", passes }));
  return labelled("passes", menu);
}

/** @param {KernelHost} host */
function executionSettings(host) {
  const { executor, has_given_trace: hasGivenTrace } = host.choices;
  const { story, overview } = host.app;
  /** @param {string} name */
  const chooseExecutor = (name) => host.edit({ method: "choose", executor: name });
  const lacksAShape = overview.inputs.first.some((input) => input.likely && input.shape === null);
  return [
    labelled("runs on", choice("Executor", EXECUTORS, executor, chooseExecutor)),
    hasGivenTrace && hint("This is the trace that you gave. A change runs the graph anew, on the same feeds."),
    (story.problem || lacksAShape) && inputFields(host),
  ];
}

/** @param {KernelHost} host */
export function modeSettings(host) {
  switch (host.app.mode) {
    case "shapes":
    case "costs":
      return inputFields(host, { withValues: false });
    case "folding":
      return passesField(host, pipelines(host), host.choices.pipeline);
    case "execution":
      return executionSettings(host);
    default:
      return null;
  }
}
