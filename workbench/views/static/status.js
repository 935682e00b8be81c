// Says that work is under way, and what went wrong.

import { button, iconButton } from "./controls.js";
import { html, refill } from "./dom.js";
import { messageOf } from "./util.js";

export class Status {
  #progressText = new Text();
  #progress = html("div", { class: "wb-progress", role: "status", hidden: true }, this.#progressText);
  #banner = html("div", { class: "wb-banner", role: "alert", hidden: true });
  #pending = 0;
  #root;
  #onError;
  overlays = [this.#progress, this.#banner];

  /**
   * @param {HTMLElement} root the element that is marked as busy
   * @param {() => void} onError
   * @param {(() => void) | null} cancel stops all work, where that can be done
   */
  constructor(root, onError, cancel) {
    this.#root = root;
    this.#onError = onError;
    if (cancel) this.#progress.append(button("Cancel", cancel, { class: "wb-small" }));
    // An error is about what the user did last, so it goes with the next thing that they do.
    for (const kind of ["click", "change", "keydown"]) {
      root.addEventListener(kind, (event) => this.#onAction(event), { capture: true });
    }
  }

  /** @param {Event} event */
  #onAction(event) {
    const isTyping =
      event instanceof KeyboardEvent && event.key !== "Enter" && event.target instanceof HTMLInputElement;
    const isCopying = event instanceof KeyboardEvent && (event.ctrlKey || event.metaKey);
    const isInBanner = event.target instanceof Node && this.#banner.contains(event.target);
    const entersAField = event.type === "click" && event.target instanceof HTMLInputElement;
    if (!isTyping && !isCopying && !isInBanner && !entersAField) this.dismiss();
  }

  /**
   * Runs an action, with a sign of progress if it is slow. If it fails, this shows the error and gives nothing.
   * @template T
   * @param {() => T | Promise<T>} action
   * @returns {Promise<T | undefined>}
   */
  async attempt(action) {
    try {
      return await this.during(action);
    } catch (error) {
      this.showError(messageOf(error));
    }
  }

  /**
   * The same for a caller that shows the error itself.
   * @template T
   * @param {() => T | Promise<T>} action
   */
  async during(action) {
    if (this.#pending === 0) this.showProgress("Working");
    this.#setPending(this.#pending + 1);
    try {
      return await action();
    } finally {
      this.#setPending(this.#pending - 1);
    }
  }

  /** @param {string} text what the sign of progress says while it shows */
  showProgress(text) {
    this.#progressText.data = text;
  }

  dismiss() {
    this.#banner.hidden = true;
  }

  /** @param {number} count */
  #setPending(count) {
    this.#pending = count;
    this.#progress.hidden = count === 0;
    this.#root.ariaBusy = String(count > 0);
  }

  /** @param {string} message */
  showError(message) {
    const close = iconButton("close", "Dismiss", () => this.dismiss());
    refill(this.#banner, html("p", {}, message), close);
    this.#banner.hidden = false;
    this.#onError();
  }
}
