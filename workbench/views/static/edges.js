// The SVG of one edge.

/** @import { BoxFigure } from "./figures.js" */
/** @import { Area, CodesData, EdgeData, MarkData, PointData, Route } from "./protocol.js" */
import { setClasses, svg } from "./dom.js";
import { Pill } from "./pill.js";
import { clamp } from "./util.js";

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

/**
 * The type in which an edge's tensor is quantized. A click selects the node that does that, as one on a weight does.
 * @param {CodesData} codes
 * @param {number} source
 */
export function codesMark({ item, text, x, y, width }, source) {
  return svg(
    "g",
    { class: "wb-codes", "data-item": source, "data-weight": item },
    svg("rect", { x: x - width / 2, y: y - 7, width, height: 14, rx: 3 }),
    svg("text", { x, y: y + 3.5, "text-anchor": "middle" }, text),
  );
}

/** An edge between two boxes. One without a route has no element, and is drawn only on demand. */
export class EdgeFigure {
  data;
  source;
  target;
  element;
  /** @type {Pill | null} */
  label = null;
  #sourceHeight;

  /**
   * @param {EdgeData} edge
   * @param {BoxFigure} source
   * @param {BoxFigure} target
   */
  constructor(edge, source, target) {
    this.data = edge;
    this.source = source;
    this.target = target;
    this.#sourceHeight = source.height;
    this.element = edge.route && svg("g", {}, this.#parts(edge.route));
  }

  /** @param {Route} route */
  #parts(route) {
    const { codes, source } = this.data;
    return codes ? [...arrow(route), codesMark(codes, source)] : arrow(route);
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
    if (this.source.height !== this.#sourceHeight) this.#reachSource();
  }

  /** Lengthens the path to a box that has shrunk. */
  #reachSource() {
    this.#sourceHeight = this.source.height;
    const { route } = this.data;
    if (!route) return;
    const { x, y, width } = this.source.data;
    const [start] = route.curve;
    const foot = { x: clamp(start.x, x + 8, x + width - 8), y: y + this.source.height };
    const stem = start.y > foot.y + 1 ? [foot, start, start] : [];
    this.element?.replaceChildren(...this.#parts({ ...route, curve: [...stem, ...route.curve] }));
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
