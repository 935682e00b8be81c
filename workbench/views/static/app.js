// The explorer's state, and what each action does to it.
//
// A *diagram* is one graph, a *picture* is the laid-out part of it that is open, and a *story* has the steps of one
// mode. An *item* is a node or a group of a diagram. They all come from the *host*: the kernel, or a report.
// A *pane* shows one diagram at a time.

/** @import { Child } from "./dom.js" */
/** @import { Page } from "./panel.js" */
/** @import { FeedData, Measure, Mode, Opening, PlaceData, Query, Reason, Replies } from "./protocol.js" */
/** @import { Description, InspectRequest, Sheet, SheetRequest } from "./protocol.js" */
/** @import { TileSource } from "./sheets.js" */
/** @import { Shown, Side, StepData, StoryData, StoryDetails, Wording } from "./protocol.js" */
import { MODEL, isInModel, isInSecond, seenFrom } from "./diagram.js";
import { html } from "./dom.js";
import { guardKey, onClick, onKey } from "./keys.js";
import { Pane } from "./pane.js";
import { SidePanel } from "./panel.js";
import { KeptReplies, Latest } from "./replies.js";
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
 * @property {(step: number) => Promise<StoryDetails>} [pairValues] Those of a step of a comparison.
 * @property {(request: SheetRequest) => Promise<Sheet>} [sheet] Other tiles of a value.
 * @property {() => unknown} [fit] Takes the nearest input sizes that fit.
 * @property {() => void} [cancel] Stops the work that is under way.
 * @property {(step: number, shown: Shown) => void} [publish] Hears of each change to what is shown.
 */

/** @typedef {{ request: InspectRequest, description: Description }} Inspection */

/** @type {Partial<Record<Mode, Page>>} */
const FIRST_PAGES = { graph: "overview", compare: "pair" };

export class App {
  host;
  replies;
  element;
  status;
  /** One, or two in a comparison. */
  panes;
  /** The one in which something was last selected. Keys and the inspector are about it. */
  pane;
  panel;
  stepper;
  toolbar;

  look;
  overview;
  mode;
  story;
  step;
  heat;
  /**
   * The reason that is open in the inspector, whose chain is lit.
   * @type {Reason | null}
   */
  reason = null;
  /** @type {Side} */
  side = "difference";
  /** Whether each step opens what hides it. */
  follow = false;
  /** The iteration that the inspector shows, as typed; empty for that of the step. */
  iteration = "";

  #disposal = new AbortController();
  #inspections = new Latest();
  #modeChanges = new Latest();
  #inspectTimer = 0;

  /**
   * Builds the explorer in an element. `start` then draws it.
   * @param {Host} host
   * @param {HTMLElement} element
   * @param {Opening} opening
   */
  constructor(host, element, opening) {
    this.host = host;
    this.replies = new KeptReplies(host);
    this.element = element;
    this.look = opening.look;
    this.overview = opening.overview;
    this.mode = opening.mode;
    this.story = opening.story;
    this.step = opening.story.opening;
    this.heat = opening.story.heat;

    this.status = new Status(element, () => this.stepper.pause(), host.cancel?.bind(host) ?? null);
    this.pane = new Pane(this, opening);
    this.panes = opening.second ? [this.pane, new Pane(this, opening.second, true)] : [this.pane];
    this.panel = new SidePanel(this);
    this.stepper = new Stepper(this);
    this.toolbar = new Toolbar(this);
    const stage = html(
      "div",
      { class: "wb-stage" },
      this.panes.map((pane) => pane.element),
      this.status.overlays,
    );
    element.append(this.toolbar.element, html("main", {}, stage, this.panel.element), this.stepper.element);

    const { signal } = this.#disposal;
    window.addEventListener("keydown", (event) => guardKey(element, event), { capture: true, signal });
    element.addEventListener("keydown", (event) => onKey(this, event));
    element.addEventListener("click", (event) => onClick(this, event));
  }

  start() {
    this.toolbar.update();
    this.stepper.rebuild();
    for (const pane of this.panes) pane.start();
    this.#openModePage();
  }

  /**
   * Starts over on a graph that was edited.
   * @param {Opening} opening
   */
  async reopen(opening) {
    const [first, second] = this.panes;
    this.overview = opening.overview;
    this.#setStory(opening.mode, opening.story, opening.story.opening);
    if (this.side === "result") this.side = "difference";
    this.replies = new KeptReplies(this.host);
    this.#inspections.begin();
    this.#modeChanges.begin();
    this.stepper.rebuild();
    await Promise.all([first.reopen(opening), opening.second && second.reopen(opening.second)]);
    if (second) await this.#revealStep();
    this.panel.open();
    await this.inspect();
  }

  dispose() {
    this.#disposal.abort();
    this.stepper.pause();
    for (const pane of this.panes) pane.dispose();
  }

  /** Draws again what no style sheet reaches, after a change of size or theme. */
  repaint() {
    this.stepper.timeline?.draw();
    for (const pane of this.panes) pane.canvas.camera.minimap.draw();
  }

  /** Brings the pictures' marks up to date, and tells the host. */
  restyle() {
    const { step, side, heat, mode } = this;
    for (const pane of this.panes) pane.restyle();
    const panes = this.panes.map(({ diagram, picture }) => ({ diagram: diagram.key, view: picture.view }));
    this.host.publish?.(step, { mode, selection: this.pane.selection, side, heat, panes });
  }

  // Selection

  /**
   * In a comparison, a node that has a counterpart also brings up the step of their pair.
   * @param {Pane} pane
   * @param {number | null} item
   * @param {boolean} turnsThePage false for a selection that is only being restored
   */
  async select(pane, item, turnsThePage = true) {
    this.pane.selected = null;
    this.pane = pane;
    pane.selected = item;
    this.reason = null;
    this.restyle();
    if (item !== null && turnsThePage) {
      const step = this.#stepOfPair(pane, item);
      if (step < 0) this.panel.turnToNode();
      else await Promise.all([this.jump(step), this.panel.turnToPair()]);
    }
    await this.inspect();
  }

  /**
   * The step that pairs what a node gives: the present one, or else the first; -1 if there is none.
   * @param {Pane} pane
   * @param {number} node
   */
  #stepOfPair({ isSecond, diagram }, node) {
    if (this.mode !== "compare") return -1;
    /** @param {StepData} step */
    const pairsIt = (step) => {
      const scene = isSecond ? step.counterpart : step;
      return scene?.diagram === diagram.key && scene.nodes.includes(node);
    };
    return pairsIt(this.story.steps[this.step]) ? this.step : this.story.steps.findIndex(pairsIt);
  }

  /**
   * Reveals a node or a group in the pane that has its diagram, and selects it.
   * @param {PlaceData} place
   */
  goTo({ diagram, node }, turnsThePage = true) {
    const [first, second] = this.panes;
    return (isInSecond(diagram) ? second : first).goTo(node, diagram, turnsThePage);
  }

  /**
   * @param {string} name
   * @param {boolean} turnsThePage
   */
  async selectByName(name, turnsThePage) {
    const { pane, panes, story } = this;
    if (name === pane.selection) return;
    if (name === "") return this.select(pane, null);
    const inView = panes.map(({ diagram }) => diagram.key);
    for (const key of [...inView, story.home, MODEL, story.second ?? MODEL]) {
      const diagram = await this.replies.get({ method: "diagram", key });
      const node = diagram.names.indexOf(name);
      if (node >= 0) return this.goTo({ diagram: key, node }, turnsThePage);
    }
    return this.select(pane, null);
  }

  /** Fetches the description of the selected item for the side panel, as it is at the present step. */
  inspect() {
    return this.status.attempt(() => this.showIteration(""));
  }

  /**
   * The same in another iteration of the loops around it. It rejects if that cannot be shown.
   * @param {string} iteration as typed; empty for that of the step
   */
  async showIteration(iteration) {
    const isLatest = this.#inspections.begin();
    const { mode, step, pane } = this;
    let inspection = null;
    if (pane.selected !== null) {
      /** @type {InspectRequest} */
      const request = { method: "inspect", mode, diagram: pane.diagram.key, item: pane.selected, step, iteration };
      inspection = { request, description: await this.status.during(() => this.host.request(request)) };
    }
    if (!isLatest()) return;
    this.iteration = iteration;
    this.panel.describe(inspection);
  }

  /**
   * What gives other tiles of the values that a request has brought; null if the host has no others.
   * @param {SheetRequest["source"]} source
   * @returns {TileSource | null}
   */
  tilesFrom(source) {
    const sheet = this.host.sheet?.bind(this.host);
    if (!sheet) return null;
    return (title, place) => this.status.attempt(() => sheet({ method: "sheet", source, title, ...place }));
  }

  /** @param {Reason | null} reason */
  explain(reason) {
    this.reason = reason;
    this.restyle();
    this.panel.open();
  }

  // Modes and steps

  /**
   * @param {Mode} mode
   * @param {number} [step] by default, where the mode's story opens
   */
  setMode(mode, step) {
    const isLatest = this.#modeChanges.begin();
    return this.status.attempt(async () => {
      const story = await this.replies.get({ method: "story", mode });
      if (!isLatest()) return;
      this.#setStory(mode, story, step ?? story.opening);
      this.side = "difference";
      this.stepper.rebuild();
      this.#openModePage();
      const staysHere = isInModel(this.pane.diagram.key) && isInModel(story.home);
      const isShown = await this.pane.show(staysHere ? this.pane.diagram.key : story.home);
      if (isShown) await Promise.all([this.#revealStep(), this.inspect()]);
    });
  }

  /**
   * @param {Mode} mode
   * @param {StoryData} story
   * @param {number} step
   */
  #setStory(mode, story, step) {
    if (mode !== this.mode || !story.measures.some((measure) => measure === this.heat)) this.heat = story.heat;
    this.mode = mode;
    this.story = story;
    this.step = clamp(step, 0, this.lastStep);
    this.reason = null;
    this.toolbar.update();
  }

  #openModePage() {
    if (this.panel.holdsAForm) return this.panel.open();
    this.panel.open(FIRST_PAGES[this.mode] ?? "steps");
  }

  /** A comparison is of two graphs as they are. */
  get isEditable() {
    return this.mode !== "compare" && this.mode !== "diff";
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
    if (this.pane.selected !== null && this.mode === "execution")
      this.#inspectTimer = setTimeout(() => this.inspect(), 120);
    if (reveal || ["functions", "compare", "diff", "sensitivity"].includes(this.mode)) await this.#revealStep();
    else this.pane.keepStepInView();
  }

  /**
   * Stops playing, and goes to a step wherever it happens.
   * @param {number} step
   */
  jump(step) {
    this.stepper.pause();
    return this.setStep(step, { reveal: true });
  }

  #revealStep() {
    return Promise.all(this.panes.map((pane) => pane.revealStep()));
  }

  /**
   * The next step that concerns a node, or else the first; -1 if there is none.
   * @param {number} node
   */
  stepOf(node) {
    /** @param {StepData} step */
    const concerns = (step) => {
      const { nodes, lit } = seenFrom(this.pane.diagram, step);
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

  /** @param {Measure | null} heat */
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
    if (side === "result") await this.pane.show(this.story.result ?? this.story.home);
    else if (previous === "result") await this.pane.show(this.story.home);
    if (this.follow) await this.#revealStep();
  }
}
