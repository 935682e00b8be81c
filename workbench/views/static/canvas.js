// Draws a picture once. A step then only restyles its figures, so nothing moves.

/** @import { Pane } from "./pane.js" */
/** @import { DiagramData, MarkData, MarkedPicture, Measure, RowData, Side, State } from "./protocol.js" */
import { Camera } from "./camera.js";
import { withGroups } from "./diagram.js";
import { html, refill, svg } from "./dom.js";
import { EdgeFigure } from "./edges.js";
import { BoxFigure, FrameFigure } from "./figures.js";
import { countUpTo } from "./util.js";

/**
 * All that decides how a picture looks.
 * @typedef {object} Styling
 * @property {number} step
 * @property {Side} side
 * @property {Measure | null} heat
 * @property {number[]} current the nodes at work
 * @property {number[]} lit the nodes to outline
 * @property {number | null} selected
 * @property {number[] | null} focus if given, all other nodes fade
 */

/** @type {MarkData} */
const PLAIN = { step: 0, state: "plain", note: "", title: "", kind: "" };
/** @type {Partial<Record<State, State>>} */
const WITHOUT_DIFFERENCE = { removed: "absent", added: "plain", changed: "plain" };

/**
 * The one of some marks that holds.
 * @param {MarkData[] | undefined} marks
 * @param {Styling} styling
 * @returns {MarkData}
 */
function markOf(marks, styling) {
  if (!marks) return PLAIN;
  const count = countUpTo(marks, markedStep(styling), (mark) => mark.step);
  const mark = count > 0 ? marks[count - 1] : PLAIN;
  return styling.side === "difference" ? mark : { ...mark, state: WITHOUT_DIFFERENCE[mark.state] ?? mark.state };
}

/** @type {(styling: Styling) => number} */
const markedStep = ({ step, side }) => (side === "before" ? Math.max(step - 1, 0) : step);

/**
 * The state of a row's weight, for as long as the node takes it.
 * @param {RowData} row
 * @param {MarkData[] | undefined} marks the weight's
 * @param {Styling} styling
 * @returns {State}
 */
function rowState({ born, died, is_succeeded: isSucceeded }, marks, styling) {
  const step = markedStep(styling);
  if (step < born) return "absent";
  if (died !== null && died <= step) {
    return styling.side === "difference" && born < died && !isSucceeded ? "removed" : "absent";
  }
  return markOf(marks, styling).state;
}

/** @type {(mark: MarkData) => MarkData} */
const faded = (mark) => ({ ...mark, state: "faded" });

/**
 * The value of a `data-` attribute at the target of an event, or around it.
 * @param {Event} event
 * @param {"item" | "toggle" | "function" | "weight"} name
 */
function dataAt({ target }, name) {
  const element = target instanceof Element ? target.closest(`[data-${name}]`) : null;
  return element?.getAttribute(`data-${name}`) ?? null;
}

export class Canvas {
  element;
  camera;
  /** @type {Map<number, BoxFigure>} */
  #boxes = new Map();
  /** @type {Map<number, FrameFigure>} */
  #frames = new Map();
  /** @type {EdgeFigure[]} */
  #edges = [];
  /** Holds the selection's edges that have no route. */
  #extraEdges = svg("g");
  #world = svg("g");
  #pane;
  #diagram;
  #marks;

  /** @param {Pane} pane */
  constructor(pane) {
    this.#pane = pane;
    this.#diagram = pane.diagram;
    this.#marks = pane.picture.marks;
    const attributes = { class: "wb-viewport", tabindex: 0, role: "application", "aria-label": "Graph" };
    this.element = html("div", attributes, svg("svg", { class: "wb-picture" }, this.#world));
    this.camera = new Camera(this.element, this.#world, pane.picture);
    this.element.addEventListener("click", (event) => this.#onClick(event));
    this.element.addEventListener("dblclick", (event) => this.#onDoubleClick(event));
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    if (this.camera.wasDragged || event.detail > 1) return;
    const item = dataAt(event, "item");
    const callee = dataAt(event, "function");
    if (item === null) this.#pane.app.select(this.#pane, null);
    else if (dataAt(event, "toggle") !== null) this.#pane.activate(Number(item));
    else if (callee !== null) this.#pane.enter(Number(item), Number(callee));
    else this.#pane.app.select(this.#pane, Number(dataAt(event, "weight") ?? item));
  }

  /** @param {MouseEvent} event */
  #onDoubleClick(event) {
    const item = dataAt(event, "item");
    const firstClickActed = dataAt(event, "toggle") !== null || dataAt(event, "function") !== null;
    if (item !== null && !firstClickActed) this.#pane.activate(Number(item));
  }

  /**
   * @param {DiagramData} diagram
   * @param {MarkedPicture} picture
   */
  draw(diagram, picture) {
    const { look, host } = this.#pane.app;
    const frames = picture.frames.map((frame) => new FrameFigure(frame, diagram.names[frame.item]));
    const boxes = picture.boxes.map(
      (box) => new BoxFigure(box, diagram.names[box.item], look, (text) => host.spell(text)),
    );
    this.#diagram = diagram;
    this.#marks = picture.marks;
    this.#frames = new Map(frames.map((frame) => [frame.data.item, frame]));
    this.#boxes = new Map(boxes.map((box) => [box.data.item, box]));
    this.#edges = picture.edges.map((edge) => new EdgeFigure(edge, this.#box(edge.source), this.#box(edge.target)));
    this.#labelEdges();
    refill(
      this.#world,
      frames.map((frame) => frame.ground),
      this.#edges.map((edge) => edge.element),
      frames.map((frame) => frame.title),
      this.#extraEdges,
      boxes.map((box) => box.element),
      this.#edges.map((edge) => edge.label?.element),
    );
    this.camera.setPicture(picture);
  }

  /** @param {number} item one that has a box of its own */
  #box(item) {
    return /** @type {BoxFigure} */ (this.#boxes.get(item));
  }

  /** Each box has room for one label under it, which goes to the first of its edges that ever has a note. */
  #labelEdges() {
    const taken = new Set();
    for (const [position, edge] of this.#edges.entries()) {
      const hasNotes = this.#marks.edges[position]?.some((mark) => mark.note);
      if (hasNotes && edge.element && !taken.has(edge.source)) {
        edge.addLabel();
        taken.add(edge.source);
      }
    }
  }

  // Finding items

  /** @param {number} group */
  isOpen(group) {
    return this.#frames.has(group);
  }

  /**
   * The box in which an item lies, if it is in the picture and is no open group.
   * @param {number} item
   */
  boxOf(item) {
    while (item >= 0 && !this.#boxes.has(item)) item = this.#diagram.parent[item];
    return this.#boxes.get(item)?.data;
  }

  /**
   * An open group's frame, or else the box in which an item lies.
   * @param {number} item
   */
  areaOf(item) {
    return this.#frames.get(item)?.data ?? this.boxOf(item);
  }

  /**
   * Whether an item can be seen itself, and not only as part of a closed group.
   * @param {number} item
   */
  shows(item) {
    if (this.isOpen(item)) return true;
    const box = this.boxOf(item);
    if (!box || box.kind === "outside") return false;
    return box.item === item || box.item < this.#diagram.root;
  }

  /** @param {number} item */
  keepInView(item) {
    const area = this.areaOf(item);
    if (area) this.camera.keepInView(area);
  }

  /**
   * The items of the boxes and frames that stand for these.
   * @param {number[]} items
   */
  #standIns(items) {
    return new Set(items.map((item) => this.areaOf(item)?.item));
  }

  // Styles

  /** @param {Styling} styling */
  restyle(styling) {
    const selection = styling.selected === null ? [] : [styling.selected];
    const flagged = {
      current: this.#standIns(styling.current),
      lit: this.#standIns(styling.lit),
      selected: this.#standIns(selection),
    };
    const focused = styling.focus && this.#standIns(styling.focus);
    const flags = Object.entries(flagged);
    /** @param {number} item */
    const flagsOf = (item) => flags.filter(([, items]) => items.has(item)).map(([flag]) => flag);
    /** @param {number} item */
    const isFaded = (item) => focused !== null && !focused.has(item);

    const { items, edges, heat } = this.#marks;
    const litWeights = new Set([...styling.lit, ...selection]);
    const present = [];
    for (const [item, box] of this.#boxes) {
      const mark = markOf(items[item], styling);
      if (mark.state !== "absent") present.push(item);
      box.restyle(
        isFaded(item) ? faded(mark) : mark,
        flagsOf(item),
        styling.heat ? heat[styling.heat]?.[item] : undefined,
      );
      box.restyleWeights((row, weight) => rowState(row, items[weight], styling), litWeights);
    }
    const filled = withGroups(this.#diagram, present);
    for (const [item, frame] of this.#frames) frame.restyle(flagsOf(item), !filled.has(item));

    const extra = [];
    for (const [position, edge] of this.#edges.entries()) {
      const ends = [edge.data.source, edge.data.target];
      const own = markOf(edges[position], styling);
      const mark = ends.some(isFaded) ? faded(own) : own;
      const isSelected = ends.some((end) => flagged.selected.has(end));
      const isLit = ends.every((end) => flagged.lit.has(end));
      if (isLit) edge.restyle(mark, "lit");
      else edge.restyle(mark, isSelected ? "selected" : "");
      if (isSelected && !edge.element && mark.state !== "absent") extra.push(edge.drawDirect());
    }
    if (extra.length > 0 || this.#extraEdges.hasChildNodes()) refill(this.#extraEdges, extra);

    const spotted = styling.current.at(0) ?? styling.selected;
    this.camera.minimap.showSpot(spotted === null ? undefined : this.areaOf(spotted));
  }
}
