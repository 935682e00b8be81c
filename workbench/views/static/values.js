// The preview of a tensor's value.

function histogram(counts, { min, max }) {
  const most = Math.max(...counts, 1);
  const bar = (count, n) => {
    const height = count ? Math.max((count / most) * 40, 1) : 0;
    return svg("rect", { x: n + 0.08, y: 40 - height, width: 0.84, height });
  };
  const properties = { viewBox: `0 0 ${counts.length} 40`, preserveAspectRatio: "none", role: "img", "aria-label": "Histogram" };
  const ends = html("figcaption", {}, html("span", {}, min), html("span", {}, max));
  return html("figure", { class: "wb-histogram" }, svg("svg", properties, counts.map(bar)), ends);
}

function picture({ width, height, channels, pixels, what }) {
  const [levels, image] = [fromBase64(pixels), new ImageData(width, height)];
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let part = 0; part < 3; part++) image.data[pixel * 4 + part] = levels[pixel * channels + (part % channels)];
    image.data[pixel * 4 + 3] = 255;
  }
  const zoom = 168 / Math.max(width, height);
  const canvas = html("canvas", { width, height, style: `width: ${width * zoom}px; height: ${height * zoom}px` });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return html("figure", { class: "wb-picture" }, canvas, html("figcaption", {}, what));
}

function valueSection(title, value) {
  const figures = Object.entries(value.statistics).map(([name, text]) => html("span", {}, html("small", {}, name), text));
  const rows = value.rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell))));
  return section(
    title,
    html("div", { class: "wb-type" }, value.type),
    html("div", { class: "wb-figures" }, figures),
    value.histogram && histogram(value.histogram, value.statistics),
    value.image && picture(value.image),
    html("div", { class: "wb-numbers" }, html("table", {}, value.slice && html("caption", {}, value.slice), rows)),
  );
}
