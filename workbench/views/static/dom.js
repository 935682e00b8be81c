// Small helpers. Text always goes in as text nodes, so a name from a graph can never become markup.

function fill(element, properties, children) {
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
const html = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
const refill = (element, ...children) => element.replaceChildren(...present(children));
const number = (count) => count.toLocaleString("en-US");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const ICONS = {
  first: "M4 3v10M13 3L6 8l7 5z",
  back: "M10.5 3L5 8l5.5 5",
  forward: "M5.5 3L11 8l-5.5 5",
  last: "M12 3v10M3 3l7 5-7 5z",
  play: "M4.5 2.5v11L13.5 8z",
  pause: "M5 3v10M11 3v10",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  enlarge: "M9.5 2.5h4v4M13.5 2.5L9 7M6.5 13.5h-4v-4M2.5 13.5L7 9",
  panel: "M2 3h12v10H2zM10 3v10",
  close: "M4 4l8 8M12 4l-8 8",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
};

const icon = (name) => svg("svg", { class: "wb-icon", viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name] }));
const button = (label, onclick, properties = {}) => html("button", { type: "button", onclick, ...properties }, label);
const iconButton = (name, title, onclick) => button(icon(name), onclick, { title, "aria-label": title, class: "wb-square" });

function checkbox(label, checked, onchange) {
  const box = html("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return html("label", { class: "wb-check" }, box, label);
}

function choice(label, options, value, onchange) {
  const entries = Object.entries(options).map(([key, text]) => html("option", { value: key, selected: key === value }, text));
  const select = html("select", { "aria-label": label, title: label, onchange: () => onchange(select.value) }, entries);
  return select;
}

/** A text field that reports on Enter, or when it is left after a change. */
function textField(label, value, onchange, placeholder = "") {
  const field = html("input", { type: "text", "aria-label": label, value, placeholder, spellcheck: "false" });
  let reported = field.value;
  const report = () => field.value !== reported && onchange((reported = field.value));
  field.addEventListener("change", report);
  field.addEventListener("keydown", (event) => event.key === "Enter" && report());
  return field;
}

/** Buttons of which one is chosen. */
function tabs(className, options, chosen, onchoose) {
  const tab = ([key, text]) => button(text, () => onchoose(key), { role: "tab", "aria-selected": String(key === chosen) });
  return html("div", { class: className, role: "tablist" }, Object.entries(options).map(tab));
}

const section = (title, ...children) => html("section", {}, html("h3", {}, title), children);

function codeBlock(code) {
  const text = html("pre", {}, code);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(code);
    } catch {
      document.execCommand("copy"); // pages that are not served securely have no clipboard object
    }
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 1200);
  });
  return html("div", { class: "wb-code" }, text, copy);
}

/** How many entries of a sorted list are at most `limit`. */
function countUpTo(list, limit, key = (entry) => entry) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(list[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** Reads gzipped JSON. */
const unpack = (bytes) => new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

/** Calls back for a press on an element, and for each move until it is released. */
function onDrag(element, callback) {
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    callback(event);
  });
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && callback(event));
}

/** A 2D context that is sharp on any screen and measures in CSS pixels, and the theme's colours by name. */
function painter(canvas, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const [context, style] = [canvas.getContext("2d"), getComputedStyle(canvas)];
  context.scale(devicePixelRatio, devicePixelRatio);
  return [context, (name) => style.getPropertyValue(`--${name}`)];
}
