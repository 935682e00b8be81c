// Fields that last while their page is built again, so that no reply takes away what the user is typing.

import { labelled, textInput } from "./controls.js";
import { html, refill } from "./dom.js";
import { messageOf } from "./util.js";

/**
 * A text field that is sent on Enter, or when it is left. Escape takes back what was typed.
 *
 * The host's own text goes in only while the field has no focus, and nothing that is unsent, under way or refused.
 */
export class Field {
  element;
  #input;
  #refusal = html("p", { class: "wb-problem", role: "alert", hidden: true });
  #send;
  /** What the host has. */
  #known = "";
  /** The text that was last sent or put in. Any other is the user's, and unsent. */
  #sent = "";
  #underWay = 0;
  #outcome = Promise.resolve();

  /**
   * @param {{ caption: string, label: string, example?: string }} words
   * @param {(text: string) => unknown} send It throws or rejects to refuse the text.
   */
  constructor({ caption, label, example }, send) {
    this.#send = send;
    this.#input = textInput(label, example);
    this.element = html("div", {}, labelled(caption, this.#input), this.#refusal);
    this.#input.addEventListener("keydown", (event) => this.#onKey(event));
    this.#input.addEventListener("blur", () => this.#onBlur());
  }

  /** @param {string} text what the host has now */
  show(text) {
    this.#known = text;
    this.#catchUp();
  }

  /**
   * Sends this text as if the user had typed it.
   * @param {string} text
   */
  enter(text) {
    this.#input.value = text;
    this.#submit();
  }

  /** Sends what is unsent, and resolves to why the text that shows was refused; to nothing if it was taken. */
  async settle() {
    if (this.#input.value !== this.#sent) this.#submit();
    await this.#outcome;
    return this.#refusal.textContent ?? "";
  }

  /** Goes back to what the host has. */
  revert() {
    this.#refuse("");
    this.#sent = this.#known;
    this.#input.value = this.#known;
  }

  get #hasFocus() {
    return document.activeElement === this.#input;
  }

  #catchUp() {
    const isTheUsers = this.#input.value !== this.#sent || this.#underWay > 0 || !this.#refusal.hidden;
    if (!isTheUsers && !this.#hasFocus) this.revert();
  }

  /** @param {KeyboardEvent} event */
  #onKey({ key, isComposing }) {
    if (isComposing) return;
    if (key === "Escape") this.revert();
    if (key === "Enter" && (this.#input.value !== this.#sent || !this.#refusal.hidden)) this.#submit();
  }

  #onBlur() {
    if (this.#hasFocus) return; // only the window has lost it
    if (this.#input.value === this.#sent) this.#catchUp();
    else this.#submit();
  }

  #submit() {
    this.#sent = this.#input.value;
    this.#outcome = this.#deliver(this.#sent);
  }

  /** @param {string} text */
  async #deliver(text) {
    const before = this.#known;
    this.#known = text; // until the host says what it has made of it
    this.#underWay += 1;
    try {
      await this.#send(text);
      if (text === this.#sent) this.#refuse("");
    } catch (error) {
      if (this.#known === text) this.#known = before;
      if (text === this.#sent) this.#refuse(messageOf(error));
    }
    this.#underWay -= 1;
    this.#catchUp();
  }

  /** @param {string} reason empty to take a refusal back */
  #refuse(reason) {
    refill(this.#refusal, reason);
    this.#refusal.hidden = reason === "";
    this.#input.ariaInvalid = String(reason !== "");
  }
}

/** A drop-down list. It goes back to the host's choice if the user's fails. */
export class Menu {
  element;
  #select;
  #options = "";
  #known = "";
  #underWay = 0;

  /**
   * @param {{ caption: string, label: string }} words
   * @param {(value: string) => Promise<unknown>} choose It never rejects.
   */
  constructor({ caption, label }, choose) {
    this.#select = html("select", { "aria-label": label, title: label });
    this.element = labelled(caption, this.#select);
    this.#select.addEventListener("change", async () => {
      this.#underWay += 1;
      await choose(this.#select.value);
      this.#underWay -= 1;
      this.#catchUp();
    });
  }

  /**
   * @param {Record<string, string>} options the text of each, by its value
   * @param {string} chosen
   */
  show(options, chosen) {
    if (JSON.stringify(options) !== this.#options) {
      this.#options = JSON.stringify(options);
      refill(
        this.#select,
        Object.entries(options).map(([value, text]) => html("option", { value }, text)),
      );
    }
    this.#known = chosen;
    this.#catchUp();
  }

  #catchUp() {
    if (this.#underWay === 0 && this.#select.value !== this.#known) this.#select.value = this.#known;
  }
}
