// The explorer in a notebook: its host is the kernel.

const TRAITS = ["mode", "step", "selection"];
const PATIENCE = 4000; // milliseconds without a word from the kernel, after which the user is told why that may be

class KernelHost {
  canFocus = true;
  tools = exportMenu;
  settings = stepperSettings;
  nodeActions = cutActions;
  editPage = editPage;

  constructor(model) {
    Object.assign(this, { model, waiting: new Map(), prefix: Math.random().toString(36), count: 0, reopened: null });
    this.app = new App(this);
    this.listeners = { "msg:custom": (message, buffers) => this.receive(message, buffers), "change:_opening": () => this.reopen() };
    for (const name of TRAITS) this.listeners[`change:${name}`] = () => this.isSending || this.adoptSoon();
    for (const [event, listener] of Object.entries(this.listeners)) model.on(event, listener);
    this.reopen();
  }

  dispose() {
    for (const [event, listener] of Object.entries(this.listeners)) this.model.off(event, listener);
    this.app.dispose();
  }

  request(method, args) {
    const id = `${this.prefix}-${this.count++}`;
    clearTimeout(this.impatience);
    this.impatience = setTimeout(() => this.app.showProgress("Waiting for the kernel, which may be busy with a cell"), PATIENCE);
    return new Promise((resolve, reject) => {
      this.waiting.set(id, { resolve, reject });
      this.model.send({ id, method, arguments: args });
    });
  }

  async receive(message, buffers) {
    clearTimeout(this.impatience);
    if (message.progress) return this.app.showProgress(message.progress);
    const { resolve, reject } = this.waiting.get(message.id) ?? {};
    if (!this.waiting.delete(message.id)) return; // another view of the same widget asked
    const { result, error } = await unpack(buffers[0]);
    if (error === undefined) resolve(result);
    else reject(new Error(error));
  }

  /** While the view catches up with Python, the states that it passes through are not sent back. */
  inTurn(action) {
    this.behind = (this.behind ?? 0) + 1;
    clearTimeout(this.sendLater);
    this.unsent = null;
    const before = this.turn;
    this.turn = this.app.attempt(async () => {
      try {
        await before;
        await action();
      } finally {
        if (--this.behind === 0 && this.app.scene) this.app.restyle();
      }
    });
    return this.turn;
  }

  reopen() {
    this.reopened = this.inTurn(async () => {
      await this.app.open(await unpack(this.model.get("_opening")));
      await this.adopt();
    });
  }

  adoptSoon() {
    this.inTurn(() => this.adopt());
  }

  async adopt() {
    const { app, model } = this;
    if (model.get("mode") !== app.mode) await app.setMode(model.get("mode"), model.get("step"));
    if (model.get("step") !== app.step) await app.setStep(model.get("step"));
    await app.selectByName(model.get("selection"));
  }

  publish(traits, shown) {
    if (this.behind) return;
    // Each message makes the notebook redraw its kernel status, so a quick run of steps is sent only now and then.
    if (!this.unsent) this.unsentSince = performance.now();
    clearTimeout(this.sendLater);
    this.sendLater = setTimeout(() => this.flush(), performance.now() - this.unsentSince > 1000 ? 0 : 100);
    this.unsent = { ...traits, _shown: shown };
  }

  flush() {
    clearTimeout(this.sendLater);
    this.isSending = true;
    for (const [name, value] of Object.entries(this.unsent ?? {})) this.model.set(name, value);
    this.model.save_changes();
    Object.assign(this, { isSending: false, unsent: null });
  }
}

/** JupyterLab and VS Code mark the page's body with their theme, and Colab its root. */
function notebookTheme() {
  const { dataset, classList } = document.body;
  const isDark = dataset.jpThemeLight === "false" || classList.contains("vscode-dark") || document.documentElement.getAttribute("theme") === "dark";
  return isDark ? "dark" : "light";
}

function render({ model, el }) {
  const host = new KernelHost(model);
  const followTheme = () => host.app.setTheme(notebookTheme());
  const themes = new MutationObserver(followTheme);
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-light", "class"] });
  host.app.element.style.height = `${model.get("_height")}px`;
  el.classList.add("wb-holder");
  el.append(host.app.element);
  followTheme();
  return () => {
    themes.disconnect();
    host.dispose();
  };
}

export default { render };
