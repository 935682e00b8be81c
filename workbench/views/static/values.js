// The preview of a tensor's value.

/** @import { Corner, Histogram, Preview, Thumbnail } from "./protocol.js" */
import { section } from "./controls.js";
import { contextOf, html, svg } from "./dom.js";
import { fromBase64 } from "./util.js";

const HISTOGRAM_HEIGHT = 40;
const THUMBNAIL_SIDE = 168;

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

/** @param {Thumbnail} thumbnail */
function thumbnailFigure({ width, height, channels, pixels, caption }) {
  const levels = fromBase64(pixels);
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const [red, green = red, blue = red] = levels.subarray(pixel * channels, (pixel + 1) * channels);
    image.data.set([red, green, blue, 255], pixel * 4);
  }
  const zoom = THUMBNAIL_SIDE / Math.max(width, height);
  const canvas = html("canvas", { width, height, style: `width: ${width * zoom}px; height: ${height * zoom}px` });
  contextOf(canvas).putImageData(image, 0, 0);
  return html("figure", { class: "wb-thumbnail" }, canvas, html("figcaption", {}, caption));
}

/** @param {Corner} corner */
function cornerTable({ rows, slice }) {
  const table = html("table", {}, slice && html("caption", {}, slice));
  for (const row of rows) {
    const cells = row.map((text) => html("td", {}, text));
    table.append(html("tr", {}, cells));
  }
  return html("div", { class: "wb-numbers" }, table);
}

/**
 * A few values in columns, and then the first numbers of each.
 * @param {Preview[]} previews
 */
export function previewsBeside(previews) {
  const columns = previews.map(({ title, statistics, histogram, thumbnail }) => {
    const figures = statistics.filter(({ label }) => label !== "size");
    const cells = figures.map(({ label, text }) => [html("small", {}, label), html("span", {}, text)]);
    const pictures = [histogram && histogramFigure(histogram), thumbnail && thumbnailFigure(thumbnail)];
    return html("div", {}, html("h3", {}, title), html("div", { class: "wb-pairs" }, cells), pictures);
  });
  const corners = previews.map(({ title, type, corner }) =>
    section(title, html("div", { class: "wb-type" }, type), cornerTable(corner)),
  );
  const saysMore = previews.some(({ statistics }) => statistics.length > 1);
  return [saysMore && html("div", { class: "wb-beside" }, columns), corners];
}

/** @param {Preview} preview */
export function previewSection({ title, type, statistics, corner, histogram, thumbnail }) {
  const figures = statistics.map(({ label, text }) => html("span", {}, html("small", {}, label), text));
  return section(
    title,
    html("div", { class: "wb-type" }, type),
    html("div", { class: "wb-figures" }, figures),
    histogram && histogramFigure(histogram),
    thumbnail && thumbnailFigure(thumbnail),
    cornerTable(corner),
  );
}
