// The keys that work while the focus is in the explorer, and not in a field.

/** @import { App } from "./app.js" */

/** As the legend lists them. */
export const KEY_HELP = {
  "Drag, wheel, arrows": "pan",
  "Ctrl+wheel, + −": "zoom",
  "F, 0": "fit, start",
  "Double-click, Enter": "open, close, go in",
  Backspace: "go out",
  "/": "search",
  ", . Space": "back, forward, play",
};

/** @type {Record<string, (app: App) => unknown>} */
const ACTIONS = {
  ArrowLeft: (app) => app.pane.canvas.camera.pan(60, 0),
  ArrowRight: (app) => app.pane.canvas.camera.pan(-60, 0),
  ArrowUp: (app) => app.pane.canvas.camera.pan(0, 60),
  ArrowDown: (app) => app.pane.canvas.camera.pan(0, -60),
  "+": (app) => app.pane.canvas.camera.zoomIn(),
  "=": (app) => app.pane.canvas.camera.zoomIn(),
  "-": (app) => app.pane.canvas.camera.zoomOut(),
  f: (app) => app.pane.canvas.camera.fit(),
  0: (app) => app.pane.canvas.camera.start(),
  "/": (app) => app.toolbar.search.field.focus(),
  ",": (app) => app.setStep(app.step - 1),
  ".": (app) => app.setStep(app.step + 1),
  " ": (app) => app.stepper.togglePlay(),
  Escape: (app) => app.select(app.pane, null),
  Enter: (app) => {
    if (app.pane.selected !== null) app.pane.activate(app.pane.selected);
  },
  Backspace: (app) => {
    const caller = app.pane.diagram.trail.at(-1);
    if (caller) app.pane.leaveTo(caller);
  },
};

const FIELDS = 'select, input:is([type="text"], [type="search"])';

/**
 * Whether a key is the notebook's: Ctrl+S anywhere, and outside a field Shift+Enter and whatever else has a modifier.
 * @param {KeyboardEvent} event
 */
function isForTheNotebook({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
  if (target instanceof Element && target.matches(FIELDS)) return (ctrlKey || metaKey) && key.toLowerCase() === "s";
  return ctrlKey || metaKey || altKey || (shiftKey && key === "Enter");
}

/**
 * JupyterLab acts on every key, such as `d d`, unless its very target says otherwise. This must hear of it first.
 * @param {HTMLElement} explorer
 * @param {KeyboardEvent} event
 */
export function guardKey(explorer, event) {
  const { target } = event;
  if (target instanceof Element && explorer.contains(target)) {
    target.toggleAttribute("data-lm-suppress-shortcuts", !isForTheNotebook(event));
  }
}

/** @param {KeyboardEvent} event */
function isForItsTarget({ key, target }) {
  if (!(target instanceof Element)) return false;
  if (target.matches(FIELDS)) return true;
  if (target.matches('[type="range"]')) return key.startsWith("Arrow");
  return (key === "Enter" || key === " ") && target.matches("button, input, summary, tr");
}

/**
 * After a click on a button, gives the keys back to the canvas. The button may be gone by then, and its focus with it.
 * @param {App} app
 * @param {MouseEvent} event
 */
export function onClick(app, { target, detail }) {
  const control = target instanceof Element ? target.closest('button, tr, [type="checkbox"]') : null;
  const focused = document.activeElement;
  const wasClicked = detail > 0 && focused === control;
  if (control && (wasClicked || focused === document.body)) app.pane.canvas.element.focus({ preventScroll: true });
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 */
export function onKey(app, event) {
  const action = ACTIONS[event.key];
  if (!action || isForTheNotebook(event) || isForItsTarget(event)) return;
  event.preventDefault();
  event.stopPropagation();
  action(app);
}
