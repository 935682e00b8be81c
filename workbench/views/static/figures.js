// The SVG of one box, frame or edge. Each is drawn once; a step then changes only its classes and labels.

/** @import { Area, BoxData, EdgeData, FrameData, HeatData, Look, MarkData } from "./protocol.js" */
/** @import { PointData, Route, RowData, State, Wording } from "./protocol.js" */
import { setAttributes, svg } from "./dom.js";
import { clamp, formatCount } from "./util.js";

/**
 * Setting the same classes again would still have the browser match its styles.
 * @param {Element} element
 * @param {string[]} names
 */
function setClasses(element, names) {
  const text = names.join(" ");
  if (element.getAttribute("class") !== text) element.setAttribute("class", text);
}

/** @type {(points: PointData[]) => string} */
const coordinates = (points) => points.map(({ x, y }) => `${x},${y}`).join(" ");

/**
 * @param {Route} route
 * @returns {SVGElement[]} the curve, and a head that is 6 wide
 */
function arrow({ curve, tip }) {
  const [start, ...rest] = curve;
  const base = curve[curve.length - 1];
  const length = Math.hypot(tip.x - base.x, tip.y - base.y) || 1;
  const dx = ((tip.y - base.y) / length) * 3;
  const dy = ((tip.x - base.x) / length) * 3;
  const head = [tip, { x: base.x + dx, y: base.y - dy }, { x: base.x - dx, y: base.y + dy }];
  return [
    svg("path", { d: `M${coordinates([start])}C${coordinates(rest)}` }),
    svg("polygon", { points: coordinates(head) }),
  ];
}

/** A short label on a rounded ground, which is hidden while it has no text. */
class Pill {
  element;
  #text = new Text();
  #right;
  #ground;
  #label;

  /**
   * @param {string} className
   * @param {number} right where it ends
   * @param {number} y its middle
   */
  constructor(className, right, y) {
    this.#right = right;
    this.#ground = svg("rect", { y: y - 7, height: 14, rx: 7 });
    this.#label = svg("text", { y: y + 3.5, "text-anchor": "middle" }, this.#text);
    this.element = svg("g", { class: className, display: "none" }, this.#ground, this.#label);
  }

  /** @param {string} text */
  show(text) {
    if (text === this.#text.data) return;
    const width = text.length * 5.3 + 12;
    this.#text.data = text;
    setAttributes(this.#ground, { x: this.#right - width, width });
    setAttributes(this.#label, { x: this.#right - width / 2 });
    setAttributes(this.element, { display: text ? "inline" : "none" });
  }
}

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

  /** @param {string[]} flags */
  restyle(flags) {
    setClasses(this.ground, ["wb-frame", ...flags]);
  }
}

/** A node, or a closed group. */
export class BoxFigure {
  data;
  element;
  /** @type {{ row: RowData, weight: number, element: SVGElement }[]} */
  #weightRows = [];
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
      box.rows.map((row, position) => this.#drawRow(row, spell(row.text), position, look)),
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
    const element = svg(
      "g",
      { class: `wb-row row-${kind}`, "data-weight": weight, "data-function": callee },
      isClickable && svg("rect", { class: "wb-hit", x: 2, y: y - 11, width: width - 4, height: look.row, rx: 2 }),
      svg("text", { x: look.padding, y }, key || text),
      key && svg("text", { x: width - look.padding, y, "text-anchor": "end" }, text),
    );
    if (weight !== null) this.#weightRows.push({ row, weight, element });
    return element;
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
    for (const { row, weight, element } of this.#weightRows) {
      setClasses(element, ["wb-row", "row-weight", `is-${stateOf(row, weight)}`, lit.has(weight) ? "lit" : ""]);
    }
  }
}

/** An edge between two boxes. One without a route has no element, and is drawn only on demand. */
export class EdgeFigure {
  data;
  source;
  target;
  element;
  /** @type {Pill | null} */
  label = null;

  /**
   * @param {EdgeData} edge
   * @param {BoxFigure} source
   * @param {BoxFigure} target
   */
  constructor(edge, source, target) {
    this.data = edge;
    this.source = source;
    this.target = target;
    this.element = edge.route && svg("g", {}, arrow(edge.route));
  }

  /** Makes a place for the edge's notes, where it leaves its source. */
  addLabel() {
    const { x, y, width, height } = this.source.data;
    const start = this.data.route?.curve[0].x ?? x;
    this.label = new Pill("wb-value", clamp(start, x, x + width) - 4, y + height + 8);
  }

  /**
   * @param {MarkData} mark
   * @param {string} flag
   */
  restyle(mark, flag) {
    if (this.element) setClasses(this.element, ["wb-edge", `edge-${this.data.kind}`, `is-${mark.state}`, flag]);
    this.label?.show(mark.note);
  }

  /** Draws the edge without regard to what lies between its ends. */
  drawDirect() {
    const route = directRoute(this.source.data, this.target.data);
    return svg("g", { class: `wb-edge edge-${this.data.kind} selected extra` }, arrow(route));
  }
}

/**
 * From the nearer side of one area to the top or the bottom of another.
 * @param {Area} from
 * @param {Area} to
 * @returns {Route}
 */
function directRoute(from, to) {
  const goesRight = to.x + to.width / 2 >= from.x + from.width / 2;
  const start = { x: goesRight ? from.x + from.width : from.x, y: from.y + from.height / 2 };
  const goesUp = to.y < start.y;
  const tip = { x: to.x + to.width / 2, y: goesUp ? to.y + to.height : to.y };
  const headLength = goesUp ? 6 : -6;
  const curve = [
    start,
    { x: start.x + (goesRight ? 50 : -50), y: start.y },
    { x: tip.x, y: tip.y + headLength * 8 },
    { x: tip.x, y: tip.y + headLength },
  ];
  return { curve, tip };
}
