// The explorer's state, and what each action does to it.
//
// A *diagram* is one graph, a *picture* is the laid-out part of it that is open, and a *story* has the steps of one
// mode. An *item* is a node or a group of a diagram. They all come from the *host*: the kernel, or a report.

/** @import { Child } from "./dom.js" */
/** @import { BodiesRequest, CallerData, DiagramData, DiagramRequest, FeedData, FeedsRequest } from "./protocol.js" */
/** @import { MarkedPicture, Mode, Opening } from "./protocol.js" */
/** @import { PictureRequest, Query, Reason, Replies, Shown, Side, StepData } from "./protocol.js" */
/** @import { StoryRequest, ViewData, Wording } from "./protocol.js" */
import { Canvas } from "./canvas.js";
import { MODEL, REACH, bodyKey, isInModel, nodesAround, seenFrom, withGroups } from "./diagram.js";
import { html } from "./dom.js";
import { onClick, onKey } from "./keys.js";
import { SidePanel } from "./panel.js";
import { Status } from "./status.js";
import { Stepper } from "./stepper.js";
import { Toolbar } from "./toolbar.js";
import { clamp } from "./util.js";

/**
 * What the explorer needs of the place where it runs.
 * @typedef {object} Host
 * @property {boolean} canLayOut Whether it makes new pictures on request, or has only some that were made ahead.
 * @property {<Q extends Query>(query: Q) => Promise<Replies[Q["method"]]>} request
 * @property {(text: Wording) => string} spell Text as it is to be shown.
 * @property {() => Child} tools Its own controls in the toolbar.
 * @property {() => Child} settings Its own controls for the present mode.
 * @property {(node: number) => Child} [nodeActions] Its own controls for a selected node.
 * @property {() => Child} [editPage]
 * @property {(feed: FeedData | null) => Child} [feedControls] Its own controls for one feed, or for all.
 * @property {() => void} [cancel] Stops the work that is under way.
 * @property {(step: number, shown: Shown) => void} [publish] Hears of each change to what is shown.
 */

/**
 * The nodes that alone are to be seen. `items` has the groups around them too.
 * @typedef {{ title: string, nodes: number[], items: Set<number> }} Focus
 */
/** @typedef {Partial<Pick<PictureRequest, "view" | "focus" | "close" | "reveal">>} ViewChange */

const MOST_REMEMBERED = 200;
const MOST_REVEALED = 40; // of the nodes that a step outlines

export class App {
  host;
  element;
  status;
  canvas;
  panel;
  stepper;
  toolbar;

  look;
  overview;
  mode;
  story;
  step;
  diagram;
  picture;
  /**
   * The selected item.
   * @type {number | null}
   */
  selected = null;
  /**
   * The reason that is open in the inspector, whose chain is lit.
   * @type {Reason | null}
   */
  reason = null;
  /** @type {Focus | null} */
  focus = null;
  /** @type {Side} */
  side = "difference";
  /** Whether each step opens what hides it. */
  follow = false;
  heat = false;

  /**
   * Replies or their promises, by the JSON of their requests.
   * @type {Map<string, unknown>}
   */
  #replies = new Map();
  /**
   * The view in which each diagram was left.
   * @type {Map<string, ViewData>}
   */
  #views = new Map();
  /**
   * A token for the latest request of each kind.
   * @type {Map<string, object>}
   */
  #latest = new Map();
  #isRevealing = false;
  /** A widget may be drawn before it is on the page, when it has no size to fit a picture to. */
  #hasSize = false;
  #inspectTimer = 0;
  #resizes = new ResizeObserver(() => this.#onResize());

  /**
   * Builds the explorer in an element. `start` then draws it.
   * @param {Host} host
   * @param {HTMLElement} element
   * @param {Opening} opening
   */
  constructor(host, element, opening) {
    this.host = host;
    this.element = element;
    this.look = opening.look;
    this.overview = opening.overview;
    this.mode = opening.mode;
    this.story = opening.story;
    this.step = opening.story.opening;
    this.diagram = opening.diagram;
    this.picture = opening.picture;

    this.status = new Status(element, () => this.stepper.pause(), host.cancel?.bind(host) ?? null);
    this.canvas = new Canvas(this);
    this.panel = new SidePanel(this);
    this.stepper = new Stepper(this);
    this.toolbar = new Toolbar(this);
    const stage = html("div", { class: "wb-stage" }, this.canvas.element, this.toolbar.overlays, this.status.overlays);
    element.append(this.toolbar.element, html("main", {}, stage, this.panel.element), this.stepper.element);

    // JupyterLab acts on keys too, unless the very element that has the focus says otherwise.
    element.addEventListener("focusin", ({ target }) => {
      if (target instanceof HTMLElement) target.dataset.lmSuppressShortcuts = "true";
    });
    element.addEventListener("keydown", (event) => onKey(this, event));
    element.addEventListener("click", (event) => onClick(this, event));
    this.#resizes.observe(stage);
  }

  start() {
    this.#rememberDiagram(this.diagram);
    this.stepper.rebuild();
    this.#present(this.diagram, this.picture, { isNew: true });
    this.#openModePage();
  }

  /**
   * Starts over on a graph that was edited. The view stays if the same nodes are still there.
   * @param {Opening} opening
   */
  async reopen({ overview, mode, story, diagram, picture }) {
    const isSame = diagram.key === this.diagram.key && String(diagram.names) === String(this.diagram.names);
    this.overview = overview;
    this.mode = mode;
    this.story = story;
    this.step = story.opening;
    this.reason = null;
    if (this.side === "result") this.side = "difference";
    this.#replies = new Map();
    this.#views.clear();
    this.#latest.clear();
    this.#rememberDiagram(diagram);
    this.stepper.rebuild();
    if (isSame) {
      await this.show(diagram.key);
    } else {
      this.selected = null;
      this.#present(diagram, picture, { isNew: true });
    }
    this.panel.open();
    await this.inspect();
  }

  dispose() {
    this.stepper.pause();
    this.#resizes.disconnect();
  }

  // Asking the host

  /**
   * @template {StoryRequest | DiagramRequest | BodiesRequest | PictureRequest | FeedsRequest} Q
   * @param {Q} query
   */
  async #remembered(query) {
    const replies = this.#replies; // an edit may replace them before the reply comes
    const key = JSON.stringify(query);
    const reply = replies.get(key) ?? this.host.request(query);
    replies.set(key, reply);
    Promise.resolve(reply).catch(() => replies.delete(key));
    if (replies.size > MOST_REMEMBERED) {
      const [oldest] = replies.keys();
      replies.delete(oldest);
    }
    return /** @type {Replies[Q["method"]]} */ (await reply);
  }

  feeds() {
    return this.#remembered({ method: "feeds" });
  }

  /** The diagrams to search in: the one in view, and then all that lie inside or around it. */
  async searchable() {
    const { diagram } = this;
    if (this.overview.functions === 0) return [diagram];
    const bodies = await this.#remembered({ method: "bodies", key: diagram.trail.at(0)?.diagram ?? diagram.key });
    return [diagram, ...bodies.filter(({ key }) => key !== diagram.key)];
  }

  /** @param {DiagramData} diagram */
  #rememberDiagram(diagram) {
    this.#replies.set(JSON.stringify({ method: "diagram", key: diagram.key }), diagram);
  }

  /**
   * Gives a test of whether this is still the latest request of its kind.
   * @param {"picture" | "inspect" | "mode"} kind
   */
  #begin(kind) {
    const token = {};
    this.#latest.set(kind, token);
    return () => this.#latest.get(kind) === token;
  }

  // Diagrams and pictures

  /**
   * Shows a diagram, and resolves to whether it did. A passing view is not kept for later.
   * @param {string} key
   * @param {ViewChange} change
   */
  show(key, change = {}, { isPassing = false } = {}) {
    const isLatest = this.#begin("picture");
    const goesOn = key === this.diagram.key && !isPassing;
    const view = goesOn ? this.picture.view : (this.#views.get(key) ?? null);
    return this.status.attempt(async () => {
      const [diagram, picture] = await Promise.all([
        this.#remembered({ method: "diagram", key }),
        this.#remembered({ method: "picture", mode: this.mode, diagram: key, view, ...change }),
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
      this.reason = null;
    }
    if (this.host.canLayOut && picture.view.only === null) this.focus = null;
    this.diagram = diagram;
    this.picture = picture;
    if (!isPassing) this.#views.set(diagram.key, picture.view);

    this.canvas.camera.measure();
    this.canvas.draw(diagram, picture);
    if (isNew) this.#startCamera();
    else this.canvas.camera.stayInBounds();
    this.toolbar.update();
    this.restyle();
    if (isNew) this.inspect();
  }

  #startCamera() {
    const { camera } = this.canvas;
    camera.measure();
    this.#hasSize = camera.height > 0;
    camera.start();
    this.#keepStepInView();
  }

  #onResize() {
    this.canvas.camera.measure();
    if (this.#hasSize) this.canvas.camera.stayInBounds();
    else this.#startCamera();
    this.repaint();
  }

  /** Draws again what no style sheet reaches, after a change of size or theme. */
  repaint() {
    this.stepper.timeline?.draw();
    this.canvas.camera.minimap.draw();
  }

  /** Brings the picture's marks up to date, and tells the host. */
  restyle() {
    const { step, side, heat, mode, selection } = this;
    const { nodes, lit } = seenFrom(this.diagram, this.story.steps[step]);
    this.canvas.restyle({
      step,
      side,
      heat,
      current: nodes,
      lit: this.reason?.chain ?? lit,
      selected: this.selected,
      focus: this.focus && !this.host.canLayOut ? this.focus.nodes : null,
    });
    this.host.publish?.(step, { mode, selection, side, heat, diagram: this.diagram.key, view: this.picture.view });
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
    if (this.panel.page === "node") this.panel.open();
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
   * @param {number | null} item
   * @param {boolean} turnsThePage false for a selection that is only being restored
   */
  select(item, turnsThePage = true) {
    this.selected = item;
    this.reason = null;
    this.restyle();
    if (item !== null && turnsThePage) this.panel.turnToNode();
    return this.inspect();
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
    await this.select(item, turnsThePage);
  }

  /**
   * @param {string} name
   * @param {boolean} turnsThePage
   */
  async selectByName(name, turnsThePage) {
    if (name === this.selection) return;
    if (name === "") return this.select(null);
    for (const key of [this.diagram.key, this.story.home, MODEL]) {
      const diagram = await this.#remembered({ method: "diagram", key });
      const item = diagram.names.indexOf(name);
      if (item >= 0) return this.goTo(item, key, turnsThePage);
    }
    return this.select(null);
  }

  /** Fetches the description of the selected item for the side panel. */
  inspect() {
    const isLatest = this.#begin("inspect");
    const { mode, step, selected: item } = this;
    const diagram = this.diagram.key;
    return this.status.attempt(async () => {
      const description =
        item === null ? null : await this.host.request({ method: "inspect", mode, diagram, item, step });
      if (isLatest()) this.panel.describe(description);
    });
  }

  /** @param {Reason | null} reason */
  explain(reason) {
    this.reason = reason;
    this.restyle();
    this.panel.open();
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
    return !this.focus || !this.host.canLayOut || this.focus.items.has(item);
  }

  // Modes and steps

  /**
   * @param {Mode} mode
   * @param {number} [step] by default, where the mode's story opens
   */
  setMode(mode, step) {
    const isLatest = this.#begin("mode");
    return this.status.attempt(async () => {
      const story = await this.#remembered({ method: "story", mode });
      if (!isLatest()) return;
      this.mode = mode;
      this.story = story;
      this.step = clamp(step ?? story.opening, 0, this.lastStep);
      this.side = "difference";
      this.reason = null;
      this.stepper.rebuild();
      this.#openModePage();
      const staysHere = isInModel(this.diagram.key) && isInModel(story.home);
      const isShown = await this.show(staysHere ? this.diagram.key : story.home);
      if (isShown) await Promise.all([this.#revealStep(), this.inspect()]);
    });
  }

  #openModePage() {
    if (this.panel.holdsAForm) return this.panel.open();
    this.panel.open(this.mode === "graph" ? "overview" : "steps");
  }

  get lastStep() {
    return this.story.steps.length - 1;
  }

  /** @param {number} step */
  async setStep(step, { reveal = this.follow } = {}) {
    this.step = clamp(step, 0, this.lastStep);
    this.stepper.showStep();
    this.panel.showStep();
    this.restyle();
    clearTimeout(this.#inspectTimer);
    if (this.selected !== null && this.mode === "execution") this.#inspectTimer = setTimeout(() => this.inspect(), 120);
    if (reveal || this.mode === "functions") await this.#revealStep();
    else this.#keepStepInView();
  }

  /**
   * Stops playing, and goes to a step wherever it happens.
   * @param {number} step
   */
  jump(step) {
    this.stepper.pause();
    return this.setStep(step, { reveal: true });
  }

  /**
   * Opens what hides the present step. While one layout is on its way, the steps after it wait their turn.
   * @returns {Promise<void>}
   */
  async #revealStep() {
    if (this.#isRevealing || this.side === "result") return;
    const { step, story } = this;
    const { diagram: key, nodes, lit } = story.steps[step];
    const wanted = this.host.canLayOut ? [...nodes, ...lit.slice(0, MOST_REVEALED)] : nodes;
    const hasAPlace = nodes.length > 0 || this.mode === "functions";
    const isHidden = key === this.diagram.key ? !wanted.every((item) => this.canvas.shows(item)) : hasAPlace;
    if (isHidden) {
      this.#isRevealing = true;
      const isShown = await this.show(key, { reveal: wanted }, { isPassing: true });
      const area = isShown && nodes.length > 0 && this.canvas.areaOf(nodes[0]);
      if (area) this.canvas.camera.centre(area);
      this.#isRevealing = false;
      if (step !== this.step || story !== this.story) return this.#revealStep();
    }
    this.#keepStepInView();
  }

  #keepStepInView() {
    const { nodes } = seenFrom(this.diagram, this.story.steps[this.step]);
    if (nodes.length > 0) this.canvas.keepInView(nodes[0]);
  }

  /**
   * The next step that concerns a node, or else the first; -1 if there is none.
   * @param {number} node
   */
  stepOf(node) {
    /** @param {StepData} step */
    const concerns = (step) => {
      const { nodes, lit } = seenFrom(this.diagram, step);
      return nodes.includes(node) || (this.mode === "folding" && lit.includes(node));
    };
    const next = this.story.steps.findIndex((step, number) => number > this.step && concerns(step));
    return next >= 0 ? next : this.story.steps.findIndex(concerns);
  }

  /** @param {boolean} follow */
  async setFollow(follow) {
    this.follow = follow;
    if (follow) await this.#revealStep();
  }

  /** @param {boolean} heat */
  setHeat(heat) {
    this.heat = heat;
    this.restyle();
  }

  /** @param {Side} side */
  async setSide(side) {
    const previous = this.side;
    this.side = side;
    this.stepper.rebuild();
    this.restyle();
    if (side === "result") await this.show(this.story.result ?? this.story.home);
    else if (previous === "result") await this.show(this.story.home);
    if (this.follow) await this.#revealStep();
  }
}
