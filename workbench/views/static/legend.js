// What the colours, lines and keys mean.

/** @import { Child } from "./dom.js" */
/** @import { EdgeKind, Look, Mode, State, Tone } from "./protocol.js" */
import { html, svg } from "./dom.js";
import { codesMark } from "./edges.js";
import { KEY_HELP } from "./keys.js";

const FAULTS = { error: "contradiction", warning: "fault in an open branch" };
/** @type {Record<Mode, Partial<Record<State, string>>>} */
const STATES = {
  graph: FAULTS,
  shapes: { waiting: "not visited yet", ...FAULTS },
  costs: FAULTS,
  compare: { error: "first difference" },
  diff: { removed: "only in the first", added: "only in the second, or changed" },
  sensitivity: FAULTS,
  folding: { removed: "removed", added: "added or changed" },
  execution: {
    waiting: "waiting",
    ready: "ready",
    running: "running",
    plain: "done",
    dead: "dead",
    error: "failed, or origin of a NaN",
  },
  functions: { added: "new in this stage", leaving: "gone in the next" },
};

/** @type {Partial<Record<Mode, Partial<Record<Tone, string>>>>} */
const TONES = {
  costs: { lit: "the dearest box in the picture" },
  sensitivity: { error: "the layer that costs most" },
  compare: { added: "agrees", error: "differs", lit: "differs, but heals" },
};

/** @type {(figure: Child) => SVGElement} */
const sample = (figure) => svg("svg", { class: "wb-picture", width: 26, height: 14 }, figure);

const CODES = { item: -1, text: "int8", x: 13, y: 7, width: 24 };

/** @type {(kind: EdgeKind) => SVGElement} */
const line = (kind) => sample(svg("g", { class: `wb-edge edge-${kind}` }, svg("path", { d: "M1 7h24" })));

/**
 * A small box with the same classes as a real one.
 * @param {string} classes
 */
function box(classes, { fill = "wb-header", border = "wb-outline" } = {}) {
  const shape = { x: 2, y: 2, width: 22, height: 10, rx: 3 };
  const face = svg("g", { class: "wb-face" }, svg("rect", { class: fill, ...shape }));
  return sample(svg("g", { class: `wb-box ${classes}` }, face, svg("rect", { class: border, ...shape })));
}

/** @type {(swatch: Child, meaning: string) => HTMLElement} */
const entry = (swatch, meaning) => html("div", {}, swatch, meaning);

/**
 * @param {Look} look
 * @param {Mode} mode
 */
export function legend(look, mode) {
  const ringed = { fill: "wb-card", border: "wb-ring" };
  const swatches = [
    Object.entries(look.kinds).map(([kind, meaning]) => entry(box(`kind-${kind}`), meaning)),
    entry(box("kind-group", { fill: "wb-card" }), "scope or group"),
    entry(line("data"), "data"),
    entry(line("control"), "control edge"),
    entry(line("loop"), "next iteration"),
    entry(sample(svg("g", { class: "wb-edge" }, codesMark(CODES, -1))), "quantized on the way"),
    entry(box("current", ringed), "this step"),
    entry(box("lit", ringed), "its subgraph, or a reason"),
    Object.entries(STATES[mode]).map(([state, meaning]) => entry(box(`kind-layer is-${state}`), meaning)),
    Object.entries(TONES[mode] ?? {}).map(([tone, meaning]) =>
      entry(box(`tone-${tone} wb-hottest`, { fill: "wb-heat" }), meaning),
    ),
    entry(html("span", { class: "wb-unknown" }, "[?1]"), "not settled by the inputs"),
  ];
  const keys = Object.entries(KEY_HELP).map(([key, meaning]) => [html("kbd", {}, key), html("span", {}, meaning)]);
  return [html("div", { class: "wb-swatches" }, swatches), html("div", { class: "wb-keys" }, keys)];
}
