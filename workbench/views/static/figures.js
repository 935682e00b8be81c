// The SVG of one box or frame. Each is drawn once; a step then changes only its classes and labels.

/** @import { BoxData, FrameData, HeatData, Look, MarkData, RowData, State, Wording } from "./protocol.js" */
import { setAttributes, setClasses, svg } from "./dom.js";
import { Pill } from "./pill.js";
import { countUpTo, formatCount } from "./util.js";

/** An open group. Its ground lies under the edges, and its title over them. */
export class FrameFigure {
  data;
  ground;
  title;

  /**
   * @param {FrameData} frame
   * @param {string} name
   */
  constructor(frame, name) {
    const { item, x, y, width, height } = frame;
    const titleWidth = Math.min(frame.title.length * 7.5 + 24, width - 8);
    this.data = frame;
    this.ground = svg("rect", { class: "wb-frame", "data-item": item, x, y, width, height, rx: 8 });
    this.title = svg(
      "g",
      { class: "wb-frame-title", "data-item": item, "data-toggle": true, "data-name": name },
      svg("title", {}, `Close ${name}`),
      svg("rect", { class: "wb-hit", x: x + 4, y: y + 2, width: titleWidth, height: 19 }),
      svg("path", { class: "wb-sign", d: `M${x + 9} ${y + 12}h8` }),
      svg("text", { x: x + 22, y: y + 16 }, frame.title),
    );
  }

  /**
   * @param {string[]} flags
   * @param {boolean} isEmpty whether all that it holds is absent at this step
   */
  restyle(flags, isEmpty) {
    const state = isEmpty ? "is-absent" : "";
    setClasses(this.ground, ["wb-frame", state, ...flags]);
    setClasses(this.title, ["wb-frame-title", state]);
  }
}

/** A node, or a closed group. */
export class BoxFigure {
  data;
  element;
  /** Less than it was laid out with, while some of its rows are absent. */
  height;
  #rows;
  #rowHeight;
  /** The positions of the absent rows, as text. */
  #gaps = "";
  #heatShare = 0;
  #title;
  #note;

  /**
   * @param {BoxData} box
   * @param {string} name
   * @param {Look} look
   * @param {(text: Wording) => string} spell
   */
  constructor(box, name, look, spell) {
    const { item, kind, width, height } = box;
    const isGroup = kind === "group";
    this.data = box;
    this.height = height;
    this.#rowHeight = look.row;
    this.#rows = box.rows.map((row, position) => this.#drawRow(row, spell(row.text), position, look));
    this.#title = new Text(box.title);
    this.#note = new Pill("wb-note", width + 6, -2);

    const header = `M0 ${look.header}V5q0-5 5-5H${width - 5}q5 0 5 5V${look.header}z`;
    const face = svg(
      "g",
      { class: "wb-face" },
      isGroup && svg("rect", { class: "wb-stack", x: 3, y: 3, width, height, rx: 5 }),
      svg("rect", { class: "wb-card", width, height, rx: 5 }),
      svg("rect", { class: "wb-heat", width, height, rx: 5 }),
      kind in look.kinds && svg("path", { class: "wb-header", d: header }),
      this.#drawStripes(),
      svg("text", { class: "wb-title", x: look.padding, y: 14.5 }, this.#title),
      this.#rows,
      isGroup && this.#drawOpener(),
    );
    const ringRoom = isGroup ? 10 : 8;
    this.element = svg(
      "g",
      { "data-item": item, "data-name": name, transform: `translate(${box.x} ${box.y})` },
      svg("title", {}, name),
      svg("rect", { class: "wb-ring", x: -4, y: -4, width: width + ringRoom, height: height + ringRoom, rx: 8 }),
      svg("rect", { class: "wb-backing", width, height, rx: 5 }),
      face,
      svg("rect", { class: "wb-outline", width, height, rx: 5 }),
      this.#note.element,
    );
  }

  #drawStripes() {
    const height = (this.data.height - 8) / this.data.stripes.length;
    return this.data.stripes.map((kind, position) =>
      svg("rect", { class: `wb-stripe kind-${kind}`, x: 1, y: 4 + position * height, width: 3, height }),
    );
  }

  #drawOpener() {
    const { width } = this.data;
    return svg(
      "g",
      { "data-toggle": true },
      svg("title", {}, "Open"),
      svg("rect", { class: "wb-hit", x: width - 24, y: 0, width: 24, height: 22 }),
      svg("path", { class: "wb-sign", d: `M${width - 16} 11h8m-4-4v8` }),
    );
  }

  /**
   * @param {RowData} row
   * @param {string} text
   * @param {number} position
   * @param {Look} look
   */
  #drawRow(row, text, position, look) {
    const { kind, key, weight, callee } = row;
    const { width } = this.data;
    const y = look.header + look.row * position + 13;
    const isClickable = weight !== null || callee !== null;
    // The box was sized for a formula that may have been cut short, and that comes whole once numbers are put in.
    if (text.length > look.longest_shape) text = `${text.slice(0, look.longest_shape - 1)}…`;
    return svg(
      "g",
      { class: `wb-row row-${kind}`, "data-weight": weight, "data-function": callee },
      isClickable && svg("rect", { class: "wb-hit", x: 2, y: y - 11, width: width - 4, height: look.row, rx: 2 }),
      svg("text", { x: look.padding, y }, key || text),
      key && svg("text", { x: width - look.padding, y, "text-anchor": "end" }, text),
    );
  }

  /**
   * @param {MarkData} mark
   * @param {string[]} flags
   * @param {HeatData} [heat]
   */
  restyle(mark, flags, heat) {
    const { kind, title, hidden_edges: hiddenEdges } = this.data;
    const tone = heat ? `tone-${heat.tone}` : "";
    setClasses(this.element, ["wb-box", `kind-${mark.kind || kind}`, `is-${mark.state}`, tone, ...flags]);
    const shownTitle = mark.title || title;
    if (this.#title.data !== shownTitle) this.#title.data = shownTitle;
    const share = heat?.share ?? 0;
    if (share !== this.#heatShare) {
      this.#heatShare = share;
      this.element.style.setProperty("--heat", String(share));
    }
    const hidden = hiddenEdges > 1 ? `+${formatCount(hiddenEdges)} edges` : "";
    this.#note.show(heat?.label || mark.note || hidden);
  }

  /**
   * @param {(row: RowData, weight: number) => State} stateOf
   * @param {Set<number | null>} lit
   */
  restyleWeights(stateOf, lit) {
    const gaps = [];
    for (const [position, row] of this.data.rows.entries()) {
      if (row.weight === null) continue;
      const state = stateOf(row, row.weight);
      setClasses(this.#rows[position], ["wb-row", "row-weight", `is-${state}`, lit.has(row.weight) ? "lit" : ""]);
      if (state === "absent") gaps.push(position);
    }
    if (String(gaps) !== this.#gaps) this.#close(gaps);
  }

  /**
   * Moves the rows up into the room of absent ones, and the lower border with them.
   * @param {number[]} gaps
   */
  #close(gaps) {
    this.#gaps = String(gaps);
    for (const [position, row] of this.#rows.entries()) {
      setAttributes(row, { transform: `translate(0 ${-countUpTo(gaps, position) * this.#rowHeight})` });
    }
    const height = this.data.height - gaps.length * this.#rowHeight;
    for (const part of this.element.querySelectorAll(".wb-ring, .wb-backing, .wb-card, .wb-heat, .wb-outline")) {
      setAttributes(part, { height: Number(part.getAttribute("height")) + height - this.height });
    }
    this.height = height;
  }
}
