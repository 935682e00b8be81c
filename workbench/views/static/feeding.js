// The controls that give a kernel other feeds: typed in, uploaded, or from a file that the kernel can read.

/** @import { FeedData, FeedSetting } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { button } from "./controls.js";
import { arrange, html } from "./dom.js";
import { Field } from "./fields.js";
import { toBase64 } from "./util.js";

const LARGEST_UPLOAD = 7 << 20; // in base64, this is just within what a Jupyter server takes in one message
const SETTINGS = {
  pixels: {
    title: "Pixels",
    example: "the range that the model takes",
    choices: ["0..255", "0..1", "-1..1", "imagenet"],
  },
  rate: { title: "Rate", example: "in Hz", choices: ["8000", "16000", "22050", "44100", "48000"] },
};

/**
 * The field for a file that has the feeds of several inputs.
 * @param {KernelHost} host
 */
export function allFeedsField(host) {
  const words = { caption: "all", label: "Feeds from a file", example: "path of an .npz file" };
  return new Field(words, (path) => path.trim() && host.submit({ method: "feed", name: "", path }));
}

/** Those of one input. */
export class FeedControls {
  #element = html("div");
  #text;
  #file;
  #settings;
  #generate;
  #actions;

  /**
   * @param {KernelHost} host
   * @param {FeedData} feed
   */
  constructor(host, { name, type }) {
    const example = type.startsWith("string") ? "a text" : "a number or a list";
    const textWords = { caption: "value", label: `Feed for ${name}`, example };
    const fileWords = { caption: "file", label: `File for ${name}`, example: "path of a picture, sound or .npy" };
    this.#text = new Field(textWords, (text) => host.submit({ method: "feed", name, text }));
    this.#file = new Field(fileWords, (path) => path.trim() && host.submit({ method: "feed", name, path }));
    this.#settings = { pixels: settingControls(host, name, "pixels"), rate: settingControls(host, name, "rate") };
    this.#generate = button("Generate", async () => {
      await host.edit({ method: "feed", name });
      this.#text.revert();
      this.#file.revert();
    });
    this.#actions = html("div", { class: "wb-actions" }, uploadButton(host, name), this.#generate);
  }

  /** @param {FeedData} feed */
  contents({ text, setting, is_given: isGiven }) {
    const controls = setting && this.#settings[setting.kind];
    this.#text.show(text);
    this.#file.show("");
    controls?.field.show(setting?.text ?? "");
    this.#generate.hidden = !isGiven;
    arrange(
      this.#element,
      this.#text.element,
      this.#file.element,
      controls?.field.element,
      controls?.choices,
      this.#actions,
    );
    return this.#element;
  }
}

/**
 * The field for the range of a picture's pixels or for the rate of a sound, and a button for each usual answer.
 * @param {KernelHost} host
 * @param {string} name
 * @param {FeedSetting["kind"]} kind
 */
function settingControls(host, name, kind) {
  const { title, example, choices } = SETTINGS[kind];
  const words = { caption: kind, label: `${title} for ${name}`, example };
  const field = new Field(words, (text) => host.submit({ method: "prepare", name, text }));
  const buttons = choices.map((text) => button(text, () => field.enter(text)));
  return { field, choices: html("div", { class: "wb-actions wb-choices" }, buttons) };
}

/**
 * @param {KernelHost} host
 * @param {string} name
 */
function uploadButton(host, name) {
  const picker = html("input", { type: "file", hidden: true, "aria-label": `Upload for ${name}` });
  picker.addEventListener("change", () =>
    host.app.status.attempt(async () => {
      const file = picker.files?.[0];
      if (!file) return;
      picker.value = ""; // so that the same file can be picked again
      if (file.size > LARGEST_UPLOAD) {
        throw new Error(`${file.name} is larger than 7 MiB. Put it where the kernel runs, and give its path.`);
      }
      await host.edit({ method: "feed", name, upload: { name: file.name, base64: await toBase64(file) } });
    }),
  );
  return [picker, button("Upload a file", () => picker.click())];
}
