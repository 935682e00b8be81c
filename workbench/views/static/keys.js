// The keys that work while the canvas has the focus.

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
  ArrowLeft: (app) => app.canvas.camera.pan(60, 0),
  ArrowRight: (app) => app.canvas.camera.pan(-60, 0),
  ArrowUp: (app) => app.canvas.camera.pan(0, 60),
  ArrowDown: (app) => app.canvas.camera.pan(0, -60),
  "+": (app) => app.canvas.camera.zoomIn(),
  "=": (app) => app.canvas.camera.zoomIn(),
  "-": (app) => app.canvas.camera.zoomOut(),
  f: (app) => app.canvas.camera.fit(),
  0: (app) => app.canvas.camera.start(),
  "/": (app) => app.toolbar.search.field.focus(),
  ",": (app) => app.setStep(app.step - 1),
  ".": (app) => app.setStep(app.step + 1),
  " ": (app) => app.stepper.togglePlay(),
  Escape: (app) => app.select(null),
  Enter: (app) => {
    if (app.selected !== null) app.activate(app.selected);
  },
  Backspace: (app) => {
    const caller = app.diagram.trail.at(-1);
    if (caller) app.leaveTo(caller);
  },
};

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 */
export function onKey(app, event) {
  const action = ACTIONS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  action(app);
}
