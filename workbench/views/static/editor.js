// The controls that need a kernel: cutting, fixing inputs, choosing passes and feeds, checking, saving and exporting.

/** @import { CheckRequest, CutRequest, EndData, SaveRequest } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { button, choice, codeBlock, hint, labelled, section, textField } from "./controls.js";
import { MODEL } from "./diagram.js";
import { html, refill } from "./dom.js";
import { fromBase64 } from "./util.js";

const PIPELINES = { fold: "Fold constants", optimize: "All optimizer passes" };
const PASSES = { none: "No passes", ...PIPELINES };
const EXECUTORS = { compiled: "Compiled: one thread", dataflow: "Dataflow: a thread pool" };
const FORMATS = { "": "Export", svg: "SVG", png: "PNG", dot: "DOT" };
const FEWEST_INPUTS = 4;

/**
 * A field for the shape of each input that matters, and perhaps one for its value.
 * @param {KernelHost} host
 */
function inputFields(host, { withValues = true } = {}) {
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
  return inputs.length > 0 && section("Inputs", inputs.map(fields));
}

/**
 * @param {KernelHost} host
 * @param {Record<string, string>} options
 * @param {string} chosen
 */
function passesField(host, options, chosen) {
  const menu = choice("Passes", options, chosen, (passes) => host.edit({ method: "choose", passes }));
  return labelled("passes", menu);
}

/** @param {KernelHost} host */
function executionSettings(host) {
  const { executor, feeds, has_given_trace: hasGivenTrace } = host.choices;
  const { story, overview } = host.app;
  /** @param {string} path */
  const chooseFeeds = (path) => host.edit({ method: "choose", feeds: path });
  /** @param {string} name */
  const chooseExecutor = (name) => host.edit({ method: "choose", executor: name });

  let origin = "The feeds are generated from the input shapes.";
  if (hasGivenTrace) origin = "This is the trace that you gave. A change here runs the graph anew.";
  else if (feeds.length > 0) origin = `Given: ${feeds.join(", ")}. Other inputs are generated.`;
  const lacksAShape = overview.inputs.first.some((input) => input.likely && input.shape === null);
  return [
    labelled("feeds", textField("Feeds from a file", "", chooseFeeds, "path of an .npz or .npy file")),
    labelled("runs on", choice("Executor", EXECUTORS, executor, chooseExecutor)),
    hint(origin),
    feeds.length > 0 && button("Generate all feeds", () => chooseFeeds("")),
    (story.problem || lacksAShape) && inputFields(host),
  ];
}

/** @param {KernelHost} host */
export function modeSettings(host) {
  switch (host.app.mode) {
    case "shapes":
      return inputFields(host, { withValues: false });
    case "folding":
      return passesField(host, PIPELINES, host.choices.pipeline);
    case "execution":
      return executionSettings(host);
    default:
      return null;
  }
}

/**
 * @param {KernelHost} host
 * @param {number} node
 */
export function cutActions(host, node) {
  const { diagram, panel } = host.app;
  if (diagram.key !== MODEL) return null;
  /** @param {CutRequest["side"]} side */
  const cut = async (side) => {
    await host.edit({ method: "cut", node: diagram.names[node], side });
    panel.open("edit");
  };
  return html(
    "div",
    { class: "wb-actions" },
    html("small", {}, "Cut"),
    button("as the output", () => cut("output"), { title: "Keep only what this node needs" }),
    button("as an input", () => cut("input"), { title: "Feed this node, and drop what only it needs" }),
  );
}

/**
 * Checks or saves the graph, and shows how that went.
 * @param {KernelHost} host
 * @param {CheckRequest | SaveRequest} request
 * @param {HTMLElement} outcome
 */
function showVerdict(host, request, outcome) {
  return host.app.status.attempt(async () => {
    refill(outcome);
    const { good, text, exists } = await host.request(request);
    refill(outcome, html("p", { class: good ? "wb-good" : "wb-problem" }, text));
    if (exists && request.method === "save") {
      outcome.append(button("Replace it", () => showVerdict(host, { ...request, overwrite: true }, outcome)));
    }
  });
}

/** @param {KernelHost} host */
export function editPage(host) {
  const { passes, code, edit_count: editCount, file_name: fileName } = host.choices;
  const outcome = html("div", { role: "status" });
  const path = textField("File to save", fileName, () => {});
  const save = button("Save", () => showVerdict(host, { method: "save", path: path.value, overwrite: false }, outcome));
  const check = button("Check against the original", () => showVerdict(host, { method: "check" }, outcome));
  const undo = button("Undo", () => host.edit({ method: "undo" }), { disabled: editCount === 0 });
  return [
    hint("To cut the graph, select a node. Nothing is written until you save."),
    inputFields(host),
    section(
      "Result",
      passesField(host, PASSES, passes),
      html("div", { class: "wb-field" }, html("small", {}, "file"), path, save),
      html("div", { class: "wb-actions" }, check, undo),
      outcome,
    ),
    section("The same in Python", codeBlock(code)),
  ];
}

/** @param {KernelHost} host */
export function exportMenu(host) {
  const menu = choice("Export", FORMATS, "", (format) => {
    menu.value = "";
    host.app.status.attempt(() => download(host, format));
  });
  return menu;
}

/**
 * @param {KernelHost} host
 * @param {string} format
 */
async function download(host, format) {
  host.flush(); // the kernel draws what it last heard is shown
  const theme = host.app.element.dataset.theme ?? "light";
  const file = await host.request({ method: "export", format, theme });
  const address = URL.createObjectURL(new Blob([fromBase64(file.base64)]));
  html("a", { href: address, download: `graph.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 10_000);
}
