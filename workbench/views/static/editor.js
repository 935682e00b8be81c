// The controls that need a kernel: cutting, fixing inputs, choosing passes and feeds, checking, saving and exporting.

const PASSES = { none: "No passes", fold: "Fold constants", optimize: "All optimizer passes" };
const EXECUTORS = { compiled: "Compiled: one thread", dataflow: "Dataflow: a thread pool" };

/** Asks for an edit. If it is made, the kernel sends a new opening. */
function edit(app, method, args) {
  app.banner.hidden = true;
  return app.attempt(() => app.host.request(method, args).then(() => app.host.reopened));
}

const field = (label, control) => html("label", { class: "wb-field" }, html("small", {}, label), control);

function inputFields(app, { withValues }) {
  const fields = ({ name, shape, value }) => [
    html("div", { class: "wb-name", title: name }, html("bdi", {}, name)),
    field("shape", textField(`Shape of ${name}`, shape ?? "", (text) => edit(app, "fix", { name, shape: text }), shape === "" ? "a scalar" : "such as 1, 224, 224, 3")),
    withValues && field("value", textField(`Value of ${name}`, value, (text) => edit(app, "fix", { name, value: text }), "not fixed")),
  ];
  const inputs = app.overview.inputs.filter((input, position) => input.likely || position < 4);
  return inputs.length > 0 && section("Inputs", inputs.map(fields));
}

function stepperSettings(app) {
  const { pipeline, executor, feeds, givenTrace } = app.overview;
  const choose = (key) => (value) => edit(app, "choose", { [key]: value });
  if (app.mode === "shapes") return inputFields(app, { withValues: false });
  if (app.mode === "folding") {
    const { none, ...pipelines } = PASSES;
    return field("passes", choice("Passes", pipelines, pipeline, choose("passes")));
  }
  if (app.mode !== "execution") return null;
  const origin = feeds.length ? `Given: ${feeds.join(", ")}. Other inputs are generated.` : "The feeds are generated from the input shapes.";
  return [
    field("feeds", textField("Feeds from an .npz file", "", choose("feeds"), "path of an .npz file")),
    field("runs on", choice("Executor", EXECUTORS, executor, choose("executor"))),
    html("p", { class: "wb-hint" }, givenTrace ? "This is the trace that you gave. A change here runs the graph anew." : origin),
    feeds.length > 0 && button("Generate all feeds", () => choose("feeds")("")),
    (app.story.problem || app.overview.inputs.some((input) => input.likely && input.shape === null)) && inputFields(app, { withValues: true }),
  ];
}

function cutActions(app, item) {
  if (app.sheet.key !== "graph") return null;
  const cut = (side) => () => edit(app, "cut", { node: app.sheet.names[item], side }).then(() => app.panel.open("edit"));
  return html(
    "div",
    { class: "wb-actions" },
    html("small", {}, "Cut"),
    button("as the output", cut("output"), { title: "Keep only what this node needs" }),
    button("as an input", cut("input"), { title: "Feed this node, and drop what only it needs" }),
  );
}

function editPage(app) {
  const { passes, code, canUndo } = app.overview;
  const outcome = html("div", { role: "status" });
  const path = textField("File to save", "edited.pb", () => {});
  const report = (method, args) =>
    app.attempt(async () => {
      refill(outcome);
      const { good, exists, text } = await app.host.request(method, args);
      const replace = exists && button("Replace it", () => report("save", { ...args, overwrite: true }));
      refill(outcome, html("p", { class: good ? "wb-good" : "wb-problem" }, text), replace);
    });
  return [
    html("p", { class: "wb-hint" }, "To cut the graph, select a node. Nothing is written until you save."),
    inputFields(app, { withValues: true }),
    section(
      "Result",
      field("passes", choice("Passes", PASSES, passes, (value) => edit(app, "choose", { passes: value }))),
      html("div", { class: "wb-field" }, html("small", {}, "file"), path, button("Save", () => report("save", { path: path.value }))),
      html("div", { class: "wb-actions" }, button("Check against the original", () => report("check", {})), button("Undo", () => edit(app, "undo", {}), { disabled: !canUndo })),
      outcome,
    ),
    section("The same in Python", codeBlock(code)),
  ];
}

function exportMenu(app) {
  const menu = choice("Export", { "": "Export", svg: "SVG", png: "PNG", dot: "DOT" }, "", (format) =>
    app.attempt(async () => {
      menu.value = "";
      app.host.flush();
      const data = await app.host.request("export", { format, theme: app.element.dataset.theme });
      const address = URL.createObjectURL(new Blob([fromBase64(data)]));
      html("a", { href: address, download: `graph.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(address), 10000);
    }),
  );
  return menu;
}
