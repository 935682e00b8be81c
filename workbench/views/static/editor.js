// Cutting a graph, and the page on which the result is checked and saved.

/** @import { CheckRequest, CutRequest, SaveRequest } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { button, codeBlock, hint, problem, section, textField } from "./controls.js";
import { html, refill } from "./dom.js";
import { inputFields, passesField, pipelines } from "./settings.js";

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
      this.#outcome.scrollIntoView({ block: "nearest" });
    });
  }
}
