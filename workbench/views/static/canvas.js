// Draws a scene once. A step then only changes classes and labels, so nothing moves.

const AFTERWARDS = { removed: "absent", added: "", changed: "" };
const NO_MARK = [0, "", "", ""];

const markAt = (marks, step) => (marks && marks[countUpTo(marks, step, (mark) => mark[0]) - 1]) || NO_MARK;

function setClass(element, name) {
  if (element.getAttribute("class") !== name) element.setAttribute("class", name);
}

/** A short label on a rounded ground, which is hidden while it has no text. */
class Pill {
  constructor(className, x, y, anchor) {
    Object.assign(this, { x, anchor, text: "" });
    this.ground = svg("rect", { y: y - 7, height: 14, rx: 7 });
    this.label = svg("text", { y: y + 3.5, "text-anchor": "middle" }, new Text());
    this.element = svg("g", { class: className, display: "none" }, this.ground, this.label);
  }

  set(text) {
    if (text === this.text) return;
    const width = text.length * 5.3 + 12;
    const left = this.x - width * this.anchor;
    this.label.firstChild.data = this.text = text;
    fill(this.ground, { x: left, width }, []);
    fill(this.label, { x: left + width / 2 }, []);
    fill(this.element, { display: text ? "inline" : "none" }, []);
  }
}

class Canvas {
  constructor(app) {
    this.app = app;
    this.world = svg("g");
    const properties = { class: "wb-viewport", tabindex: 0, role: "application", "aria-label": "Graph" };
    this.element = html("div", properties, svg("svg", { class: "wb-scene" }, this.world));
    this.camera = new Camera(this.element, this.world);
    this.element.addEventListener("click", (event) => this.camera.wasDragged || this.onClick(event));
    this.element.addEventListener("dblclick", (event) => {
      const item = event.target.closest("[data-item]")?.dataset.item;
      if (item && !event.target.closest("[data-toggle], [data-function]")) app.activate(Number(item));
    });
  }

  onClick({ target, detail }) {
    const item = target.closest("[data-item]")?.dataset.item;
    const part = target.closest("[data-toggle], [data-function], [data-weight]")?.dataset ?? {};
    if (detail > 1) return;
    if (item === undefined) this.app.select(null);
    else if ("toggle" in part) this.app.activate(Number(item));
    else if ("function" in part) this.app.enter(Number(item), Number(part.function));
    else this.app.select(Number(part.weight ?? item));
  }

  draw(sheet, scene) {
    Object.assign(this, { sheet, scene, boxes: new Map(), frames: new Map() });
    const frames = scene.frames.map((frame) => this.drawFrame(frame));
    const boxes = scene.boxes.map((box) => this.drawBox(box));
    const labelled = new Set();
    this.edges = scene.edges.map((edge, position) => this.drawEdge(edge, scene.tracks.edges[position], labelled));
    this.extraEdges = svg("g");
    const layers = [
      frames.map(([ground]) => ground),
      this.edges.map((edge) => edge.element),
      frames.map(([, title]) => title),
      this.extraEdges,
      boxes,
      this.edges.map((edge) => edge.pill?.element),
    ];
    refill(this.world, layers);
    this.camera.setScene(scene);
  }

  drawFrame(frame) {
    const { item, x, y, width, height } = frame;
    const ground = svg("rect", { class: "wb-frame", "data-item": item, x, y, width, height, rx: 8 });
    const title = svg(
      "g",
      { class: "wb-frame-title", "data-item": item, "data-toggle": true, "data-name": this.sheet.names[item] },
      svg("title", {}, `Close ${this.sheet.names[item]}`),
      svg("rect", { class: "wb-hit", x: x + 4, y: y + 2, width: Math.min(frame.title.length * 7.5 + 24, width - 8), height: 19 }),
      svg("path", { class: "wb-sign", d: `M${x + 9} ${y + 12}h8` }),
      svg("text", { x: x + 22, y: y + 16 }, frame.title),
    );
    this.frames.set(item, { box: frame, element: ground });
    return [ground, title];
  }

  drawBox(box) {
    const { item, kind, width, height } = box;
    const [name, isGroup] = [this.sheet.names[item], kind === "group"];
    const title = svg("text", { class: "wb-title", x: LOOK.padding, y: 14.5 }, box.title);
    const pill = new Pill("wb-note", width + 6, -2, 1);
    const rows = box.rows.map((row, position) => this.drawRow(box, row, position));
    const stripe = (height - 8) / box.stripes.length;
    const header = `M0 ${LOOK.header}V5q0-5 5-5H${width - 5}q5 0 5 5V${LOOK.header}z`;
    const element = svg(
      "g",
      { "data-item": item, "data-name": name, transform: `translate(${box.x} ${box.y})` },
      svg("title", {}, name),
      svg("rect", { class: "wb-ring", x: -4, y: -4, width: width + 8 + 2 * isGroup, height: height + 8 + 2 * isGroup, rx: 8 }),
      svg("rect", { class: "wb-backing", width, height, rx: 5 }),
      svg(
        "g",
        { class: "wb-face" },
        isGroup && svg("rect", { class: "wb-stack", x: 3, y: 3, width, height, rx: 5 }),
        svg("rect", { class: "wb-card", width, height, rx: 5 }),
        svg("rect", { class: "wb-heat", width, height, rx: 5 }),
        kind in LOOK.kinds && svg("path", { class: "wb-header", d: header }),
        box.stripes.map((key, n) => svg("rect", { class: `wb-stripe kind-${key}`, x: 1, y: 4 + n * stripe, width: 3, height: stripe })),
        title,
        rows.map((row) => row.element),
        isGroup && this.drawOpener(width),
      ),
      svg("rect", { class: "wb-outline", width, height, rx: 5 }),
      pill.element,
    );
    this.boxes.set(item, { box, element, title, pill, weights: rows.filter((row) => row.weight >= 0) });
    return element;
  }

  drawOpener(width) {
    const hit = svg("rect", { class: "wb-hit", x: width - 24, y: 0, width: 24, height: 22 });
    return svg("g", { "data-toggle": true }, svg("title", {}, "Open"), hit, svg("path", { class: "wb-sign", d: `M${width - 16} 11h8m-4-4v8` }));
  }

  drawRow(box, [kind, text, key, item], position) {
    const y = LOOK.header + LOOK.row * position + 13;
    const shown = kind === "shape" || kind === "unknown" ? this.app.restate(text) : text;
    const element = svg(
      "g",
      { class: `wb-row row-${kind}`, [`data-${kind}`]: item >= 0 && String(item) },
      item >= 0 && svg("rect", { class: "wb-hit", x: 2, y: y - 11, width: box.width - 4, height: LOOK.row, rx: 2 }),
      svg("text", { x: LOOK.padding, y }, key || shown),
      key && svg("text", { x: box.width - LOOK.padding, y, "text-anchor": "end" }, shown),
    );
    return { element, weight: kind === "weight" ? item : -1 };
  }

  drawEdge(edge, marks, labelled) {
    if (!edge.points.length) return { edge };
    const [[baseX, baseY], [tipX, tipY]] = edge.points.slice(-2);
    const length = Math.hypot(tipX - baseX, tipY - baseY) || 1;
    const [across, along] = [((tipY - baseY) / length) * 3, ((tipX - baseX) / length) * 3];
    const element = svg(
      "g",
      {},
      svg("path", { d: `M${edge.points[0]}C${edge.points.slice(1, -1).join(" ")}` }),
      svg("polygon", { points: [tipX, tipY, baseX + across, baseY - along, baseX - across, baseY + along].join(" ") }),
    );
    const from = this.boxes.get(edge.source).box;
    if (!marks?.some((mark) => mark[2]) || labelled.has(edge.source)) return { edge, element };
    labelled.add(edge.source);
    return { edge, element, pill: new Pill("wb-value", clamp(edge.points[0][0], from.x, from.x + from.width) - 4, from.y + from.height + 8, 1) };
  }

  /** The box in which an item lies, or the frame if it is an open group. */
  holder(item) {
    if (this.frames.has(item)) return this.frames.get(item);
    while (item >= 0 && !this.boxes.has(item)) item = this.sheet.parent[item];
    return this.boxes.get(item);
  }

  /** Whether an item can be seen itself, and not only as part of a closed group. */
  shows(item) {
    const found = this.holder(item)?.box;
    return Boolean(found) && found.kind !== "outside" && (found.item === item || found.item < this.sheet.root);
  }

  /** `look` has the step, the switches, and lists of the items that are current, outlined, selected and in focus. */
  restyle(look) {
    const { items, edges, heat } = this.scene.tracks;
    const step = look.side === "before" ? Math.max(look.step - 1, 0) : look.step;
    const stateOf = ([, state]) => (look.side === "difference" ? state : (AFTERWARDS[state] ?? state));
    const holders = (list) => new Set(list.map((item) => this.holder(item)));
    const flags = Object.entries({ current: look.current, lit: look.lit, selected: look.selected }).map(([k, v]) => [k, holders(v)]);
    const [focused, picked] = [look.focus && holders(look.focus), new Set([...look.lit, ...look.selected])];
    const flagsOf = (entry) => flags.flatMap(([name, set]) => (set.has(entry) ? [name] : [])).join(" ");
    for (const [item, entry] of this.boxes) {
      const mark = markAt(items[item], step);
      const [share, seconds] = (look.heat && heat[item]) || [0, ""];
      const kind = mark[3] === "Const" ? "constant" : entry.box.kind;
      const state = focused && !focused.has(entry) ? "faded" : stateOf(mark);
      setClass(entry.element, `wb-box kind-${kind} is-${state || "plain"} ${flagsOf(entry)}`);
      if (share !== (entry.share ?? 0)) entry.element.style.setProperty("--heat", (entry.share = share) * 0.65);
      const title = mark[3] || entry.box.title;
      if (entry.title.textContent !== title) entry.title.textContent = title;
      entry.pill.set(seconds || mark[2] || (entry.box.hiddenEdges > 1 ? `+${number(entry.box.hiddenEdges)} edges` : ""));
      for (const { element, weight } of entry.weights) {
        setClass(element, `wb-row row-weight is-${stateOf(markAt(items[weight], step))} ${picked.has(weight) ? "lit" : ""}`);
      }
    }
    for (const entry of this.frames.values()) setClass(entry.element, `wb-frame ${flagsOf(entry)}`);
    const [lit, selected] = [flags[1][1], flags[2][1]];
    const extra = [];
    this.edges.forEach(({ edge, element, pill }, position) => {
      const ends = [this.boxes.get(edge.source), this.boxes.get(edge.target)];
      const mark = markAt(edges[position], step);
      const isSelected = ends.some((end) => selected.has(end));
      const state = focused && !ends.every((end) => focused.has(end)) ? "faded" : stateOf(mark);
      const flag = ends.every((end) => lit.has(end)) ? "lit" : isSelected ? "selected" : "";
      if (element) setClass(element, `wb-edge edge-${edge.kind} is-${state || "plain"} ${flag}`);
      else if (isSelected && state !== "absent") extra.push(this.drawHiddenEdge(edge, ends[0].box, ends[1].box));
      pill?.set(mark[2]);
    });
    if (extra.length || this.extraEdges.firstChild) refill(this.extraEdges, extra);
    this.camera.markOnMap([...flags[0][1], ...selected][0]?.box);
  }

  drawHiddenEdge(edge, from, to) {
    const side = to.x + to.width / 2 >= from.x + from.width / 2 ? 1 : -1;
    const [x0, y0] = [from.x + (side > 0 ? from.width : 0), from.y + from.height / 2];
    const [x1, y1] = [to.x + to.width / 2, to.y < y0 ? to.y + to.height : to.y];
    const back = to.y < y0 ? 6 : -6;
    return svg(
      "g",
      { class: `wb-edge edge-${edge.kind} selected extra` },
      svg("path", { d: `M${x0} ${y0}C${x0 + side * 50} ${y0} ${x1} ${y1 + back * 8} ${x1} ${y1 + back}` }),
      svg("polygon", { points: [x1, y1, x1 - 3, y1 + back, x1 + 3, y1 + back].join(" ") }),
    );
  }
}
