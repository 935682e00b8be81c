// The preview of a tensor's value.

/** @import { Corner, Histogram, Preview, Ranking } from "./protocol.js" */
/** @import { TileSource } from "./sheets.js" */
import { section } from "./controls.js";
import { html, svg } from "./dom.js";
import { SheetViewer } from "./sheets.js";

const HISTOGRAM_HEIGHT = 40;

/** @param {Histogram} histogram */
function histogramFigure({ counts, minimum, maximum }) {
  const most = Math.max(...counts, 1);
  const bars = counts.map((count, bin) => {
    const height = count > 0 ? Math.max((count / most) * HISTOGRAM_HEIGHT, 1) : 0;
    return svg("rect", { x: bin + 0.08, y: HISTOGRAM_HEIGHT - height, width: 0.84, height });
  });
  const viewBox = `0 0 ${counts.length} ${HISTOGRAM_HEIGHT}`;
  const chart = svg("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": "Histogram" }, bars);
  const range = html("figcaption", {}, html("span", {}, minimum), html("span", {}, maximum));
  return html("figure", { class: "wb-histogram" }, chart, range);
}

/** @param {Corner} corner */
function cornerTable({ rows, slice, marked }) {
  const table = html("table", {}, slice && html("caption", {}, slice));
  for (const row of rows) {
    const cells = row.map((text) => html("td", {}, text));
    table.append(html("tr", {}, cells));
  }
  if (marked !== null) table.querySelectorAll("td")[marked].classList.add("wb-marked");
  return html("div", { class: "wb-numbers" }, table);
}

/** @param {Ranking} ranking */
function rankingTable({ title, scores }) {
  const rows = scores.map(({ index, label, text }) =>
    html("tr", {}, html("td", {}, String(index)), html("td", { title: label }, label), html("td", {}, text)),
  );
  return html("table", { class: "wb-ranking" }, html("caption", {}, title), rows);
}

/**
 * @param {Preview[]} previews
 * @param {TileSource | null} source
 */
function viewerOf(previews, source) {
  return previews.some(({ sheet }) => sheet) ? new SheetViewer(previews, source) : null;
}

/**
 * A few values in columns, and then some numbers of each.
 * @param {Preview[]} previews
 * @param {TileSource | null} source
 */
export function previewsBeside(previews, source) {
  const viewer = viewerOf(previews, source);
  const columns = previews.map(({ title, statistics, histogram }) => {
    const figures = statistics.filter(({ label }) => label !== "size");
    const cells = figures.map(({ label, text }) => [html("small", {}, label), html("span", {}, text)]);
    const pictures = [histogram && histogramFigure(histogram), viewer?.figures.get(title)];
    return html("div", {}, html("h3", {}, title), html("div", { class: "wb-pairs" }, cells), pictures);
  });
  const numbers = previews.map(({ title, type, rankings, corner }) =>
    section(title, html("div", { class: "wb-type" }, type), rankings.map(rankingTable), cornerTable(corner)),
  );
  const saysMore = previews.some(({ statistics }) => statistics.length > 1);
  return [saysMore && html("div", { class: "wb-beside" }, columns), viewer?.controls, numbers];
}

/**
 * @param {Preview} preview
 * @param {TileSource | null} source
 */
export function previewSection(preview, source) {
  const { title, type, statistics, rankings, corner, histogram } = preview;
  const figures = statistics.map(({ label, text }) => html("span", {}, html("small", {}, label), text));
  const viewer = viewerOf([preview], source);
  return section(
    title,
    html("div", { class: "wb-type" }, type),
    rankings.map(rankingTable),
    viewer && [viewer.figures.get(title), viewer.controls],
    html("div", { class: "wb-figures" }, figures),
    histogram && histogramFigure(histogram),
    cornerTable(corner),
  );
}
