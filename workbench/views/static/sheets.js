// A value's small pictures, with the way to the other channels, to the rest of the batch, and to a larger picture.

/** @import { Preview, Sheet, Tile } from "./protocol.js" */
import { button, labelled } from "./controls.js";
import { contextOf, html, refill } from "./dom.js";
import { Latest } from "./replies.js";
import { fromBase64 } from "./util.js";

/** @typedef {{ entry: number, first: number, enlarged: boolean }} SheetPlace */
/** @typedef {(title: string, place: SheetPlace) => Promise<Sheet | undefined>} TileSource Gives other tiles of a value. */

/** @param {Tile} tile */
function tileCanvas({ width, height, channels, pixels }) {
  const levels = fromBase64(pixels);
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const [red, green = red, blue = red] = levels.subarray(pixel * channels, (pixel + 1) * channels);
    image.data.set([red, green, blue, 255], pixel * 4);
  }
  const canvas = html("canvas", { width, height, style: `--ratio: ${width / height}` });
  contextOf(canvas).putImageData(image, 0, 0);
  return canvas;
}

/**
 * The pictures of one value, or of several of one shape, which then turn together.
 * Without a source, as in a report, it has only the tiles that came with the previews.
 */
export class SheetViewer {
  /** By the title of the value. */
  figures;
  controls;
  #caption = html("p", { class: "wb-hint" });
  #place;
  #perSheet;
  #tileSlider;
  #turns = new Latest();
  #given;
  #source;

  /**
   * @param {Preview[]} previews at least one of which has a sheet
   * @param {TileSource | null} source
   */
  constructor(previews, source) {
    this.#given = new Map(previews.flatMap(({ title, sheet }) => (sheet ? [[title, sheet]] : [])));
    this.#source = source;
    const [sheet] = this.#given.values();
    this.#perSheet = sheet.per_sheet;
    this.#place = { entry: sheet.entry, first: sheet.tiles[0].number, enlarged: false };
    this.figures = new Map([...this.#given.keys()].map((title) => [title, html("figure", { class: "wb-thumbnail" })]));
    this.controls = html("div", { class: "wb-sheet-controls" }, this.#caption);
    this.#tileSlider = this.#slider(sheet.noun, sheet.total, this.#place.first, (first) => ({ first }));
    this.#slider("batch entry", sheet.entries, sheet.entry, (entry) => ({ entry }));
    this.#draw(this.#given);
  }

  /**
   * Adds a slider, if there is anywhere to slide to.
   * @param {string} noun
   * @param {number} count
   * @param {number} value
   * @param {(value: number) => Partial<SheetPlace>} change
   */
  #slider(noun, count, value, change) {
    const slider = html("input", { type: "range", min: 0, max: count - 1, value, "aria-label": noun });
    slider.addEventListener("change", () => this.#turn(change(slider.valueAsNumber)));
    if (this.#source && count > 1) this.controls.append(labelled(noun, slider));
    return slider;
  }

  /** @param {Partial<SheetPlace>} change */
  async #turn(change) {
    const isLatest = this.#turns.begin();
    const place = { ...this.#place, ...change };
    if (!place.enlarged) place.first -= place.first % this.#perSheet;
    this.#place = place;
    const sheets = new Map();
    for (const [title, given] of this.#given) {
      const sheet = this.#source ? await this.#source(title, place) : storedSheet(given, place);
      if (!sheet || !isLatest()) return;
      sheets.set(title, sheet);
    }
    this.#draw(sheets);
  }

  /** @param {Map<string, Sheet>} sheets */
  #draw(sheets) {
    const { enlarged, first } = this.#place;
    const [{ caption, tiles }] = sheets.values();
    for (const [title, sheet] of sheets) {
      const figure = /** @type {HTMLElement} */ (this.figures.get(title));
      figure.classList.toggle("wb-enlarged", enlarged);
      figure.classList.toggle("wb-alone", sheet.tiles.length === 1);
      refill(
        figure,
        sheet.tiles.map((tile) => this.#tileButton(sheet, tile)),
      );
    }
    refill(this.#caption, enlarged && sheets.size === 1 ? `${caption}: ${tiles[0].range}` : caption);
    this.#tileSlider.step = String(enlarged ? 1 : this.#perSheet);
    this.#tileSlider.value = String(first);
  }

  /**
   * @param {Sheet} sheet
   * @param {Tile} tile
   */
  #tileButton({ noun }, tile) {
    const title = noun ? `${noun} ${tile.number}: ${tile.range}` : tile.range;
    const toggle = () => this.#turn({ first: tile.number, enlarged: !this.#place.enlarged });
    return button(tileCanvas(tile), toggle, { title, "aria-label": title });
  }
}

/**
 * @param {Sheet} sheet
 * @param {SheetPlace} place
 * @returns {Sheet}
 */
function storedSheet(sheet, { first, enlarged }) {
  if (!enlarged || sheet.tiles.length === 1) return sheet;
  return { ...sheet, tiles: sheet.tiles.filter(({ number }) => number === first), caption: `${sheet.noun} ${first}` };
}
