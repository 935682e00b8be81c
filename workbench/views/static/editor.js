// Cutting a graph, and the page on which the result is checked and saved.

/** @import { CheckRequest, CutRequest, SaveRequest, Verdict } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { button, codeBlock, hint, section, textInput } from "./controls.js";
import { html, refill } from "./dom.js";
import { passesMenu, pipelines } from "./settings.js";
import { messageOf } from "./util.js";

/**
 * @param {KernelHost} host
 * @param {number} node
 */
export function cutActions(host, node) {
  const { diagram } = host.app.pane;
  if (!diagram.can_cut) return null;
  /** @param {CutRequest["side"]} side */
  const cut = async (side) => {
    if (await host.edit({ method: "cut", diagram: diagram.key, node, side })) host.app.panel.open("edit");
  };
  return html(
    "div",
    { class: "wb-actions" },
    html("small", {}, "Cut"),
    button("as the output", () => cut("output"), { title: "Keep only what this node needs" }),
    button("as an input", () => cut("input"), { title: "Feed this node, and drop what only it needs" }),
  );
}

/** The page on which the result is checked and saved. All but its top lasts from one edit to the next. */
export class EditPage {
  #path = textInput("File to save");
  #undo = button("Undo", () => this.#onUndo());
  #outcome = html("div", { role: "status" });
  #code = html("div");
  #codeSection = section("The same in Python", this.#code);
  #resultSection;
  #passes;
  /** Whether a check or a save is under way. */
  #isActing = false;
  #host;

  /** @param {KernelHost} host */
  constructor(host) {
    this.#host = host;
    this.#passes = passesMenu(host);
    this.#path.value = host.choices.file_name;
    this.#path.addEventListener("input", () => this.#onOtherPath());
    const save = this.#actionButton("Save", () => ({ method: "save", path: this.#path.value, insists: false }));
    const check = this.#actionButton("Check against the original", () => ({ method: "check" }));
    this.#resultSection = section(
      "Result",
      this.#passes.element,
      html("div", { class: "wb-field" }, html("small", {}, "file"), this.#path, save),
      host.choices.can_save_a_folder && hint("A name without a suffix makes a SavedModel."),
      html("div", { class: "wb-actions" }, check, this.#undo),
      this.#outcome,
    );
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

  async #onUndo() {
    await this.#host.edit({ method: "undo" });
    this.#host.inputs.revert();
  }

  contents() {
    const host = this.#host;
    this.#passes.show({ none: "No passes", ...pipelines(host) }, host.choices.passes);
    this.#undo.disabled = host.choices.edit_count === 0;
    return [this.#cutSection(), host.inputs.contents({ allValues: true }), this.#resultSection, this.#codeSection];
  }

  #cutSection() {
    const { selected, selection, diagram } = this.#host.app.pane;
    const actions = selected !== null && selected < diagram.root && cutActions(this.#host, selected);
    if (!actions) return hint("To cut the graph, select a node. Nothing is written until you save.");
    return [html("div", { class: "wb-name", title: selection }, html("bdi", {}, selection)), actions];
  }

  /**
   * A button that does nothing while a check or a save is under way.
   * @param {string} label
   * @param {() => CheckRequest | SaveRequest} request
   */
  #actionButton(label, request) {
    return button(label, async () => {
      if (this.#isActing) return;
      this.#isActing = true;
      await this.#host.app.status.attempt(() => this.#showVerdict(request()));
      this.#isActing = false;
    });
  }

  /** @param {CheckRequest | SaveRequest} request */
  async #showVerdict(request) {
    refill(this.#outcome);
    const { good, text, way_on: wayOn } = await this.#verdict(request);
    refill(this.#outcome, html("p", { class: good ? "wb-good" : "wb-problem" }, text));
    if (wayOn && request.method === "save" && request.path === this.#path.value) {
      this.#outcome.append(this.#actionButton(wayOn, () => ({ ...request, insists: true })));
    }
    this.#outcome.scrollIntoView({ block: "nearest" });
  }

  /**
   * Checks or saves the graph as the fields show it, or not at all.
   * @param {CheckRequest | SaveRequest} request
   * @returns {Promise<Verdict>}
   */
  async #verdict(request) {
    const nothing = request.method === "save" ? "Nothing was saved." : "Nothing was checked.";
    const refusal = await this.#host.inputs.settle();
    if (refusal) return { good: false, text: `${nothing} ${refusal}` };
    try {
      return await this.#host.request(request);
    } catch (error) {
      return { good: false, text: `${nothing} ${messageOf(error)}` };
    }
  }
}
