// The side panel's page for the selected node or group.

/** @import { App, Inspection } from "./app.js" */
/** @import { Description, Labelled, LinkSection, Reason } from "./protocol.js" */
import { breakable, button, hint, nodeLink, problem, section } from "./controls.js";
import { html } from "./dom.js";
import { formatCount } from "./util.js";
import { chartOfNode } from "./ranges.js";
import { previewSection } from "./values.js";

/**
 * @param {App} app
 * @param {Inspection | null} inspection
 * @param {HTMLElement} iterationField
 */
export function inspectorPage(app, inspection, iterationField) {
  const item = app.pane.selected;
  if (item === null) return hint("Click a node to see its attributes, its value, and why it has its shape.");
  if (!inspection) return null; // it is on its way
  const { request, description: about } = inspection;
  const isGroup = about.kind === "group";
  const ops = about.ops.map(({ op, count }) => ({ label: op, text: formatCount(count) }));
  const notes = about.notes.map(({ label, text }) => section(label, html("p", { class: "wb-prose" }, breakable(text))));
  const notesComeFirst = ["costs", "diff", "sensitivity"].includes(app.mode);
  return [
    subject(about),
    about.problem && problem(about.problem),
    outputTypes(app, about),
    notesComeFirst && notes,
    chartOfNode(app, request.diagram, item),
    about.reasons.map((reason) => reasonBlock(app, reason)),
    html("div", { class: "wb-actions" }, isGroup ? groupActions(app, item) : nodeActions(app, item, about)),
    focusActions(app, item),
    !isGroup && app.isEditable && app.host.nodeActions?.(item),
    !notesComeFirst && notes,
    about.loops > 0 && iterationField,
    about.values.map((value) => previewSection(value, app.tilesFrom(request))),
    about.links.map((links) => linkSection(app, links)),
    pairsSection("Attributes", about.attributes),
    pairsSection("Ops", ops),
  ];
}

/** @param {Description} about */
function subject({ name, heading, kind }) {
  return html("div", { class: `wb-subject kind-${kind}` }, html("span", {}, heading), html("h2", {}, breakable(name)));
}

/**
 * @param {App} app
 * @param {Description} about
 */
function outputTypes(app, { outputs }) {
  return outputs.map(({ label, type }) => {
    const number = label !== "" && html("small", {}, `${label} `);
    return html("div", { class: "wb-type" }, number, app.host.spell(type));
  });
}

/**
 * A question that opens to show its answer.
 * @param {App} app
 * @param {Reason} reason
 */
function reasonBlock(app, reason) {
  const { question, answer, chain } = reason;
  const isOpen = app.reason?.question === question;
  const ask = button(question, () => app.explain(isOpen ? null : reason), { "aria-expanded": String(isOpen) });
  const block = html("div", { class: "wb-reason" }, ask);
  if (isOpen) {
    block.append(html("p", {}, answer.replaceAll(",\n  ", ", "))); // the panel wraps lines by itself
    if (chain.length > 1) {
      block.append(button("Show only this chain", () => app.pane.focusOn("the chain", chain), { class: "wb-small" }));
    }
  }
  return block;
}

/**
 * @param {App} app
 * @param {number} group
 */
function groupActions(app, group) {
  return button(app.pane.canvas.isOpen(group) ? "Close" : "Open", () => app.pane.activate(group));
}

/**
 * @param {App} app
 * @param {number} node
 * @param {Description} about
 */
function nodeActions(app, node, { callees }) {
  return [
    !["compare", "diff", "sensitivity"].includes(app.mode) &&
      app.stepOf(node) >= 0 &&
      button("Run to this node", () => app.jump(app.stepOf(node))),
    callees.map(({ label, name }, callee) =>
      button(`Enter ${label}`, () => app.pane.enter(node, callee), { title: name }),
    ),
  ];
}

/**
 * @param {App} app
 * @param {number} item
 */
function focusActions(app, item) {
  const kinds = /** @type {const} */ (["neighbours", "ancestors", "descendants"]);
  const buttons = kinds.map((kind) => button(kind, () => app.pane.focusAround(kind, item)));
  return html("div", { class: "wb-actions" }, html("small", {}, "Focus"), buttons);
}

/**
 * @param {App} app
 * @param {LinkSection} section
 */
function linkSection(app, { title, links }) {
  if (links.length === 0) return null;
  const buttons = links.map(({ item, name, role, detail }) =>
    nodeLink(name, role, app.host.spell(detail), item === null ? null : () => app.pane.goTo(item)),
  );
  return section(title, buttons);
}

/**
 * @param {string} title
 * @param {Labelled[]} pairs
 */
function pairsSection(title, pairs) {
  if (pairs.length === 0) return null;
  const cells = pairs.map(({ label, text }) => [html("small", {}, label), html("span", {}, text)]);
  return section(title, html("div", { class: "wb-pairs" }, cells));
}
