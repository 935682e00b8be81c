// The explorer as a page of its own: its host is a table of answers that were worked out ahead.

class ReportHost {
  canFocus = false;
  sizes = new Map();

  constructor(contents) {
    this.contents = contents;
  }

  async request(method, args) {
    return this[method](args);
  }

  story({ mode }) {
    return this.contents.stories[mode];
  }

  sheet({ key }) {
    const sheet = this.contents.sheets[key];
    if (!sheet) throw new Error("This function's body is not in the report from here. Try the Graph mode, or wb.explore.");
    return sheet;
  }

  scene({ mode, sheet: key, view, reveal = [], close }) {
    const { scenes, marks, parent, root } = this.sheet({ key });
    const opened = (group) => (`open ${group}` in scenes ? `open ${group}` : "first");
    let name = view?.name ?? "first";
    if (close !== undefined) name = `close ${close}` in scenes ? `close ${close}` : opened(parent[close]);
    if (reveal.length) {
      let group = parent[reveal[0]];
      while (group < root) group = parent[group];
      name = opened(group);
    }
    const { tracks, ...scene } = scenes[name];
    return { ...scene, view: { ...scene.view, name }, tracks: { edges: {}, heat: {}, ...tracks[mode], items: marks[mode] ?? {} } };
  }

  inspect({ mode, sheet: key, item }) {
    const { details, additions } = this.sheet({ key });
    const { notes = {}, values = {} } = additions[mode]?.[item] ?? {};
    const headed = Object.entries(notes).map(([title, text]) => [mode === "execution" ? `${title}, at its end` : title, text]);
    return { ...details[item], notes: Object.fromEntries(headed), values: { ...values, ...details[item].values } };
  }

  publish() {}

  nodeActions() {}

  restate(text) {
    return withSizes(text, this.sizes);
  }

  tools(app) {
    return iconButton("theme", "Light or dark", () => app.setTheme(app.element.dataset.theme === "dark" ? "light" : "dark"));
  }

  settings(app) {
    const { symbols } = this.contents;
    const setSize = (symbol) => (text) =>
      app.attempt(async () => {
        if (!/^\s*\d{0,15}\s*$/.test(text)) throw new Error(`The size ${symbol} must be a whole number, or empty.`);
        if (text.trim()) this.sizes.set(symbol, Number(text));
        else this.sizes.delete(symbol);
        app.stepper.showStep();
        await app.show(app.sheet.key);
      });
    const row = (symbol) =>
      html("label", { class: "wb-field" }, html("small", {}, symbol), textField(`Size ${symbol}`, this.sizes.get(symbol), setSize(symbol), "any"));
    const hint = html("p", { class: "wb-hint" }, "A number goes into every formula. To look for contradictions as well, use wb.explore.");
    return app.mode === "shapes" && symbols.length > 0 && section("Input sizes", symbols.map(row), hint);
  }
}

const host = new ReportHost(await unpack(fromBase64(document.getElementById("report").textContent)));
const app = new App(host);
const darkness = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => app.setTheme(darkness.matches ? "dark" : "light");
darkness.addEventListener("change", followTheme);
document.body.append(app.element);
followTheme();
await app.attempt(() => {
  const [mode, story] = ["graph", host.story({ mode: "graph" })];
  const [sheet, scene] = [host.sheet({ key: story.home }), host.scene({ mode, sheet: story.home })];
  return app.open({ overview: host.contents.overview, mode, story, sheet, scene });
});
