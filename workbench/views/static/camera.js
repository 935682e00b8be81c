// Pan, zoom and the minimap.

const READING_SCALE = 0.8; // the first view is never smaller than this
const TOP_ROOM = 34; // for the breadcrumb

class Camera {
  constructor(viewport, world) {
    Object.assign(this, { viewport, world, x: 0, y: 0, scale: 1, scene: null, wasDragged: false });
    this.size = { width: 0, height: 0 };
    this.map = html("canvas");
    this.window = html("div", { class: "wb-window" });
    this.spot = html("div", { class: "wb-spot", hidden: true });
    this.minimap = html("div", { class: "wb-minimap", hidden: true }, this.map, this.window, this.spot);
    onDrag(this.minimap, (event) => {
      const corner = this.map.getBoundingClientRect();
      const [x, y] = [event.clientX - corner.left, event.clientY - corner.top];
      this.centre({ x: x / this.mapScale.x, y: y / this.mapScale.y, width: 0, height: 0 });
    });
    viewport.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    viewport.addEventListener("pointerdown", (event) => this.onPress(event));
  }

  /** Reading a size makes the browser lay the page out, which a step cannot afford. */
  measure() {
    this.size = { width: this.viewport.clientWidth, height: this.viewport.clientHeight };
  }

  onPress(press) {
    if (press.button !== 0) return;
    const [start, done] = [{ x: this.x, y: this.y }, new AbortController()];
    this.wasDragged = false;
    const move = (event) => {
      const [dx, dy] = [event.clientX - press.clientX, event.clientY - press.clientY];
      this.wasDragged ||= Math.hypot(dx, dy) > 4;
      if (this.wasDragged) this.moveTo(start.x + dx, start.y + dy);
    };
    addEventListener("pointermove", move, { signal: done.signal });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => done.abort(), { signal: done.signal });
  }

  /** Until the canvas has been clicked, the wheel is left to scroll the notebook. */
  onWheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !this.viewport.matches(":focus") && !this.viewport.closest("body > .wb, :fullscreen")) return;
    event.preventDefault();
    const [corner, unit] = [this.viewport.getBoundingClientRect(), event.deltaMode ? 16 : 1];
    if (zooms) this.zoom(Math.exp(-clamp(event.deltaY * unit, -40, 40) / 200), event.clientX - corner.left, event.clientY - corner.top);
    else this.pan(-event.deltaX * unit, -event.deltaY * unit);
  }

  pan(dx, dy) {
    this.moveTo(this.x + dx, this.y + dy);
  }

  zoom(factor, x = this.size.width / 2, y = this.size.height / 2) {
    const ratio = clamp(this.scale * factor, Math.min(this.fittingScale(), 0.2), 3) / this.scale;
    this.moveTo(x - (x - this.x) * ratio, y - (y - this.y) * ratio, this.scale * ratio);
  }

  moveTo(x, y, scale = this.scale) {
    if (!this.scene) return;
    const { width, height } = this.size;
    const [wide, tall] = [this.scene.width * scale, this.scene.height * scale];
    Object.assign(this, { x: clamp(x, 60 - wide, width - 60), y: clamp(y, 60 - tall, height - 60), scale });
    this.world.setAttribute("transform", `translate(${Math.round(this.x)} ${Math.round(this.y)}) scale(${scale})`);
    this.minimap.hidden = this.x > -16 && this.y > -16 && this.x + wide < width + 16 && this.y + tall < height + 16;
    const [across, down] = [this.mapScale.x / scale, this.mapScale.y / scale];
    const frame = { left: -this.x * across, top: -this.y * down, width: width * across, height: height * down };
    for (const [side, pixels] of Object.entries(frame)) this.window.style[side] = `${pixels}px`;
  }

  fittingScale() {
    const { width, height } = this.size;
    return Math.max(Math.min(width / this.scene.width, (height - TOP_ROOM) / this.scene.height, 1), 0.002);
  }

  fit(scale = this.fittingScale()) {
    const { width, height } = this.size;
    const spare = height - TOP_ROOM - this.scene.height * scale;
    this.moveTo((width - this.scene.width * scale) / 2, TOP_ROOM + Math.max(spare / 2, 0) - 8, scale);
  }

  /** All of the scene if it can then be read, and else the place where it starts. */
  start() {
    const scale = this.fittingScale() >= READING_SCALE * 0.9 ? this.fittingScale() : READING_SCALE;
    this.fit(scale);
    const first = this.scene.boxes.find((box) => box.kind === "end") ?? this.scene.boxes[0];
    if (!first) return;
    const { width } = this.size;
    const centred = width / 2 - (first.x + first.width / 2) * scale;
    if (this.scene.width * scale > width) this.moveTo(clamp(centred, width - this.scene.width * scale, 0), this.y);
    if (first.y * scale > this.size.height / 2) this.moveTo(this.x, TOP_ROOM + 40 - first.y * scale);
  }

  centre(box, scale = this.scale) {
    const { width, height } = this.size;
    const y = Math.max(height / 2 - (box.height * scale) / 2, TOP_ROOM + 10) - box.y * scale;
    const x = width / 2 - (box.x + box.width / 2) * scale;
    // No more empty canvas is shown than has to be. Below, there is room to get clear of the controls.
    const [spareX, spareY] = [width - this.scene.width * scale, height - this.scene.height * scale - 30];
    this.moveTo(spareX > 0 ? spareX / 2 : clamp(x, spareX - 90, 0), clamp(y, Math.min(spareY, TOP_ROOM), TOP_ROOM), scale);
  }

  centreToRead(box) {
    this.centre(box, Math.max(this.scale, READING_SCALE));
  }

  /** Moves only if the box is not wholly in view. */
  keepInView(box) {
    const { width, height } = this.size;
    const [left, top] = [this.x + box.x * this.scale, this.y + box.y * this.scale];
    const [right, bottom] = [left + box.width * this.scale, top + box.height * this.scale];
    if (left < 0 || top < TOP_ROOM || right > width || bottom > height - 16) this.centre(box);
  }

  /** After a new layout, puts the top of a box where the top of an old one was. */
  hold(before, after) {
    const dx = before.x + before.width / 2 - after.x - after.width / 2;
    this.pan(dx * this.scale, (before.y - after.y) * this.scale);
  }

  setScene(scene) {
    this.scene = scene;
    const fit = Math.min(96 / scene.width, 120 / scene.height);
    this.mapScale = { x: Math.max(fit, 36 / scene.width), y: Math.max(fit, 28 / scene.height) };
    this.drawMap();
  }

  markOnMap(box) {
    this.spot.hidden = !box;
    if (!box) return;
    const [x, y] = [(box.x + box.width / 2) * this.mapScale.x, (box.y + box.height / 2) * this.mapScale.y];
    this.spot.style.translate = `${x}px ${y}px`;
  }

  drawMap() {
    if (!this.scene) return;
    const { x: across, y: down } = this.mapScale;
    const [width, height] = [this.scene.width * across, this.scene.height * down];
    Object.assign(this.map.style, { width: `${width}px`, height: `${height}px` });
    const [context, colour] = painter(this.map, width, height);
    for (const [name, boxes] of Object.entries({ scope: this.scene.frames, border: this.scene.boxes })) {
      context.fillStyle = colour(name);
      for (const box of boxes) {
        context.fillRect(box.x * across, box.y * down, Math.max(box.width * across, 1), Math.max(box.height * down, 1));
      }
    }
  }
}
