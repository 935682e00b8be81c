// The controls that give a kernel other feeds: typed in, uploaded, or from a file that the kernel can read.

/** @import { FeedData, FeedSetting } from "./protocol.js" */
/** @import { KernelHost } from "./widget.js" */
import { button, labelled, textField } from "./controls.js";
import { html } from "./dom.js";
import { toBase64 } from "./util.js";

const LARGEST_UPLOAD = 7 << 20; // in base64, this is just within what a Jupyter server takes in one message
const SETTINGS = {
  pixels: ["Pixels", "0..255, 0..1, -1..1, imagenet"],
  rate: ["Rate", "in Hz, such as 16000"],
};

/**
 * @param {KernelHost} host
 * @param {FeedData | null} feed null for the controls that are about all feeds
 */
export function feedControls(host, feed) {
  const name = feed?.name ?? "";
  /** @param {string} path */
  const fromPath = (path) => host.edit({ method: "feed", name, path });
  /** @param {string} text */
  const fromText = (text) => host.edit({ method: "feed", name, text });
  if (!feed) return labelled("all", textField("Feeds from a file", "", fromPath, "path of an .npz file"));
  const example = feed.type.startsWith("string") ? "a text" : "a number or a list";
  return [
    labelled("value", textField(`Feed for ${name}`, feed.text, fromText, example)),
    labelled("file", textField(`File for ${name}`, "", fromPath, "path of a picture, sound or .npy")),
    feed.setting && settingField(host, name, feed.setting),
    html(
      "div",
      { class: "wb-actions" },
      uploadButton(host, name),
      feed.is_given && button("Generate", () => host.edit({ method: "feed", name })),
    ),
  ];
}

/**
 * The field for the range of a picture's pixels, or for the rate of a sound.
 * @param {KernelHost} host
 * @param {string} name
 * @param {FeedSetting} setting
 */
function settingField(host, name, { kind, text }) {
  const [label, example] = SETTINGS[kind];
  /** @param {string} text */
  const onchange = (text) => host.edit({ method: "prepare", name, text });
  return labelled(kind, textField(`${label} for ${name}`, text, onchange, example));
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
      if (file.size > LARGEST_UPLOAD) {
        throw new Error(`${file.name} is larger than 7 MiB. Put it where the kernel runs, and give its path.`);
      }
      await host.edit({ method: "feed", name, upload: { name: file.name, base64: await toBase64(file) } });
    }),
  );
  return [picker, button("Upload a file", () => picker.click())];
}
