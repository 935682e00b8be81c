// The form for the inputs: their named sizes, their shapes and their fixed values. Several pages show it.

/** @import { EndData, Labelled } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { arrange, html } from "./dom.js";
import { Field } from "./fields.js";
import { SizeRules } from "./requirements.js";
import { kept } from "./util.js";

const FEWEST_INPUTS = 4;

export class InputsForm {
  #element = html("section", { class: "wb-inputs" });
  #valuesHeading = html("h3", {}, "Fixed values");
  /**
   * By their labels.
   * @type {Map<string, Field>}
   */
  #fields = new Map();
  /** @type {Field[]} */
  #shown = [];
  #rules = new SizeRules();
  #host;

  /** @param {KernelHost} host */
  constructor(host) {
    this.#host = host;
  }

  get hasFocus() {
    return this.#element.contains(document.activeElement);
  }

  /** The form, brought up to date. Without `allValues`, only a scalar has a field for its value: it may decide a branch. */
  contents({ allValues = false } = {}) {
    const { app, choices } = this.#host;
    const inputs = app.overview.inputs.first.filter((input, position) => input.likely || position < FEWEST_INPUTS);
    const withValues = inputs.filter(({ shape, value }) => allValues || shape === "" || value !== "");
    const sizes = choices.sizes.map((size) => this.#sizeField(size));
    const shapes = inputs.map((input) => this.#shapeField(input));
    const values = withValues.map((input) => this.#valueField(input));
    this.#shown = [...sizes, ...shapes, ...values];
    arrange(
      this.#element,
      html("h3", {}, "Input shapes"),
      [...sizes, ...shapes].map(({ element }) => element),
      this.#rules.contents(app),
      values.length > 0 && this.#valuesHeading,
      values.map(({ element }) => element),
    );
    return inputs.length > 0 && this.#element;
  }

  /** Sends what is unsent, and resolves to the first refusal among the fields that show; to nothing if there is none. */
  async settle() {
    const refusals = await Promise.all(this.#shown.map((field) => field.settle()));
    return refusals.find(Boolean) ?? "";
  }

  /** Drops what was refused. */
  revert() {
    for (const field of this.#fields.values()) field.revert();
  }

  /** @param {Labelled} size */
  #sizeField({ label: name, text }) {
    const words = { caption: `${name} =`, label: `Size ${name}`, example: "any, in all inputs" };
    return this.#field(words, text, (text) => this.#host.submit({ method: "size", name, text }));
  }

  /** @param {EndData} input */
  #shapeField({ name, shape }) {
    const example = shape === "" ? "a scalar" : "such as 1, 224, 224, 3";
    const words = { caption: name, label: `Shape of ${name}`, example };
    return this.#field(words, shape ?? "", (shape) => this.#host.submit({ method: "fix", name, shape }));
  }

  /** @param {EndData} input */
  #valueField({ name, value }) {
    const words = { caption: name, label: `Value of ${name}`, example: "not fixed" };
    return this.#field(words, value, (value) => this.#host.submit({ method: "fix", name, value }));
  }

  /**
   * @param {ConstructorParameters<typeof Field>[0]} words
   * @param {string} text
   * @param {(text: string) => unknown} send
   */
  #field(words, text, send) {
    const field = kept(this.#fields, words.label, () => new Field(words, send));
    field.show(text);
    return field;
  }
}
