// The controls that need a kernel: cutting, fixing inputs, choosing passes, checking, saving and exporting.

/** @import { CheckRequest, CutRequest, EndData, SaveRequest } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { button, choice, codeBlock, hint, labelled, problem, section, textField } from "./controls.js";
import { html, refill } from "./dom.js";
import { requirementList } from "./requirements.js";
import { fromBase64 } from "./util.js";

const PIPELINES = { fold: "Fold constants", optimize: "All optimizer passes" };
const EXECUTORS = { compiled: "Compiled: one thread", dataflow: "Dataflow: a thread pool" };
const FORMATS = { "": "Export", svg: "SVG", png: "PNG", dot: "DOT" };
const FEWEST_INPUTS = 4;

/** @param {KernelHost} host */
function pipelines(host) {
  return host.choices.has_given_passes ? { given: "The passes that you gave", ...PIPELINES } : PIPELINES;
}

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
  return inputs.length > 0 && section("Inputs", inputs.map(fields), requirementList(host.app));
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

/**
 * @param {KernelHost} host
 * @param {number} node
 */
export function cutActions(host, node) {
  const { diagram } = host.app.pane;
  if (!diagram.can_cut) return null;
  /** @param {CutRequest["side"]} side */
  const cut = async (side) => {
    await host.edit({ method: "cut", diagram: diagram.key, node, side });
    host.app.panel.open("edit");
  };
  return html(
    "div",
    { class: "wb-actions" },
    html("small", {}, "Cut"),
    button("as the output", () => cut("output"), { title: "Keep only what this node needs" }),
    button("as an input", () => cut("input"), { title: "Feed this node, and drop what only it needs" }),
  );
}

/** The page on which the result is checked and saved. The path and the verdict outlast its being built anew. */
export class EditPage {
  #outcome = html("div", { role: "status" });
  #code = html("div");
  #path;
  #host;

  /** @param {KernelHost} host */
  constructor(host) {
    this.#host = host;
    this.#path = textField("File to save", host.choices.file_name, () => {});
    this.#path.addEventListener("input", () => this.#onOtherPath());
    this.onEdit();
  }

  /** What was said of the graph before no longer holds. */
  onEdit() {
    refill(this.#outcome);
    refill(this.#code, codeBlock(this.#host.choices.code));
  }

  #onOtherPath() {
    const path = this.#path.value;
    refill(this.#outcome);
    this.#host.app.status.attempt(async () => {
      const code = await this.#host.request({ method: "code", path });
      if (path === this.#path.value) refill(this.#code, codeBlock(code));
    });
  }

  contents() {
    const host = this.#host;
    const { passes, edit_count: editCount, can_save_a_folder: canSaveAFolder } = host.choices;
    const save = button("Save", () => this.#showVerdict({ method: "save", path: this.#path.value, insists: false }));
    const check = button("Check against the original", () => this.#showVerdict({ method: "check" }));
    const undo = button("Undo", () => host.edit({ method: "undo" }), { disabled: editCount === 0 });
    return [
      this.#cutSection(),
      inputFields(host),
      section(
        "Result",
        passesField(host, { none: "No passes", ...pipelines(host) }, passes),
        html("div", { class: "wb-field" }, html("small", {}, "file"), this.#path, save),
        canSaveAFolder && hint("A name without a suffix makes a SavedModel."),
        html("div", { class: "wb-actions" }, check, undo),
        this.#outcome,
      ),
      section("The same in Python", this.#code),
    ];
  }

  #cutSection() {
    const { selected, selection, diagram } = this.#host.app.pane;
    const actions = selected !== null && selected < diagram.root && cutActions(this.#host, selected);
    if (!actions) return hint("To cut the graph, select a node. Nothing is written until you save.");
    return [html("div", { class: "wb-name", title: selection }, html("bdi", {}, selection)), actions];
  }

  /**
   * Checks or saves the graph as the edits under way will leave it, and shows how that went.
   * @param {CheckRequest | SaveRequest} request
   */
  #showVerdict(request) {
    return this.#host.app.status.attempt(async () => {
      refill(this.#outcome);
      const failure = await this.#host.failureOfLastEdit();
      if (failure) {
        refill(this.#outcome, problem(`Nothing was done, since the last edit failed. ${failure}`));
        return;
      }
      const { good, text, way_on: wayOn } = await this.#host.request(request);
      refill(this.#outcome, html("p", { class: good ? "wb-good" : "wb-problem" }, text));
      if (wayOn && request.method === "save" && request.path === this.#path.value) {
        this.#outcome.append(button(wayOn, () => this.#showVerdict({ ...request, insists: true })));
      }
    });
  }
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
