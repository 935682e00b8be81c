// The side panel's page for the selected node or group.

const pairs = (entries) => html("div", { class: "wb-pairs" }, entries.map(([key, text]) => [html("small", {}, key), html("span", {}, text)]));

/** A name that goes to its node, with a role before it and a type below. */
function nodeLink(name, role, type, onclick) {
  const title = html("span", { class: "wb-name" }, html("bdi", {}, name));
  const detail = html("small", {}, role && html("i", {}, `${role} `), type);
  return button([title, detail], onclick ?? (() => {}), { class: "wb-link", title: name, disabled: !onclick });
}

function reason(app, { question, answer, chain }) {
  const isOpen = app.question === question;
  const ask = () => app.explain(isOpen ? null : question, chain);
  return html(
    "div",
    { class: "wb-reason" },
    button(question, ask, { "aria-expanded": String(isOpen) }),
    isOpen && html("p", {}, answer.replaceAll(",\n  ", ", ")),
    isOpen && chain.length > 1 && button("Show only this chain", () => app.setFocus("the chain", chain), { class: "wb-small" }),
  );
}

function inspectorPage(app, about) {
  if (!about) return html("p", { class: "wb-hint" }, "Click a node to see its attributes, its value, and why it has its shape.");
  const item = app.selected;
  const isNode = about.kind !== "group";
  const link = ([target, name, role, type]) => nodeLink(name, role, app.restate(type), target >= 0 && (() => app.goTo(target)) || null);
  const nextStep = isNode ? app.stepOf(item) : -1;
  const actions = [
    !isNode && button(app.canvas.frames.has(item) ? "Close" : "Open", () => app.activate(item)),
    nextStep >= 0 && button("Run to this node", () => app.jump(app.stepOf(item))),
    (about.functions ?? []).map(([key, name], position) => button(`Enter ${key === "f" ? "function" : key}`, () => app.enter(item, position), { title: name })),
  ];
  const focus = ["neighbours", "ancestors", "descendants"].map((kind) => button(kind, () => app.focusOn(kind, item)));
  const listed = (title, entries) => entries.length > 0 && section(title, pairs(entries));
  return [
    html("div", { class: `wb-subject kind-${about.kind}` }, html("span", {}, about.op), html("h2", {}, about.name.split(/(?<=\/)/).map((part) => [part, html("wbr")]))),
    about.problem && html("p", { class: "wb-problem" }, about.problem),
    (about.outputs ?? []).map(([output, type]) =>
      html("div", { class: "wb-type" }, about.outputs.length > 1 && html("small", {}, `${output} `), app.restate(type)),
    ),
    (about.reasons ?? []).map((entry) => reason(app, entry)),
    html("div", { class: "wb-actions" }, actions),
    html("div", { class: "wb-actions" }, html("small", {}, "Focus"), focus),
    isNode && app.host.nodeActions(app, item),
    Object.entries(about.notes ?? {}).map(([title, text]) => section(title, html("p", { class: "wb-prose" }, text))),
    Object.entries(about.values ?? {}).map(([title, value]) => valueSection(title, value)),
    Object.entries(about.links).map(([title, links]) => links.length > 0 && section(title, links.map(link))),
    listed("Attributes", Object.entries(about.attributes ?? {})),
    listed("Ops", Object.entries(about.ops ?? {}).map(([op, count]) => [op, number(count)])),
  ];
}
