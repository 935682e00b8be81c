// A run's events by thread, and its memory, against time. A click or a drag goes to the event there.

/** @import { TimelineData } from "./protocol.js" */
import { html, onDrag, sharpContext, themeValue } from "./dom.js";
import { countUpTo } from "./util.js";

const GUTTER = 92; // for the labels on the left
const MARGIN = 4;
const MEMORY_HEIGHT = 26;
const MOST_LANES = 6;

export class Timeline {
  #canvas = html("canvas");
  #cursor = html("div", { class: "wb-cursor" });
  element = html("div", { class: "wb-timeline", title: "Time runs to the right" }, this.#canvas, this.#cursor);
  #data;
  #lanes;
  #laneHeight;
  #height;
  /** When the last event ends. */
  #end;
  /** As it was when last on the page. JupyterLab hides everything while it changes its theme. */
  #fullWidth = 0;

  /**
   * @param {TimelineData} data
   * @param {(step: number) => unknown} onStep
   */
  constructor(data, onStep) {
    this.#data = data;
    this.#lanes = Math.min(data.threads.length, MOST_LANES);
    this.#laneHeight = this.#lanes > 3 ? 10 : 13;
    this.#height = this.#lanes * this.#laneHeight + MEMORY_HEIGHT + MARGIN;
    this.#end = data.start.reduce((latest, start, event) => Math.max(latest, start + data.duration[event]), 1);
    this.#canvas.style.height = `${this.#height}px`;
    onDrag(this.element, (event) => {
      const x = event.clientX - this.element.getBoundingClientRect().left - GUTTER;
      const time = (x / this.#width) * this.#end;
      onStep(Math.max(countUpTo(data.start, time), 1));
    });
  }

  /** The pixels that the whole run takes. */
  get #width() {
    return Math.max(this.#fullWidth - GUTTER - MARGIN, 1);
  }

  draw() {
    this.#fullWidth = this.element.clientWidth || this.#fullWidth;
    if (this.#fullWidth === 0) return;
    const context = sharpContext(this.#canvas, this.#fullWidth, this.#height);
    context.font = `10px ${themeValue(this.#canvas, "font")}`;
    const scale = this.#width / this.#end;
    this.#drawLanes(context, scale);
    this.#drawMemory(context, scale);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} scale pixels for each microsecond
   */
  #drawLanes(context, scale) {
    const { threads, lane, start, duration } = this.#data;
    const height = this.#laneHeight;
    for (let row = 0; row < this.#lanes; row++) {
      const isShared = row === MOST_LANES - 1 && threads.length > MOST_LANES;
      context.fillStyle = themeValue(this.#canvas, "muted");
      context.fillText(isShared ? "other threads" : threads[row].slice(-15), 0, (row + 1) * height - 3, GUTTER - 6);
      context.fillStyle = themeValue(this.#canvas, "scope");
      context.fillRect(GUTTER, row * height, this.#end * scale, height - 2);
    }
    context.fillStyle = themeValue(this.#canvas, "accent");
    for (const [event, time] of start.entries()) {
      const row = Math.min(lane[event], MOST_LANES - 1);
      const width = Math.max(duration[event] * scale - 0.5, 0.5);
      context.fillRect(GUTTER + time * scale, row * height, width, height - 2);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} scale pixels for each microsecond
   */
  #drawMemory(context, scale) {
    const { start, memory, peak, total } = this.#data;
    const floor = this.#height - 1;
    const most = memory.reduce((a, b) => Math.max(a, b), 1);
    const stairs = new Path2D(`M${GUTTER} ${floor}`);
    let y = floor;
    for (const [event, time] of start.entries()) {
      const x = GUTTER + time * scale;
      stairs.lineTo(x, y);
      y = floor - (memory[event] / most) * MEMORY_HEIGHT;
      stairs.lineTo(x, y);
    }
    const right = GUTTER + this.#end * scale;
    stairs.lineTo(right, y);
    stairs.lineTo(right, floor);
    context.fillStyle = themeValue(this.#canvas, "added");
    context.globalAlpha = 0.45;
    context.fill(stairs);

    context.fillStyle = themeValue(this.#canvas, "muted");
    context.globalAlpha = 1;
    context.fillText(`peak ${peak}`, 0, floor - 14, GUTTER - 6);
    context.fillText(`over ${total}`, 0, floor - 2, GUTTER - 6);
  }

  /** @param {number} step */
  showStep(step) {
    const time = step === 0 ? 0 : (this.#data.start[step - 1] ?? this.#end);
    this.#cursor.style.left = `calc(${GUTTER}px + (100% - ${GUTTER + MARGIN}px) * ${time / this.#end})`;
  }
}
