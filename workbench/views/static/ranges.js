// A quantized layer's values, as a histogram against the range that their type can hold.

/** @import { App } from "./app.js" */
/** @import { RangeChart, StepData } from "./protocol.js" */
import { breakable, section } from "./controls.js";
import { html, svg } from "./dom.js";

const WIDTH = 300;
const HEIGHT = 64;
const WIDEST_VIEW = 4; // times the values' own range. A range that is held beyond that is cut off

/** @type {(number: number) => string} */
const short = (number) => String(Number(number.toPrecision(3)));
/** @type {(ends: number[]) => string} */
const fromTo = ([low, high]) => `${short(low)} to ${short(high)}`;

/**
 * The bars' heights are logarithmic, so that a few outliers show.
 * @param {RangeChart} chart
 */
function rangeFigure({ tensor, counts, low, high, needed, held }) {
  const slack = ((WIDEST_VIEW - 1) * (high - low)) / 2;
  const left = Math.max(Math.min(low, held?.[0] ?? low), low - slack);
  const right = Math.min(Math.max(high, held?.[1] ?? high), high + slack);
  /** @type {(value: number) => number} */
  const x = (value) => Math.min(Math.max((value - left) / (right - left), 0), 1) * WIDTH;
  const width = (high - low) / counts.length;
  const most = Math.log1p(Math.max(...counts));
  const bars = counts.map((count, bin) => {
    const start = low + bin * width;
    const height = (Math.log1p(count) / most) * (HEIGHT - 4);
    const isClipped = held !== null && (start > held[1] || start + width <= held[0]);
    const place = { x: x(start), y: HEIGHT - height, width: x(start + width) - x(start), height };
    return svg("rect", { class: isClipped ? "wb-clipped" : "wb-kept", ...place });
  });
  const band = held && svg("rect", { class: "wb-held", x: x(held[0]), width: x(held[1]) - x(held[0]), height: HEIGHT });
  const viewBox = `0 0 ${WIDTH} ${HEIGHT}`;
  const picture = svg("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": "Range" }, band, bars);
  const ends = html("figcaption", {}, html("span", {}, short(left)), html("span", {}, short(right)));
  const range = held ? `The shaded range, ${fromTo(held)}, is what its type holds.` : "It has no fixed scale.";
  return [
    html("figure", { class: "wb-histogram wb-range" }, picture, ends),
    html(
      "p",
      { class: "wb-hint" },
      breakable(`${tensor} lies from ${fromTo(needed)}. ${range} Counts are on a log scale.`),
    ),
  ];
}

/** @param {StepData | undefined} step */
const chartSection = (step) => step?.chart && section(step.chart.title, rangeFigure(step.chart));

/**
 * The layer of the present step, for the top of the list of layers.
 * @param {App} app
 */
export function presentLayer({ story, step, host }) {
  const present = story.steps[step];
  const name = html("b", {}, breakable(present.title));
  const why = html("p", { class: "wb-prose" }, name, html("br"), breakable(host.spell(present.text)));
  return html("div", { class: "wb-layer" }, step > 0 && section(`Layer ${step}`, why), chartSection(present));
}

/**
 * The chart of the layer that a node belongs to, if the mode has one.
 * @param {App} app
 * @param {string} diagram
 * @param {number} node
 */
export function chartOfNode({ story, mode }, diagram, node) {
  if (mode !== "sensitivity") return null;
  return chartSection(story.steps.find((step) => step.diagram === diagram && step.nodes.includes(node)));
}
