// The labels on boxes and edges.

import { setAttributes, svg } from "./dom.js";

const PILL_LINE = 11;

/** A short label on a rounded ground, which is hidden while it has no text. A second line makes it grow upwards. */
export class Pill {
  element;
  #text = "";
  #right;
  #middle;
  #ground = svg("rect", { rx: 7 });
  #lines = [new Text(), new Text()];
  #labels = this.#lines.map((line) => svg("text", { "text-anchor": "middle" }, line));

  /**
   * @param {string} className
   * @param {number} right where it ends
   * @param {number} middle of its last line
   */
  constructor(className, right, middle) {
    this.#right = right;
    this.#middle = middle;
    this.element = svg("g", { class: className, display: "none" }, this.#ground, this.#labels);
  }

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    const lines = text.split("\n");
    const width = Math.max(...lines.map((line) => line.length)) * 5.3 + 12;
    const above = (lines.length - 1) * PILL_LINE;
    const y = this.#middle - above;
    setAttributes(this.#ground, { x: this.#right - width, y: y - 7, width, height: 14 + above });
    for (const [position, label] of this.#labels.entries()) {
      this.#lines[position].data = lines[position] ?? "";
      setAttributes(label, { x: this.#right - width / 2, y: y + 3.5 + position * PILL_LINE });
    }
    setAttributes(this.element, { display: text ? "inline" : "none" });
  }
}
