// The explorer's state, and what each action does to it.
//
// The `host` is the kernel or a report. It answers `request(method, arguments)`, hears of changes through `publish`,
// and adds its own controls. A *sheet* is one graph, a *scene* is the laid-out part of it that is open, and a *story*
// has the steps of one mode.

class App {
  constructor(host) {
    Object.assign(this, { host, mode: "graph", step: 0, selected: null, question: null, chain: [], focus: null });
    Object.assign(this, { follow: false, heat: false, side: "difference", pending: 0, tickets: {} });
    this.canvas = new Canvas(this);
    this.panel = new SidePanel(this);
    this.stepper = new Stepper(this);
    this.toolbar = new Toolbar(this);
    this.banner = html("div", { class: "wb-banner", role: "alert", hidden: true });
    this.progress = html("div", { class: "wb-progress", role: "status", hidden: true });
    const stage = html("div", { class: "wb-stage" }, this.canvas.element, this.toolbar.overlays, this.progress, this.banner);
    const main = html("main", {}, stage, this.panel.element);
    this.element = html("div", { class: "wb" }, this.toolbar.element, main, this.stepper.element);
    // JupyterLab acts on keys too, unless the very element that has the focus says otherwise.
    this.element.addEventListener("focusin", (event) => (event.target.dataset.lmSuppressShortcuts = "true"));
    this.canvas.element.addEventListener("keydown", (event) => this.onKey(event));
    this.sizes = new ResizeObserver(() => this.onResize());
    this.sizes.observe(stage);
  }

  /** Starts on a graph, from the answers that the host has sent ahead. After an edit, the view stays if it can. */
  async open({ overview, mode, story, sheet, scene }) {
    const isSame = this.sheet?.key === sheet.key && String(this.sheet.names) === String(sheet.names);
    const view = isSame ? this.scene.view : null;
    Object.assign(this, { overview, mode, story, step: story.opening, question: null, chain: [], tickets: {} });
    Object.assign(this, { answers: new Map(), views: new Map() });
    this.answers.set(JSON.stringify(["sheet", { key: sheet.key }]), sheet);
    if (!isSame) Object.assign(this, { selected: null, focus: null, sheet: null });
    if (this.side === "result") this.side = "difference";
    this.stepper.rebuild();
    if (view) await this.show(sheet.key, { view });
    else this.present(sheet, scene);
    this.panel.open(this.opened ? undefined : mode === "graph" ? "overview" : "steps");
    this.opened = true;
    await this.inspect();
  }

  dispose() {
    this.stepper.pause();
    this.sizes.disconnect();
  }

  // Asking the host

  /** Runs an action, with a sign of progress if it is slow, and shows its error if it fails. */
  async attempt(action) {
    if (this.pending++ === 0) this.showProgress("Working");
    this.element.setAttribute("aria-busy", "true");
    try {
      return await action();
    } catch (error) {
      refill(this.banner, html("p", {}, error.message), iconButton("close", "Dismiss", () => (this.banner.hidden = true)));
      this.banner.hidden = false;
      this.stepper.pause();
    } finally {
      this.progress.hidden = --this.pending === 0;
      this.element.setAttribute("aria-busy", String(this.pending > 0));
    }
  }

  showProgress(text) {
    this.progress.textContent = text;
    this.progress.hidden = this.pending === 0;
  }

  async remembered(method, args) {
    const [key, answers] = [JSON.stringify([method, args]), this.answers];
    if (!answers.has(key)) answers.set(key, await this.host.request(method, args));
    const answer = answers.get(key);
    if (answers.size > 200) answers.delete(answers.keys().next().value);
    return answer;
  }

  /** Gives a test of whether this is still the latest request of its kind. */
  ticket(kind) {
    const mine = (this.tickets[kind] = {});
    return () => this.tickets[kind] === mine;
  }

  // Sheets and scenes

  /** Shows a sheet, changed as `change` says. Resolves to whether it did. A `passing` view is not kept for later. */
  show(key, change = {}, { passing = false } = {}) {
    const isLatest = this.ticket("scene");
    const view = passing || key !== this.sheet?.key ? (this.views.get(key) ?? null) : this.scene.view;
    return this.attempt(async () => {
      const args = { mode: this.mode, sheet: key, view, ...change };
      const [sheet, scene] = await Promise.all([this.remembered("sheet", { key }), this.remembered("scene", args)]);
      if (isLatest()) this.present(sheet, scene, passing);
      return isLatest();
    });
  }

  present(sheet, scene, passing = false) {
    const isNew = sheet.key !== this.sheet?.key;
    if (isNew) {
      const found = this.selected === null ? -1 : sheet.names.indexOf(this.selection);
      Object.assign(this, { selected: found < 0 ? null : found, focus: null, question: null, chain: [] });
    }
    if (this.host.canFocus && scene.view.only === null) this.focus = null;
    Object.assign(this, { sheet, scene });
    if (!passing) this.views.set(sheet.key, scene.view);
    this.canvas.camera.measure();
    this.canvas.draw(sheet, scene);
    if (isNew) this.startCamera();
    else this.canvas.camera.pan(0, 0);
    this.toolbar.update();
    this.restyle();
    if (isNew) this.inspect();
  }

  startCamera() {
    this.canvas.camera.measure();
    this.isPlaced = this.canvas.camera.size.height > 0; // a widget may be drawn before it is on the page
    this.canvas.camera.start();
    this.keepStepInView();
  }

  onResize() {
    if (!this.scene) return;
    this.canvas.camera.measure();
    if (this.isPlaced) this.canvas.camera.pan(0, 0);
    else this.startCamera();
    this.repaint();
  }

  repaint() {
    this.stepper.timeline?.draw();
    this.canvas.camera.drawMap();
  }

  setTheme(theme) {
    this.element.dataset.theme = theme;
    this.repaint();
  }

  restyle() {
    const [current, lit] = this.momentHere();
    const { step, side, heat, mode, selection } = this;
    const [selected, focus] = [this.selected === null ? [] : [this.selected], this.host.canFocus ? null : this.focus?.nodes];
    this.canvas.restyle({ step, side, heat, current, lit: this.question ? this.chain : lit, selected, focus });
    this.host.publish({ mode, step, selection }, { mode, selection, side, heat, sheet: this.sheet.key, view: this.scene.view });
  }

  restate(text) {
    return this.host.restate?.(text) ?? text;
  }

  /** Opens or closes a group, or enters the function that a node calls. */
  async activate(item) {
    const before = this.canvas.holder(item)?.box;
    if (item < this.sheet.root) {
      const calls = before?.rows.filter(([kind]) => kind === "function") ?? [];
      if (before?.kind === "outside") return this.goTo(item);
      return calls.length && this.enter(item, (calls.find(([, , key]) => key === "body") ?? calls[0])[3]);
    }
    const inside = this.sheet.parent.findIndex((parent, child) => parent === item && this.isInFocus(child));
    if (!(await this.show(this.sheet.key, this.canvas.frames.has(item) ? { close: item } : { reveal: [inside] }))) return;
    const after = this.canvas.holder(item)?.box;
    if (before && after && this.scene.view.root === null) this.canvas.camera.hold(before, after);
    if (after) this.canvas.camera.keepInView(after);
    if (this.panel.page === "node") this.panel.open();
  }

  enter(node, position) {
    return this.show(`${this.sheet.key}/${node}.${position}`);
  }

  async leaveTo(key, call) {
    if (await this.show(key, { reveal: [call] })) this.canvas.camera.keepInView(this.canvas.holder(call).box);
  }

  async resetView() {
    this.focus = null;
    if (await this.show(this.sheet.key, { view: null })) this.startCamera();
  }

  // Selection and focus

  get selection() {
    return this.selected === null ? "" : this.sheet.names[this.selected];
  }

  select(item) {
    Object.assign(this, { selected: item, question: null, chain: [] });
    this.restyle();
    return this.inspect(item !== null);
  }

  /** Reveals an item, centres it and selects it. */
  async goTo(item, key = this.sheet.key) {
    const isThere = key === this.sheet.key && this.canvas.shows(item);
    if (!isThere && !(await this.show(key, { reveal: [item] }))) return;
    this.canvas.camera.centreToRead(this.canvas.holder(item).box);
    await this.select(item);
  }

  async selectByName(name) {
    if (name === this.selection) return;
    for (const key of name ? [this.sheet.key, this.story.home, "graph"] : []) {
      const item = (await this.remembered("sheet", { key })).names.indexOf(name);
      if (item >= 0) return this.goTo(item, key);
    }
    await this.select(null);
  }

  inspect(bringForward = false) {
    const isLatest = this.ticket("inspect");
    return this.attempt(async () => {
      const args = { mode: this.mode, sheet: this.sheet.key, item: this.selected, step: this.step };
      const about = this.selected === null ? null : await this.host.request("inspect", args);
      if (!isLatest()) return;
      this.panel.about = about;
      if (bringForward) this.panel.body.scrollTop = 0;
      if (bringForward || this.panel.page === "node") this.panel.open("node");
    });
  }

  explain(question, chain) {
    Object.assign(this, { question, chain });
    this.restyle();
    this.panel.open();
  }

  searchFor(query) {
    this.toolbar.search.field.value = query;
    this.toolbar.search.field.focus();
  }

  focusOn(kind, item) {
    const { sources, parent, root, names } = this.sheet;
    const users = sources.map(() => []);
    sources.forEach((list, node) => list.forEach((source) => users[source]?.push(node)));
    const liesIn = (node) => node === item || (node >= 0 && liesIn(parent[node]));
    const start = item < root ? [item] : [...sources.keys()].filter(liesIn);
    const reach = (edges, depth) => {
      const found = new Set(start);
      for (let edge = start; edge.length && depth-- > 0; ) {
        edge = edge.flatMap((node) => edges[node]).filter((node) => node >= 0 && !found.has(node) && found.add(node));
      }
      return [...found];
    };
    const up = reach(sources, { neighbours: 2, ancestors: Infinity }[kind] ?? 0);
    const down = reach(users, { neighbours: 2, descendants: Infinity }[kind] ?? 0);
    return this.setFocus(`${kind} of ${names[item].split("/").at(-1)}`, [...new Set([...up, ...down])]);
  }

  /** The kernel lays the nodes out on their own. A report cannot, so there the rest fades. */
  async setFocus(title, nodes) {
    this.focus = { title: `Only ${title}`, nodes };
    const reveal = this.selected === null || !this.isInFocus(this.selected) ? [] : [this.selected];
    if (!(await this.show(this.sheet.key, { focus: nodes, reveal }))) return;
    this.canvas.camera.start();
    const selected = this.canvas.holder(this.selected ?? -1);
    if (selected) this.canvas.camera.keepInView(selected.box);
  }

  isInFocus(item) {
    if (!this.focus || !this.host.canFocus) return true;
    if (!this.focus.items) {
      const items = (this.focus.items = new Set());
      for (let above of this.focus.nodes) for (; above >= 0 && !items.has(above); above = this.sheet.parent[above]) items.add(above);
    }
    return this.focus.items.has(item);
  }

  // Modes and steps

  setMode(mode, step) {
    const isLatest = this.ticket("mode");
    return this.attempt(async () => {
      const story = await this.remembered("story", { mode });
      if (!isLatest()) return;
      const staysHere = this.sheet.key.startsWith("graph") && story.home.startsWith("graph");
      const key = staysHere ? this.sheet.key : story.home;
      step = clamp(step ?? story.opening, 0, story.moments.length - 1);
      Object.assign(this, { mode, story, step, side: "difference", question: null });
      this.banner.hidden = true;
      this.stepper.rebuild();
      this.panel.open(mode === "graph" ? "overview" : "steps");
      if (await this.show(key)) await Promise.all([this.revealStep(), this.inspect()]);
    });
  }

  /** The nodes and the outline of the present step. From outside a function, the call stands for what happens in it. */
  momentHere([key, , , nodes, lit] = this.story.moments[this.step]) {
    if (key === this.sheet.key) return [nodes, lit];
    return [key.startsWith(`${this.sheet.key}/`) ? [parseInt(key.slice(this.sheet.key.length + 1))] : [], []];
  }

  setStep(step, { reveal = this.follow } = {}) {
    this.step = clamp(step, 0, this.story.moments.length - 1);
    this.stepper.showStep();
    this.panel.showStep();
    this.restyle();
    clearTimeout(this.inspectLater);
    if (this.selected !== null && this.mode === "execution") this.inspectLater = setTimeout(() => this.inspect(), 120);
    return reveal || this.mode === "functions" ? this.revealStep() : this.keepStepInView();
  }

  jump(step) {
    this.stepper.pause();
    return this.setStep(step, { reveal: true });
  }

  /** Opens what hides the present step. While one layout is on its way, the steps after it wait their turn. */
  async revealStep() {
    if (this.isRevealing || this.side === "result") return;
    const { step, story } = this;
    const [key, , , nodes, lit] = story.moments[step];
    const wanted = [...nodes, ...(this.host.canFocus ? lit.slice(0, 40) : [])];
    const mustMove = key !== this.sheet.key && (nodes.length > 0 || this.mode === "functions");
    if (mustMove || (key === this.sheet.key && !wanted.every((item) => this.canvas.shows(item)))) {
      this.isRevealing = true;
      const isShown = await this.show(key, { reveal: wanted }, { passing: true });
      const current = isShown && this.canvas.holder(nodes[0] ?? -1);
      if (current) this.canvas.camera.centre(current.box);
      this.isRevealing = false;
      if (step !== this.step || story !== this.story) return this.revealStep();
    }
    this.keepStepInView();
  }

  keepStepInView() {
    const current = this.canvas.holder(this.momentHere()[0][0] ?? -1);
    if (current) this.canvas.camera.keepInView(current.box);
  }

  /** The next step that concerns a node, or else the first; -1 if there is none. */
  stepOf(node) {
    const concerns = (moment) => {
      const [nodes, lit] = this.momentHere(moment);
      return nodes.includes(node) || (this.mode === "folding" && lit.includes(node));
    };
    const next = this.story.moments.findIndex((moment, step) => step > this.step && concerns(moment));
    return next >= 0 ? next : this.story.moments.findIndex(concerns);
  }

  async setSwitches(switches) {
    const wasResult = this.side === "result";
    Object.assign(this, switches);
    this.restyle();
    if (wasResult !== (this.side === "result")) await this.show(wasResult ? this.story.home : this.story.result);
    if (this.follow) await this.revealStep();
  }

  onKey(event) {
    const { camera } = this.canvas;
    const [key, , call] = this.sheet.trail.at(-1) ?? [];
    const action = {
      ArrowLeft: () => camera.pan(60, 0),
      ArrowRight: () => camera.pan(-60, 0),
      ArrowUp: () => camera.pan(0, 60),
      ArrowDown: () => camera.pan(0, -60),
      "+": () => camera.zoom(1.25),
      "=": () => camera.zoom(1.25),
      "-": () => camera.zoom(0.8),
      f: () => camera.fit(),
      0: () => camera.start(),
      "/": () => this.toolbar.search.field.focus(),
      ",": () => this.setStep(this.step - 1),
      ".": () => this.setStep(this.step + 1),
      " ": () => this.stepper.togglePlay(),
      Enter: () => this.selected !== null && this.activate(this.selected),
      Backspace: () => key && this.leaveTo(key, call),
      Escape: () => this.select(null),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}
