// Makes elements. Text always goes in as text nodes, so a name from a graph can never become markup.

/** @typedef {Node | string | false | null | undefined | Children} Child What is empty or false is left out. */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | ((event: any) => unknown)>} Attributes */

/**
 * A function listens for the event that follows `on` in its name. `true` sets an attribute with no value.
 * @param {Element} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null) element.setAttribute(name, String(value));
  }
}

/**
 * Setting the same classes again would still have the browser match its styles.
 * @param {Element} element
 * @param {string[]} names
 */
export function setClasses(element, names) {
  const text = names.join(" ");
  if (element.getAttribute("class") !== text) element.setAttribute("class", text);
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flattened(child) {
  if (Array.isArray(child)) return child.flatMap(flattened);
  return child ? [child] : [];
}

/**
 * Replaces all that is in an element.
 * @param {Element} element
 * @param {Children} children
 */
export function refill(element, ...children) {
  element.replaceChildren(...flattened(children));
}

/**
 * As `refill`, but a child that is there already is not taken out, and so keeps its focus, caret and selection.
 * @param {Element} element
 * @param {Children} children
 */
export function arrange(element, ...children) {
  const wanted = flattened(children);
  for (const child of [...element.childNodes]) {
    if (!wanted.includes(child)) child.remove();
  }
  let next = element.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(typeof child === "string" ? new Text(child) : child, next);
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  element.append(...flattened(children));
  return element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  element.append(...flattened(children));
  return element;
}

/**
 * Calls back for a press on an element, and for each move until it is released.
 * @param {HTMLElement} element
 * @param {(event: PointerEvent) => void} callback
 */
export function onDrag(element, callback) {
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    callback(event);
  });
  element.addEventListener("pointermove", (event) => {
    if (element.hasPointerCapture(event.pointerId)) callback(event);
  });
}

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * Clears a canvas, and gives a context that is sharp on any screen and measures in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function sharpContext(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = contextOf(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * One of the theme's colours, or its font.
 * @param {Element} element
 * @param {string} name
 */
export function themeValue(element, name) {
  return getComputedStyle(element).getPropertyValue(`--${name}`);
}
