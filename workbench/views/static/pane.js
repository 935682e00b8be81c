// One graph on its canvas: which diagram shows, what is open in it, and what is selected. A comparison has two.

/** @import { App } from "./app.js" */
/** @import { CallerData, DiagramData, MarkedPicture, PaneData, PictureRequest, ViewData } from "./protocol.js" */
import { Canvas } from "./canvas.js";
import { REACH, bodyKey, nodesAround, seenFrom, withGroups } from "./diagram.js";
import { html } from "./dom.js";
import { Overlays } from "./overlays.js";
import { Latest } from "./replies.js";

/**
 * The nodes that alone are to be seen. `items` has the groups around them too.
 * @typedef {{ title: string, nodes: number[], items: Set<number> }} Focus
 */
/** @typedef {Partial<Pick<PictureRequest, "view" | "focus" | "close" | "reveal">>} ViewChange */

const MOST_REVEALED = 40; // of the nodes that a step outlines

export class Pane {
  app;
  element;
  canvas;
  /** Whether it has the second graph of a comparison. */
  isSecond;
  diagram;
  picture;
  /**
   * The selected item.
   * @type {number | null}
   */
  selected = null;
  /** @type {Focus | null} */
  focus = null;

  /**
   * The view in which each diagram was left.
   * @type {Map<string, ViewData>}
   */
  #views = new Map();
  #pictures = new Latest();
  #isRevealing = false;
  /** A widget may be drawn before it is on the page, when it has no size to fit a picture to. */
  #hasSize = false;
  #resizes = new ResizeObserver(() => this.#onResize());
  #overlays;

  /**
   * @param {App} app
   * @param {PaneData} opening
   */
  constructor(app, { diagram, picture }, isSecond = false) {
    this.app = app;
    this.isSecond = isSecond;
    this.diagram = diagram;
    this.picture = picture;
    this.canvas = new Canvas(this);
    this.#overlays = new Overlays(this);
    this.element = html("div", { class: "wb-pane" }, this.canvas.element, this.#overlays.elements);
    this.#resizes.observe(this.element);
  }

  start() {
    this.app.replies.keepDiagram(this.diagram);
    this.#present(this.diagram, this.picture, { isNew: true });
  }

  /**
   * Starts over on a graph that was edited. The view stays if the same nodes are still there.
   * @param {PaneData} opening
   */
  async reopen({ diagram, picture }) {
    const isSame = diagram.key === this.diagram.key && String(diagram.names) === String(this.diagram.names);
    this.#views.clear();
    this.#pictures.begin();
    this.app.replies.keepDiagram(diagram);
    if (isSame) {
      await this.show(diagram.key);
    } else {
      this.selected = null;
      this.#present(diagram, picture, { isNew: true });
    }
  }

  dispose() {
    this.#resizes.disconnect();
  }

  /** The diagrams to search in: the one in view, and then all that lie inside or around it. */
  async searchable() {
    const { diagram, app } = this;
    if (app.overview.functions === 0 && !this.isSecond) return [diagram];
    const bodies = await app.replies.get({ method: "bodies", key: diagram.trail.at(0)?.diagram ?? diagram.key });
    return [diagram, ...bodies.filter(({ key }) => key !== diagram.key)];
  }

  // Diagrams and pictures

  /**
   * Shows a diagram, and resolves to whether it did. A passing view is not kept for later.
   * @param {string} key
   * @param {ViewChange} change
   */
  show(key, change = {}, { isPassing = false } = {}) {
    const isLatest = this.#pictures.begin();
    const goesOn = key === this.diagram.key && !isPassing;
    const view = goesOn ? this.picture.view : (this.#views.get(key) ?? null);
    return this.app.status.attempt(async () => {
      const [diagram, picture] = await Promise.all([
        this.app.replies.get({ method: "diagram", key }),
        this.app.replies.get({ method: "picture", mode: this.app.mode, diagram: key, view, ...change }),
      ]);
      if (!isLatest()) return false;
      this.#present(diagram, picture, { isNew: key !== this.diagram.key, isPassing });
      return true;
    });
  }

  /**
   * @param {DiagramData} diagram
   * @param {MarkedPicture} picture
   */
  #present(diagram, picture, { isNew = false, isPassing = false }) {
    if (isNew) {
      const namesake = this.selected === null ? -1 : diagram.names.indexOf(this.selection);
      this.selected = namesake < 0 ? null : namesake;
      this.focus = null;
      if (this.app.pane === this) this.app.reason = null;
    }
    if (this.app.host.canLayOut && picture.view.only === null) this.focus = null;
    this.diagram = diagram;
    this.picture = picture;
    if (!isPassing) this.#views.set(diagram.key, picture.view);

    this.canvas.camera.measure();
    this.canvas.draw(diagram, picture);
    if (isNew) this.#startCamera();
    else this.canvas.camera.stayInBounds();
    this.#overlays.update();
    this.app.restyle();
    if (isNew && this.app.pane === this) this.app.inspect();
  }

  #startCamera() {
    const { camera } = this.canvas;
    camera.measure();
    this.#hasSize = camera.height > 0;
    camera.start();
    this.keepStepInView();
  }

  #onResize() {
    this.canvas.camera.measure();
    if (this.#hasSize) this.canvas.camera.stayInBounds();
    else this.#startCamera();
    this.app.repaint();
  }

  /** Brings the picture's marks up to date. */
  restyle() {
    const { step, side, heat, reason, host, pane } = this.app;
    const { nodes, lit } = seenFrom(this.diagram, this.#scene);
    this.canvas.restyle({
      step,
      side,
      heat,
      current: nodes,
      lit: reason && pane === this ? reason.chain : lit,
      selected: this.selected,
      focus: this.focus && !host.canLayOut ? this.focus.nodes : null,
    });
  }

  /**
   * Opens or closes a group, or enters the function that a node calls.
   * @param {number} item
   */
  async activate(item) {
    if (item >= this.diagram.root) return this.#toggleGroup(item);
    const box = this.canvas.boxOf(item);
    if (box?.kind === "outside") await this.goTo(item);
    else if (box && box.main_callee !== null) await this.enter(item, box.main_callee);
  }

  /** @param {number} group */
  async #toggleGroup(group) {
    const before = this.canvas.areaOf(group);
    const child = this.diagram.parent.findIndex((parent, item) => parent === group && this.#isInFocus(item));
    const change = this.canvas.isOpen(group) ? { close: group } : { reveal: [child] };
    if (!(await this.show(this.diagram.key, change))) return;
    const after = this.canvas.areaOf(group);
    if (before && after && this.picture.view.root === null) this.canvas.camera.hold(before, after);
    this.canvas.keepInView(group);
    if (this.app.panel.page === "node") this.app.panel.open();
  }

  /**
   * @param {number} node
   * @param {number} callee its position among the functions that the node calls
   */
  enter(node, callee) {
    return this.show(bodyKey(this.diagram, node, callee));
  }

  /**
   * Goes back out of a function's body.
   * @param {CallerData} caller
   */
  async leaveTo({ diagram, node }) {
    if (await this.show(diagram, { reveal: [node] })) this.canvas.keepInView(node);
  }

  async resetView() {
    this.focus = null;
    if (await this.show(this.diagram.key, { view: null })) this.#startCamera();
  }

  // Selection and focus

  /** The name of the selected item; empty if there is none. */
  get selection() {
    return this.selected === null ? "" : this.diagram.names[this.selected];
  }

  /**
   * Reveals an item, centres it and selects it.
   * @param {number} item
   */
  async goTo(item, key = this.diagram.key, turnsThePage = true) {
    const isThere = key === this.diagram.key && this.canvas.shows(item);
    if (!isThere && !(await this.show(key, { reveal: [item] }))) return;
    const area = this.canvas.areaOf(item);
    if (area) this.canvas.camera.centreToRead(area);
    await this.app.select(this, item, turnsThePage);
  }

  /**
   * @param {keyof typeof REACH} kind
   * @param {number} item
   */
  focusAround(kind, item) {
    const name = this.diagram.names[item].split("/").at(-1);
    return this.focusOn(`${kind} of ${name}`, nodesAround(this.diagram, item, REACH[kind]));
  }

  /**
   * The kernel lays the nodes out on their own. A report cannot, so there the rest fades.
   * @param {string} title
   * @param {number[]} nodes
   */
  async focusOn(title, nodes) {
    this.focus = { title: `Only ${title}`, nodes, items: withGroups(this.diagram, nodes) };
    const reveal = this.selected !== null && this.#isInFocus(this.selected) ? [this.selected] : [];
    if (!(await this.show(this.diagram.key, { focus: nodes, reveal }))) return;
    this.canvas.camera.start();
    if (this.selected !== null) this.canvas.keepInView(this.selected);
  }

  /** @param {number} item */
  #isInFocus(item) {
    return !this.focus || !this.app.host.canLayOut || this.focus.items.has(item);
  }

  // Steps

  /** Where the present step happens in this graph. */
  get #scene() {
    const step = this.app.story.steps[this.app.step];
    return (this.isSecond && step.counterpart) || step;
  }

  /**
   * Opens what hides the present step. While one layout is on its way, the steps after it wait their turn.
   * @returns {Promise<void>}
   */
  async revealStep() {
    if (this.#isRevealing || this.app.side === "result") return;
    const scene = this.#scene;
    const { diagram: key, nodes, lit } = scene;
    const wanted = this.app.host.canLayOut ? [...nodes, ...lit.slice(0, MOST_REVEALED)] : nodes;
    const hasAPlace = nodes.length > 0 || this.app.mode === "functions";
    const isHidden = key === this.diagram.key ? !wanted.every((item) => this.canvas.shows(item)) : hasAPlace;
    if (isHidden) {
      this.#isRevealing = true;
      const isShown = await this.show(key, { reveal: wanted }, { isPassing: true });
      const area = isShown && nodes.length > 0 && this.canvas.areaOf(nodes[0]);
      if (area) this.canvas.camera.centre(area);
      this.#isRevealing = false;
      if (scene !== this.#scene) return this.revealStep();
    }
    this.keepStepInView();
  }

  keepStepInView() {
    const { nodes } = seenFrom(this.diagram, this.#scene);
    if (nodes.length > 0) this.canvas.keepInView(nodes[0]);
  }
}
