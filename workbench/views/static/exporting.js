// Downloads the present view as a still picture, which the kernel draws.

/** @import { KernelHost } from "./widget.js" */
import { choice } from "./controls.js";
import { html } from "./dom.js";
import { fromBase64 } from "./util.js";

const FORMATS = { "": "Export", svg: "SVG", png: "PNG", dot: "DOT" };

/** @param {KernelHost} host */
export function exportMenu(host) {
  const menu = choice("Export", FORMATS, "", (format) => {
    menu.value = "";
    host.app.status.attempt(() => download(host, format));
  });
  return menu;
}

/**
 * @param {KernelHost} host
 * @param {string} format
 */
async function download(host, format) {
  host.flush(); // the kernel draws what it last heard is shown
  const theme = host.app.element.dataset.theme ?? "light";
  const file = await host.request({ method: "export", format, theme });
  const address = URL.createObjectURL(new Blob([fromBase64(file.base64)]));
  html("a", { href: address, download: `graph.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 10_000);
}
