// Says that work is under way, and what went wrong.

import { iconButton } from "./controls.js";
import { html, refill } from "./dom.js";

export class Status {
  #progress = html("div", { class: "wb-progress", role: "status", hidden: true });
  #banner = html("div", { class: "wb-banner", role: "alert", hidden: true });
  #pending = 0;
  #root;
  #onError;
  overlays = [this.#progress, this.#banner];

  /**
   * @param {HTMLElement} root the element that is marked as busy
   * @param {() => void} onError
   */
  constructor(root, onError) {
    this.#root = root;
    this.#onError = onError;
  }

  /**
   * Runs an action, with a sign of progress if it is slow. If it fails, this shows the error and gives nothing.
   * @template T
   * @param {() => T | Promise<T>} action
   * @returns {Promise<T | undefined>}
   */
  async attempt(action) {
    if (this.#pending === 0) this.showProgress("Working");
    this.#setPending(this.#pending + 1);
    try {
      return await action();
    } catch (error) {
      this.#showError(error instanceof Error ? error.message : String(error));
    } finally {
      this.#setPending(this.#pending - 1);
    }
  }

  /** @param {string} text what the sign of progress says while it shows */
  showProgress(text) {
    this.#progress.textContent = text;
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
  #showError(message) {
    const close = iconButton("close", "Dismiss", () => this.dismiss());
    refill(this.#banner, html("p", {}, message), close);
    this.#banner.hidden = false;
    this.#onError();
  }
}
