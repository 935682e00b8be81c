// A run's events by thread, and its memory, against time. A click or a drag goes to the event there.

const GUTTER = 92;
const MOST_LANES = 6;

class Timeline {
  constructor(app, data) {
    this.data = data;
    this.lanes = Math.min(data.threads.length, MOST_LANES);
    this.laneHeight = this.lanes > 3 ? 10 : 13;
    this.height = this.lanes * this.laneHeight + 30;
    this.end = data.start.reduce((latest, start, n) => Math.max(latest, start + data.duration[n]), 1);
    this.canvas = html("canvas", { style: `height: ${this.height}px` });
    this.cursor = html("div", { class: "wb-cursor" });
    this.element = html("div", { class: "wb-timeline", title: "Time runs to the right" }, this.canvas, this.cursor);
    onDrag(this.element, (event) => {
      const time = ((event.clientX - this.element.getBoundingClientRect().left - GUTTER) / this.span) * this.end;
      app.setStep(Math.max(countUpTo(data.start, time), 1));
    });
  }

  get span() {
    return Math.max(this.element.clientWidth - GUTTER - 4, 1);
  }

  draw() {
    const { threads, lane, start, duration, memory, peak, total } = this.data;
    const [context, colour] = painter(this.canvas, this.element.clientWidth, this.height);
    const [span, floor] = [this.span, this.height - 1];
    const x = (time) => GUTTER + (time / this.end) * span;
    context.font = `10px ${colour("font")}`;
    for (let row = 0; row < this.lanes; row++) {
      const isShared = row === MOST_LANES - 1 && threads.length > MOST_LANES;
      context.fillStyle = colour("muted");
      context.fillText(isShared ? "other threads" : threads[row].slice(-15), 0, (row + 1) * this.laneHeight - 3, GUTTER - 6);
      context.fillStyle = colour("scope");
      context.fillRect(GUTTER, row * this.laneHeight, span, this.laneHeight - 2);
    }
    context.fillStyle = colour("accent");
    start.forEach((time, n) => {
      const top = Math.min(lane[n], MOST_LANES - 1) * this.laneHeight;
      context.fillRect(x(time), top, Math.max((duration[n] / this.end) * span - 0.5, 0.5), this.laneHeight - 2);
    });
    const most = memory.reduce((a, b) => Math.max(a, b), 1);
    const curve = new Path2D(`M${GUTTER} ${floor}`);
    start.forEach((time, n) => {
      curve.lineTo(x(time), floor - ((memory[n - 1] ?? 0) / most) * 26);
      curve.lineTo(x(time), floor - (memory[n] / most) * 26);
    });
    curve.lineTo(x(this.end), floor - ((memory.at(-1) ?? 0) / most) * 26);
    curve.lineTo(x(this.end), floor);
    Object.assign(context, { fillStyle: colour("added"), globalAlpha: 0.45 });
    context.fill(curve);
    Object.assign(context, { fillStyle: colour("muted"), globalAlpha: 1 });
    context.fillText(`peak ${peak}`, 0, floor - 14, GUTTER - 6);
    context.fillText(`over ${total}`, 0, floor - 2, GUTTER - 6);
  }

  showStep(step) {
    const time = step === 0 ? 0 : (this.data.start[step - 1] ?? this.end);
    this.cursor.style.left = `calc(${GUTTER}px + (100% - ${GUTTER + 4}px) * ${time / this.end})`;
  }
}
