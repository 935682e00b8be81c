// The modes, the search, and what floats over the canvas.

const MODES = { graph: "Graph", shapes: "Shapes", folding: "Folding", execution: "Execution", functions: "Functions" };
const MOST_HITS = 60;
const STATES = {
  graph: { error: "contradiction" },
  shapes: { waiting: "not visited yet", error: "contradiction" },
  folding: { removed: "removed", added: "added or changed" },
  execution: { waiting: "waiting", ready: "ready", running: "running", plain: "done", dead: "dead", error: "failed, or first NaN" },
  functions: { added: "new in this stage", leaving: "gone in the next" },
};
const KEYS = {
  "Drag, wheel, arrows": "pan",
  "Ctrl+wheel, + −": "zoom",
  "F, 0": "fit, start",
  "Double-click, Enter": "open, close, go in",
  Backspace: "go out",
  "/": "search",
  ", . Space": "back, forward, play",
};

/** A test for names and ops. Text between slashes, or with a pattern's signs in it, is also a regular expression. */
function matcher(query) {
  const [, between] = query.match(/^\/(.+)\/$/) ?? [];
  const lower = query.toLowerCase();
  let pattern = null;
  try {
    if (between || /[*+?^$|[(\\]/.test(query)) pattern = new RegExp(between ?? query, "i");
  } catch {
    // not a pattern, so it is looked for as it is
  }
  return (text) => text.toLowerCase().includes(lower) || Boolean(pattern?.test(text));
}

class Search {
  constructor(app) {
    Object.assign(this, { app, hits: [], position: -1 });
    this.field = html("input", {
      type: "search",
      placeholder: "Search name, op or /regex/",
      "aria-label": "Search",
      spellcheck: "false",
      oninput: () => this.find(),
      onfocus: () => this.find(),
      onblur: () => (this.list.hidden = true),
      onkeydown: (event) => this.onKey(event),
    });
    this.list = html("div", { class: "wb-hits", hidden: true, onpointerdown: (event) => event.preventDefault() });
    this.element = html("div", { class: "wb-search" }, this.field, this.list);
  }

  find() {
    const [query, { names, ops, root }] = [this.field.value.trim(), this.app.sheet];
    const [matches, lower] = [matcher(query), query.toLowerCase()];
    const ranks = [[], [], []]; // the very name, then the very op or last part, then the rest
    for (let item = 0; query && item < names.length; item++) {
      const [name, op] = [names[item], ops[item] ?? ""];
      if (item === root || !(matches(name) || matches(op))) continue;
      const isNear = op.toLowerCase() === lower || name.toLowerCase().endsWith(`/${lower}`);
      ranks[name === query ? 0 : isNear ? 1 : 2].push(item);
    }
    Object.assign(this, { hits: ranks.flat(), position: -1 });
    const row = (item, position) =>
      button([html("span", {}, html("bdi", {}, names[item])), html("small", {}, ops[item] ?? "scope")], () => this.choose(position));
    const count = this.hits.length ? `${number(this.hits.length)} found. Enter goes to the next.` : "Nothing found in this graph.";
    refill(this.list, html("p", {}, count), this.hits.slice(0, MOST_HITS).map(row));
    this.list.hidden = !query;
  }

  choose(position, { keepList = false } = {}) {
    this.position = (position + this.hits.length) % this.hits.length;
    this.list.querySelectorAll("button").forEach((row, n) => row.setAttribute("aria-selected", n === this.position));
    this.list.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest" });
    this.list.hidden = !keepList;
    this.app.goTo(this.hits[this.position]);
  }

  onKey(event) {
    const move = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") this.app.canvas.element.focus();
    if (!move || !this.hits.length) return;
    event.preventDefault();
    this.choose(Math.max(this.position, move < 0 ? 0 : -1) + move, { keepList: event.key !== "Enter" });
  }
}

function legend(mode) {
  const sample = (...shapes) => svg("svg", { class: "wb-scene", width: 26, height: 14 }, shapes);
  const box = (className, fillClass) =>
    sample(
      svg("g", { class: `wb-box ${className}` },
        svg("g", { class: "wb-face" }, svg("rect", { class: fillClass, x: 2, y: 2, width: 22, height: 10, rx: 3 })),
        svg("rect", { class: className.includes("wb-ringed") ? "wb-ring" : "wb-outline", x: 2, y: 2, width: 22, height: 10, rx: 3 })),
    );
  const line = (kind) => sample(svg("g", { class: `wb-edge edge-${kind}` }, svg("path", { d: "M1 7h24" })));
  const entries = [
    ...Object.entries(LOOK.kinds).map(([key, meaning]) => [box(`kind-${key}`, "wb-header"), meaning]),
    [box("kind-group", "wb-card"), "scope or group"],
    [line("data"), "data"],
    [line("control"), "control edge"],
    [line("loop"), "next iteration"],
    [box("wb-ringed current", "wb-card"), "this step"],
    [box("wb-ringed lit", "wb-card"), "its subgraph, or a reason"],
    ...Object.entries(STATES[mode]).map(([state, meaning]) => [box(`kind-layer is-${state}`, "wb-header"), meaning]),
    [html("span", { class: "wb-unknown" }, "[?1]"), "not settled by the inputs"],
  ];
  const keys = Object.entries(KEYS).map(([key, meaning]) => [html("kbd", {}, key), html("span", {}, meaning)]);
  return [
    html("div", { class: "wb-swatches" }, entries.map(([picture, meaning]) => html("div", {}, picture, meaning))),
    html("div", { class: "wb-keys" }, keys),
  ];
}

class Toolbar {
  constructor(app) {
    this.app = app;
    this.search = new Search(app);
    this.modes = html("div");
    this.element = html(
      "header",
      { class: "wb-toolbar" },
      this.modes,
      this.search.element,
      app.host.tools(app),
      iconButton("panel", "Show or hide the side panel", () => app.element.classList.toggle("wb-wide")),
      iconButton("enlarge", "Full screen", () =>
        app.attempt(() => (document.fullscreenElement ? document.exitFullscreen() : app.element.requestFullscreen())),
      ),
    );
    const { camera } = app.canvas;
    this.crumbs = html("nav", { class: "wb-crumbs", "aria-label": "Breadcrumb" });
    this.legend = html("div", { class: "wb-legend", hidden: true });
    const controls = html(
      "div",
      { class: "wb-controls" },
      iconButton("plus", "Zoom in", () => camera.zoom(1.25)),
      iconButton("minus", "Zoom out", () => camera.zoom(0.8)),
      iconButton("fit", "Fit", () => camera.fit()),
      button("Legend", () => (this.legend.hidden = !this.legend.hidden)),
    );
    this.overlays = [this.crumbs, controls, this.legend, camera.minimap];
  }

  update() {
    const { app } = this;
    const { sheet, scene } = app;
    const modes = Object.entries(MODES).filter(([key]) => key !== "functions" || app.overview.functions || app.mode === key);
    refill(this.modes, tabs("wb-modes", Object.fromEntries(modes), app.mode, (mode) => app.setMode(mode)));
    refill(this.legend, legend(app.mode));
    const crumb = (title, onclick) => button(html("bdi", {}, title), onclick, { title });
    refill(
      this.crumbs,
      sheet.trail.map(([key, title, call], position) => {
        const isElided = position > 0 && position < sheet.trail.length - 1;
        return button(isElided ? "…" : html("bdi", {}, title), () => app.leaveTo(key, call), { title });
      }),
      crumb(sheet.title, () => app.resetView()),
      scene.view.root !== null && crumb(sheet.names[scene.view.root], () => app.activate(scene.view.root)),
      app.focus && button([app.focus.title, icon("close")], () => app.resetView(), { class: "wb-chip", title: "Show everything" }),
    );
  }
}
