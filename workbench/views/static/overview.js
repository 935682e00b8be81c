// The side panel's page for the whole model.

/** @import { App } from "./app.js" */
/** @import { EndData, EndList, Overview } from "./protocol.js" */
import { button, codeBlock, hint, nodeLink, problem, section } from "./controls.js";
import { MODEL } from "./diagram.js";
import { html } from "./dom.js";
import { formatCount } from "./util.js";

const FEWEST_ENDS = 3;
const MOST_OPS = 300;

/** @param {App} app */
export function overviewPage(app) {
  const { overview } = app;
  return [
    html("h2", {}, overview.source),
    html(
      "div",
      { class: "wb-figures wb-large" },
      figure(formatCount(overview.nodes), "nodes"),
      figure(formatCount(overview.parameters), "parameters"),
      figure(overview.weights, "weights"),
    ),
    overview.problems.map(problem),
    endsSection(app, "Inputs", overview.inputs),
    endsSection(app, "Outputs", overview.outputs),
    signaturesSection(overview),
    overview.call && section("To run it", codeBlock(overview.call)),
    cannotRunSection(overview),
    opsSection(app),
  ];
}

/** @type {(text: string, label: string) => HTMLElement} */
const figure = (text, label) => html("span", {}, text, html("small", {}, label));

/**
 * The likely inputs or outputs, with the others folded away.
 * @param {App} app
 * @param {string} title
 * @param {EndList} ends
 */
function endsSection(app, title, { first, total }) {
  if (total === 0) return null;
  /** @param {EndData} end */
  const link = ({ name, node, type, likely }) => {
    const goThere = node === null ? null : () => app.pane.goTo(node, MODEL);
    return nodeLink(name, likely ? "" : "less likely", app.host.spell(type), goThere);
  };
  const shown = Math.max(first.filter((end) => end.likely).length, FEWEST_ENDS);
  const rest = first.slice(shown);
  let more = `${formatCount(total - shown)} more`;
  if (total > first.length) more += `, of which the first ${rest.length}`;
  const folded = rest.length > 0 && html("details", {}, html("summary", {}, more), rest.map(link));
  return section(title, first.slice(0, shown).map(link), folded);
}

/** @param {Overview} overview */
function signaturesSection({ signatures, signature }) {
  if (signatures.length <= 1) return null;
  const lines = signatures.map((key) => html("div", {}, key, key === signature && html("small", {}, " (shown)")));
  return section("Signatures", lines);
}

/** @param {Overview} overview */
function cannotRunSection({ cannot_run: refusals, blocking }) {
  const title = "Ops that cannot run";
  if (refusals.length === 0) return section(title, hint("None."));
  const lines = refusals.map(({ ops, reason }) =>
    html("p", { class: "wb-prose" }, ops.join(", "), html("small", {}, `: ${reason}`)),
  );
  if (blocking.length === 0) return section(title, lines, hint("The outputs need none of these."));
  return section(title, lines, problem(`The outputs need ${blocking.join(", ")}.`));
}

/**
 * A bar for each op, which searches for its nodes.
 * @param {App} app
 */
function opsSection(app) {
  const { ops, functions, cannot_run: refusals } = app.overview;
  const refused = new Set(refusals.flatMap((refusal) => refusal.ops));
  const bars = ops.slice(0, MOST_OPS).map(({ op, count }) => {
    const label = [html("span", {}, op), html("small", {}, formatCount(count))];
    const style = `--share: ${(count / ops[0].count) * 100}%`;
    return button(label, () => app.toolbar.search.findOp(op), {
      class: refused.has(op) ? "wb-op wb-bad" : "wb-op",
      style,
    });
  });
  return section(functions > 0 ? `Ops, with those of ${formatCount(functions)} functions` : "Ops", bars);
}
