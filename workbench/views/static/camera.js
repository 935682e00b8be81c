// Pan and zoom.

/** @import { Area, PictureData } from "./protocol.js" */
import { Minimap } from "./minimap.js";
import { clamp } from "./util.js";

const READING_SCALE = 0.8; // the first view is never smaller than this
const TOP_ROOM = 34; // for the breadcrumb
const LEAST_IN_VIEW = 60; // pixels of the picture, so that it cannot be dragged out of sight

export class Camera {
  /** The size of the viewport. Reading it makes the browser lay the page out, which a step cannot afford. */
  width = 0;
  height = 0;
  /** Whether the latest press was a drag, and so no click. */
  wasDragged = false;
  minimap;

  /** Where the picture's top left corner is in the viewport. */
  #x = 0;
  #y = 0;
  #scale = 1;
  #viewport;
  #world;
  #picture;

  /**
   * @param {HTMLElement} viewport
   * @param {SVGElement} world the element that holds the picture
   * @param {PictureData} picture
   */
  constructor(viewport, world, picture) {
    this.#viewport = viewport;
    this.#world = world;
    this.#picture = picture;
    this.minimap = new Minimap(picture, (point) => this.centre({ ...point, width: 0, height: 0 }));
    viewport.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    viewport.addEventListener("pointerdown", (event) => this.#onPress(event));
  }

  /** @param {PictureData} picture */
  setPicture(picture) {
    this.#picture = picture;
    this.minimap.draw(picture);
  }

  measure() {
    this.width = this.#viewport.clientWidth;
    this.height = this.#viewport.clientHeight;
  }

  /** @param {PointerEvent} press */
  #onPress(press) {
    if (press.button !== 0) return;
    const start = { x: this.#x, y: this.#y };
    this.wasDragged = false;

    /** @param {PointerEvent} event */
    const move = (event) => {
      const dx = event.clientX - press.clientX;
      const dy = event.clientY - press.clientY;
      if (Math.hypot(dx, dy) > 4) this.wasDragged = true;
      if (this.wasDragged) this.#moveTo(start.x + dx, start.y + dy);
    };
    const listening = new AbortController();
    const { signal } = listening;
    addEventListener("pointermove", move, { signal });
    addEventListener("pointerup", () => listening.abort(), { signal });
    addEventListener("pointercancel", () => listening.abort(), { signal });
  }

  /**
   * Until the canvas has been clicked, the wheel is left to scroll the notebook.
   * @param {WheelEvent} event
   */
  #onWheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    const fillsPage = this.#viewport.closest("body > .wb, :fullscreen") !== null;
    if (!zooms && !fillsPage && !this.#viewport.matches(":focus")) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
    if (zooms) {
      const corner = this.#viewport.getBoundingClientRect();
      const factor = Math.exp(-clamp(event.deltaY * unit, -40, 40) / 200);
      this.#zoom(factor, event.clientX - corner.left, event.clientY - corner.top);
    } else {
      this.pan(-event.deltaX * unit, -event.deltaY * unit);
    }
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    this.#moveTo(this.#x + dx, this.#y + dy);
  }

  /** After a change to the size of the picture or the viewport. */
  stayInBounds() {
    this.pan(0, 0);
  }

  zoomIn() {
    this.#zoom(1.25);
  }

  zoomOut() {
    this.#zoom(0.8);
  }

  /**
   * The point at `x` and `y` of the viewport stays where it is.
   * @param {number} factor
   */
  #zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = clamp(this.#scale * factor, Math.min(this.#fittingScale, 0.2), 3);
    const ratio = scale / this.#scale;
    this.#moveTo(x - (x - this.#x) * ratio, y - (y - this.#y) * ratio, scale);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #moveTo(x, y, scale = this.#scale) {
    const { width, height } = this;
    const wide = this.#picture.width * scale;
    const tall = this.#picture.height * scale;
    x = clamp(x, LEAST_IN_VIEW - wide, width - LEAST_IN_VIEW);
    y = clamp(y, LEAST_IN_VIEW - tall, height - LEAST_IN_VIEW);
    this.#x = x;
    this.#y = y;
    this.#scale = scale;
    this.#world.setAttribute("transform", `translate(${Math.round(x)} ${Math.round(y)}) scale(${scale})`);

    const isAllInView = x > -16 && y > -16 && x + wide < width + 16 && y + tall < height + 16;
    this.minimap.element.hidden = isAllInView;
    this.minimap.showWindow({ x: -x / scale, y: -y / scale, width: width / scale, height: height / scale });
  }

  get #fittingScale() {
    const across = this.width / this.#picture.width;
    const down = (this.height - TOP_ROOM) / this.#picture.height;
    return clamp(Math.min(across, down), 0.002, 1);
  }

  fit(scale = this.#fittingScale) {
    const spareX = this.width - this.#picture.width * scale;
    const spareY = this.height - TOP_ROOM - this.#picture.height * scale;
    this.#moveTo(spareX / 2, TOP_ROOM + Math.max(spareY / 2, 0) - 8, scale);
  }

  /** All of the picture if it can then be read, and else the place where it starts. */
  start() {
    const scale = this.#fittingScale >= READING_SCALE * 0.9 ? this.#fittingScale : READING_SCALE;
    this.fit(scale);
    const { boxes, width } = this.#picture;
    const first = boxes.find((box) => box.kind === "end") ?? boxes.at(0);
    if (!first) return;
    const spareX = this.width - width * scale;
    const centred = this.width / 2 - (first.x + first.width / 2) * scale;
    if (spareX < 0) this.#moveTo(clamp(centred, spareX, 0), this.#y);
    if (first.y * scale > this.height / 2) this.#moveTo(this.#x, TOP_ROOM + 40 - first.y * scale);
  }

  /**
   * No more empty canvas is shown than has to be, apart from room to get clear of the controls.
   * @param {Area} area
   */
  centre(area, scale = this.#scale) {
    const x = this.width / 2 - (area.x + area.width / 2) * scale;
    const y = Math.max(this.height / 2 - (area.height * scale) / 2, TOP_ROOM + 10) - area.y * scale;
    const spareX = this.width - this.#picture.width * scale;
    const spareY = this.height - this.#picture.height * scale - 30;
    const boundedX = spareX > 0 ? spareX / 2 : clamp(x, spareX - 90, 0);
    const boundedY = clamp(y, Math.min(spareY, TOP_ROOM), TOP_ROOM);
    this.#moveTo(boundedX, boundedY, scale);
  }

  /** @param {Area} area */
  centreToRead(area) {
    this.centre(area, Math.max(this.#scale, READING_SCALE));
  }

  /**
   * Moves only if the area is not wholly in view.
   * @param {Area} area
   */
  keepInView(area) {
    const left = this.#x + area.x * this.#scale;
    const top = this.#y + area.y * this.#scale;
    const right = left + area.width * this.#scale;
    const bottom = top + area.height * this.#scale;
    if (left < 0 || top < TOP_ROOM || right > this.width || bottom > this.height - 16) this.centre(area);
  }

  /**
   * After a new layout, puts the top of an area where the top of an old one was.
   * @param {Area} before
   * @param {Area} after
   */
  hold(before, after) {
    const dx = before.x + before.width / 2 - (after.x + after.width / 2);
    const dy = before.y - after.y;
    this.pan(dx * this.#scale, dy * this.#scale);
  }
}
