// The explorer in a notebook: its host is the kernel.

/** @import { Host } from "./app.js" */
/** @import { EditRequest, Failure, FeedData, KernelRequest, Mode, NoticeMessage } from "./protocol.js" */
/** @import { ProgressMessage, Replies } from "./protocol.js" */
/** @import { ReplyMessage, RequestMessage, Shown, Success, WidgetState, Wording } from "./protocol.js" */
import { App } from "./app.js";
import { html } from "./dom.js";
import { EditPage, cutActions, exportMenu, modeSettings } from "./editor.js";
import { feedControls } from "./feeding.js";
import { unpack } from "./util.js";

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
 * @property {(message: RequestMessage | NoticeMessage) => void} send
 * @property {(event: string, listener: Function) => void} on
 * @property {(event: string, listener: Function) => void} off
 */

// In milliseconds
const PATIENCE = 4000; // without a word from the kernel, after which the user is told why that may be
const SEND_DELAY = 100;
const LONGEST_SEND_DELAY = 1000;
const GRACE = 2000; // in which a view that was removed may come back, as when its cell is moved

const KERNEL_IS_GONE = "This explorer's kernel is gone. Run the cell to explore the graph.";
const USUAL_HEIGHT = "clamp(460px, 100vh - 170px, 640px)"; // the notebook's own bars take the rest of a low window

/** @implements {Host} */
export class KernelHost {
  canLayOut = true;
  /** @type {App} */
  app;
  choices;
  #editPage;
  /** Why the latest edit fails; empty if it succeeds. */
  #editFailure = Promise.resolve("");

  /**
   * What to do with the outcome of each request that is under way, by its id.
   * @type {Map<string, (outcome: Success | Failure) => void>}
   */
  #waiting = new Map();
  /** Every view of a widget hears every reply, so each has ids of its own. */
  #idPrefix = Math.random().toString(36);
  #requestCount = 0;
  #patienceTimer = 0;
  #isKernelGone = false;

  /** The latest of the changes from Python, which are taken over one after another. */
  #catchingUp = Promise.resolve();
  #changesBehind = 0;

  /** @type {{ step: number, shown: Shown } | null} */
  #unsent = null;
  #unsentSince = 0;
  #sendTimer = 0;
  #isSending = false;

  #listeners = {
    "msg:custom": this.#receive.bind(this),
    "comm:close": () => this.#onKernelGone(),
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
    this.app.dispose();
  }

  // Its part of the page

  /** @param {Wording} text */
  spell(text) {
    return typeof text === "string" ? text : text.plain;
  }

  tools() {
    return exportMenu(this);
  }

  settings() {
    return modeSettings(this);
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
    return feedControls(this, feed);
  }

  // Requests

  /**
   * @template {KernelRequest} R
   * @param {R} request
   */
  async request(request) {
    this.#requestCount += 1;
    const id = `${this.#idPrefix}-${this.#requestCount}`;
    clearTimeout(this.#patienceTimer);
    this.#patienceTimer = setTimeout(() => {
      this.app.status.showProgress("Waiting for the kernel, which may be busy with a cell");
    }, PATIENCE);
    /** @type {Success | Failure} */
    const outcome = await new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      if (!this.#reachesKernel(() => this.#model.send({ id, request }))) this.#onKernelGone();
    });
    if ("error" in outcome) throw new Error(outcome.error);
    return /** @type {Replies[R["method"]]} */ (outcome.reply);
  }

  cancel() {
    this.#reachesKernel(() => this.#model.send({ notice: "cancel" }));
  }

  /** @param {() => void} send */
  #reachesKernel(send) {
    try {
      if (!this.#isKernelGone) send();
    } catch {
      this.#isKernelGone = true; // a closed comm says only "Cannot send"
    }
    return !this.#isKernelGone;
  }

  #onKernelGone() {
    this.#isKernelGone = true;
    clearTimeout(this.#patienceTimer);
    for (const resolve of this.#waiting.values()) resolve({ error: KERNEL_IS_GONE });
    this.#waiting.clear();
  }

  /**
   * @param {ProgressMessage | ReplyMessage} message
   * @param {BlobPart[]} buffers
   */
  async #receive(message, buffers) {
    clearTimeout(this.#patienceTimer);
    if ("progress" in message) {
      this.app.status.showProgress(message.progress);
      return;
    }
    const resolve = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if (resolve) resolve(await unpack(buffers[0]));
  }

  /**
   * Asks for an edit. If it is made, the kernel sends a new state before its reply, and this waits until that shows.
   * @param {EditRequest} request
   */
  edit(request) {
    const editing = this.request(request).then(() => this.#catchingUp);
    this.#editFailure = editing.then(
      () => "",
      (error) => String(error.message),
    );
    return this.app.status.attempt(() => editing);
  }

  /** Waits for the latest edit, and gives its error, if it has one that has not been asked for yet. */
  async failureOfLastEdit() {
    const failure = this.#editFailure;
    const text = await failure;
    if (this.#editFailure === failure) this.#editFailure = Promise.resolve("");
    return text;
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
    this.#reachesKernel(() => this.#model.save_changes());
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
