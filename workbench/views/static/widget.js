// The explorer in a notebook: its host is the kernel.

/** @import { Host } from "./app.js" */
/** @import { EditRequest, FeedData, KernelRequest, Mode, NoticeMessage, PollMessage } from "./protocol.js" */
/** @import { RequestMessage, SheetRequest, Shown, WidgetState, Wording } from "./protocol.js" */
import { App } from "./app.js";
import { Connection } from "./connection.js";
import { html } from "./dom.js";
import { EditPage, cutActions } from "./editor.js";
import { exportMenu } from "./exporting.js";
import { FeedControls, allFeedsField } from "./feeding.js";
import { InputsForm } from "./inputs.js";
import { ModeSettings } from "./settings.js";
import { kept, unpack } from "./util.js";

/**
 * The widget's traits in Python.
 * @typedef {object} Traits
 * @property {Mode} mode
 * @property {number} step
 * @property {string} selection
 * @property {number | null} _height
 * @property {string} _key
 * @property {BlobPart} _state
 * @property {Shown} _shown
 */

/**
 * The part of anywidget's model that is used here.
 * @typedef {object} Model
 * @property {<Name extends keyof Traits>(name: Name) => Traits[Name]} get
 * @property {<Name extends keyof Traits>(name: Name, value: Traits[Name]) => void} set
 * @property {() => void} save_changes
 * @property {(message: RequestMessage | PollMessage | NoticeMessage) => void} send
 * @property {(event: string, listener: Function) => void} on
 * @property {(event: string, listener: Function) => void} off
 */

// In milliseconds
const SEND_DELAY = 100;
const LONGEST_SEND_DELAY = 1000;
const GRACE = 2000; // in which a view that was removed may come back, as when its cell is moved

const USUAL_HEIGHT = "clamp(460px, 100vh - 170px, 640px)"; // the notebook's own bars take the rest of a low window

/** @implements {Host} */
export class KernelHost {
  canLayOut = true;
  /** @type {App} */
  app;
  choices;
  inputs = new InputsForm(this);
  #settings = new ModeSettings(this);
  #editPage;
  #allFeeds = allFeedsField(this);
  /** @type {Map<string, FeedControls>} */
  #feedControls = new Map();

  #connection;

  /** The latest of the changes from Python, which are taken over one after another. */
  #catchingUp = Promise.resolve();
  #changesBehind = 0;

  /** @type {{ step: number, shown: Shown } | null} */
  #unsent = null;
  #unsentSince = 0;
  #sendTimer = 0;
  #isSending = false;

  #listeners = {
    "change:_state": () => this.#catchUp(() => this.#reopen()),
    "change:mode": () => this.#onTraitChange(),
    "change:step": () => this.#onTraitChange(),
    "change:selection": () => this.#onTraitChange(),
  };
  #model;

  /**
   * @param {Model} model
   * @param {HTMLElement} element
   * @param {WidgetState} state
   */
  constructor(model, element, { opening, choices }) {
    this.#model = model;
    this.#connection = new Connection(model, (text) => this.app.status.showProgress(text));
    this.choices = choices;
    this.#editPage = new EditPage(this);
    this.app = new App(this, element, opening);
    for (const [event, listener] of Object.entries(this.#listeners)) model.on(event, listener);
    this.#catchUp(async () => {
      this.app.start();
      await this.#adoptTraits(true);
    });
  }

  dispose() {
    for (const [event, listener] of Object.entries(this.#listeners)) this.#model.off(event, listener);
    this.#connection.dispose();
    this.app.dispose();
  }

  // Its part of the page

  /** @param {Wording} text */
  spell(text) {
    return String(text);
  }

  tools() {
    return exportMenu(this);
  }

  settings() {
    return this.#settings.contents();
  }

  /** @param {number} node */
  nodeActions(node) {
    return cutActions(this, node);
  }

  /** @param {number} step */
  pairValues(step) {
    return this.request({ method: "pair", step });
  }

  editPage() {
    return this.#editPage.contents();
  }

  /** @param {FeedData | null} feed */
  feedControls(feed) {
    if (feed) return kept(this.#feedControls, feed.name, () => new FeedControls(this, feed)).contents(feed);
    this.#allFeeds.show("");
    return this.#allFeeds.element;
  }

  // Requests

  /**
   * @template {KernelRequest} R
   * @param {R} request
   */
  request(request) {
    return this.#connection.request(request);
  }

  cancel() {
    this.#connection.cancel();
  }

  /**
   * Asks for an edit, and rejects if it is refused. Else the kernel sends a new state, and this waits until that shows.
   * @param {EditRequest} request
   */
  submit(request) {
    return this.app.status.during(async () => {
      await this.request(request);
      await this.#catchingUp;
    });
  }

  /**
   * The same for an edit that has no field to show a refusal at. It resolves to whether the edit was made.
   * @param {EditRequest} request
   */
  async edit(request) {
    return (await this.app.status.attempt(() => this.submit(request).then(() => true))) ?? false;
  }

  async fit() {
    if (await this.edit({ method: "fit" })) this.inputs.revert();
  }

  /** @param {SheetRequest} request */
  sheet(request) {
    return this.request(request);
  }

  // From Python

  /**
   * Takes over a change after those before it. The states that the view passes through meanwhile are not sent back.
   * @param {() => Promise<void>} change
   */
  #catchUp(change) {
    this.#changesBehind += 1;
    clearTimeout(this.#sendTimer);
    this.#unsent = null;
    const earlier = this.#catchingUp;
    this.#catchingUp = this.app.status.attempt(async () => {
      try {
        await earlier;
        await change();
      } finally {
        this.#changesBehind -= 1;
        if (this.#changesBehind === 0) this.app.restyle();
      }
    });
  }

  #onTraitChange() {
    if (!this.#isSending) this.#catchUp(() => this.#adoptTraits(true));
  }

  async #reopen() {
    /** @type {WidgetState} */
    const { opening, choices } = await unpack(this.#model.get("_state"));
    this.choices = choices;
    this.#editPage.onEdit();
    await this.app.reopen(opening);
    await this.#adoptTraits(false);
  }

  /** @param {boolean} turnsThePage whether another selection brings its page forward */
  async #adoptTraits(turnsThePage) {
    const { app } = this;
    const model = this.#model;
    if (model.get("mode") !== app.mode) await app.setMode(model.get("mode"), model.get("step"));
    if (model.get("step") !== app.step) await app.setStep(model.get("step"));
    await app.selectByName(model.get("selection"), turnsThePage);
  }

  // To Python

  /**
   * Each message makes the notebook redraw its kernel status, so a quick run of steps is sent only now and then.
   * @param {number} step
   * @param {Shown} shown
   */
  publish(step, shown) {
    if (this.#changesBehind > 0) return;
    if (!this.#unsent) this.#unsentSince = performance.now();
    this.#unsent = { step, shown };
    const isOverdue = performance.now() - this.#unsentSince > LONGEST_SEND_DELAY;
    clearTimeout(this.#sendTimer);
    this.#sendTimer = setTimeout(() => this.flush(), isOverdue ? 0 : SEND_DELAY);
  }

  /** Sends now what has been published. */
  flush() {
    clearTimeout(this.#sendTimer);
    if (!this.#unsent) return;
    const { step, shown } = this.#unsent;
    this.#unsent = null;
    this.#isSending = true;
    this.#model.set("mode", shown.mode);
    this.#model.set("step", step);
    this.#model.set("selection", shown.selection);
    this.#model.set("_shown", shown);
    this.#connection.saveChanges();
    this.#isSending = false;
  }
}

/** JupyterLab and VS Code mark the page's body with their theme, and Colab its root. */
function notebookTheme() {
  const { body, documentElement } = document;
  const isDark =
    body.dataset.jpThemeLight === "false" ||
    body.classList.contains("vscode-dark") ||
    documentElement.getAttribute("theme") === "dark";
  return isDark ? "dark" : "light";
}

/**
 * Called by anywidget for each view of the widget. It gives the function that removes the view.
 * @param {{ model: Model, el: HTMLElement }} view
 */
async function render({ model, el }) {
  const height = model.get("_height");
  const element = html("div", {
    class: "wb",
    "data-key": model.get("_key"),
    "data-theme": notebookTheme(),
    style: `height: ${height === null ? USUAL_HEIGHT : `${height}px`}`,
  });
  el.classList.add("wb-holder");
  el.append(element);

  const host = new KernelHost(model, element, await latestState(model));
  const themes = new MutationObserver(() => {
    element.dataset.theme = notebookTheme();
    host.app.repaint();
  });
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-light", "class"] });
  viewCount += 1;
  notify(model, "shown");
  return () => {
    themes.disconnect();
    host.dispose();
    viewCount -= 1;
    setTimeout(() => viewCount === 0 && notify(model, "gone"), GRACE);
  };
}

/** Each widget loads these modules for itself, so this counts the views of one. */
let viewCount = 0;

/**
 * @param {Model} model
 * @param {NoticeMessage["notice"]} notice
 */
function notify(model, notice) {
  try {
    model.send({ notice });
  } catch {
    // a kernel that is gone need not know
  }
}

/**
 * Unpacking takes a moment, in which another view of the widget may make an edit.
 * @param {Model} model
 * @returns {Promise<WidgetState>}
 */
async function latestState(model) {
  const packed = model.get("_state");
  const state = await unpack(packed);
  return packed === model.get("_state") ? state : latestState(model);
}

export default { render };
