// Buttons, fields and the other small parts of which the panels are made.

/** @import { Attributes, Child, Children } from "./dom.js" */
import { html, svg } from "./dom.js";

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

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "wb-icon", viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name] }));
}

/**
 * @param {Child} label
 * @param {(() => unknown) | null} onclick
 * @param {Attributes} attributes
 */
export function button(label, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} title
 * @param {() => unknown} onclick
 */
export function iconButton(name, title, onclick) {
  return button(icon(name), onclick, { title, "aria-label": title, class: "wb-square" });
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => unknown} onchange
 */
export function checkbox(label, checked, onchange) {
  const box = html("input", { type: "checkbox", checked });
  box.addEventListener("change", () => onchange(box.checked));
  return html("label", { class: "wb-check" }, box, label);
}

/**
 * A drop-down list.
 * @param {string} label
 * @param {Record<string, string>} options the text of each, by its value
 * @param {string} chosen
 * @param {(value: string) => unknown} onchange
 */
export function choice(label, options, chosen, onchange) {
  const select = html("select", { "aria-label": label, title: label });
  for (const [value, text] of Object.entries(options)) {
    select.append(html("option", { value, selected: value === chosen }, text));
  }
  select.addEventListener("change", () => onchange(select.value));
  return select;
}

/** @type {(label: string, placeholder?: string) => HTMLInputElement} */
export const textInput = (label, placeholder = "") =>
  html("input", { type: "text", "aria-label": label, placeholder, spellcheck: "false" });

/** @type {(caption: string, control: Child) => HTMLElement} */
export const labelled = (caption, control) =>
  html("label", { class: "wb-field" }, html("small", { title: caption }, html("bdi", {}, caption)), control);

/**
 * Buttons of which one is chosen.
 * @template {string} Key
 * @param {string} className
 * @param {Partial<Record<Key, string>>} options the text of each, by its key
 * @param {Key} chosen
 * @param {(key: Key) => unknown} onchoose
 */
export function tabs(className, options, chosen, onchoose) {
  const keys = /** @type {Key[]} */ (Object.keys(options));
  const buttons = keys.map((key) =>
    button(options[key], () => onchoose(key), { role: "tab", "aria-selected": String(key === chosen) }),
  );
  return html("div", { class: className, role: "tablist" }, buttons);
}

/** @type {(title: string, ...children: Children) => HTMLElement} */
export const section = (title, ...children) => html("section", {}, html("h3", {}, title), children);

/**
 * A name or a formula that may be broken after each slash and each star.
 * @type {(text: string) => Child}
 */
export const breakable = (text) => text.split(/(?<=[/*])/).map((part) => [part, html("wbr")]);

/** @type {(text: string) => HTMLElement} */
export const hint = (text) => html("p", { class: "wb-hint" }, text);

/** @type {(text: string) => HTMLElement} */
export const problem = (text) => html("p", { class: "wb-problem" }, text);

/**
 * A name that goes to its node, with its role and its type below. Without `onclick` it is disabled.
 * @param {string} name
 * @param {string} role
 * @param {string} detail
 * @param {(() => unknown) | null} onclick
 */
export function nodeLink(name, role, detail, onclick) {
  const title = html("span", { class: "wb-name" }, html("bdi", {}, name));
  const below = html("small", {}, role && html("i", {}, `${role} `), detail);
  return button([title, below], onclick, { class: "wb-link", title: name, disabled: !onclick });
}

/**
 * Code, with a button that copies it.
 * @param {string} code
 */
export function codeBlock(code) {
  const text = html("pre", {}, code);
  const copy = button("Copy", async () => {
    getSelection()?.selectAllChildren(text);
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
