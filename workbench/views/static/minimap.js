// The whole picture in small, with a window around what is in view.

/** @import { Area, PictureData, PointData } from "./protocol.js" */
import { html, onDrag, sharpContext, themeValue } from "./dom.js";

export class Minimap {
  #canvas = html("canvas");
  #window = html("div", { class: "wb-window" });
  #spot = html("div", { class: "wb-spot", hidden: true });
  #picture;
  element = html("div", { class: "wb-minimap", hidden: true }, this.#canvas, this.#window, this.#spot);

  /**
   * @param {PictureData} picture
   * @param {(point: PointData) => void} onPoint hears of a click or a drag, as a point of the picture
   */
  constructor(picture, onPoint) {
    this.#picture = picture;
    onDrag(this.element, (event) => {
      const corner = this.#canvas.getBoundingClientRect();
      const scale = this.#scale;
      onPoint({ x: (event.clientX - corner.left) / scale.x, y: (event.clientY - corner.top) / scale.y });
    });
  }

  /** A very long picture is stretched across, so that there is something to click on. */
  get #scale() {
    const { width, height } = this.#picture;
    const fit = Math.min(96 / width, 120 / height);
    return { x: Math.max(fit, 36 / width), y: Math.max(fit, 28 / height) };
  }

  /**
   * @param {Area} area of the picture
   * @returns {Area}
   */
  #onMap({ x, y, width, height }) {
    const scale = this.#scale;
    return { x: x * scale.x, y: y * scale.y, width: width * scale.x, height: height * scale.y };
  }

  draw(picture = this.#picture) {
    this.#picture = picture;
    const { width, height } = this.#onMap({ x: 0, y: 0, width: picture.width, height: picture.height });
    this.#canvas.style.width = `${width}px`;
    this.#canvas.style.height = `${height}px`;
    const context = sharpContext(this.#canvas, width, height);
    this.#fill(context, picture.frames, "scope");
    this.#fill(context, picture.boxes, "border");
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Area[]} areas
   * @param {string} colour
   */
  #fill(context, areas, colour) {
    context.fillStyle = themeValue(this.#canvas, colour);
    for (const area of areas) {
      const { x, y, width, height } = this.#onMap(area);
      context.fillRect(x, y, Math.max(width, 1), Math.max(height, 1));
    }
  }

  /** @param {Area} area the part of the picture that is in view */
  showWindow(area) {
    const { x, y, width, height } = this.#onMap(area);
    const { style } = this.#window;
    style.left = `${x}px`;
    style.top = `${y}px`;
    style.width = `${width}px`;
    style.height = `${height}px`;
  }

  /** @param {Area | undefined} area what to put a dot on, if anything */
  showSpot(area) {
    this.#spot.hidden = !area;
    if (!area) return;
    const { x, y, width, height } = this.#onMap(area);
    this.#spot.style.translate = `${x + width / 2}px ${y + height / 2}px`;
  }
}
