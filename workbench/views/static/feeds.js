// The side panel's page for the feeds: what each input gets in a run or a check, and where that is from.

/** @import { App } from "./app.js" */
/** @import { FeedData, FeedList } from "./protocol.js" */
import { hint, problem } from "./controls.js";
import { arrange, html } from "./dom.js";
import { Latest } from "./replies.js";
import { SizeRules } from "./requirements.js";
import { formatCount, kept } from "./util.js";
import { previewSection } from "./values.js";

/** The page and the section of each feed last, so that the fields in them do. */
export class FeedsPage {
  #element = html("div", { class: "wb-feeds" });
  /** @type {Map<string, HTMLElement>} */
  #sections = new Map();
  #rules = new SizeRules();
  #lists = new Latest();
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  /** What it showed before is faded until the host has answered. */
  contents() {
    const isLatest = this.#lists.begin();
    this.#element.classList.add("wb-outdated");
    this.#app.status.attempt(async () => {
      const list = await this.#app.replies.get({ method: "feeds" });
      if (isLatest()) this.#show(list);
    });
    return this.#element;
  }

  /** @param {FeedList} list */
  #show({ feeds, total, problem: whyNone }) {
    this.#element.classList.remove("wb-outdated");
    arrange(
      this.#element,
      whyNone && problem(whyNone),
      this.#rules.contents(this.#app, { onlyIfBroken: true }),
      total === 0 && hint("The graph takes no feeds."),
      this.#app.host.feedControls?.(null),
      feeds.map((feed) => this.#section(feed)),
      total > feeds.length && hint(`And ${formatCount(total - feeds.length)} more.`),
    );
  }

  /** @param {FeedData} feed */
  #section(feed) {
    const { name } = feed;
    const section = kept(this.#sections, name, () => html("section", { class: "wb-feed", "data-name": name }));
    const tiles = this.#app.tilesFrom({ method: "feeds" });
    arrange(
      section,
      html("h2", {}, name),
      html("div", { class: "wb-type" }, html("small", {}, "takes "), feed.type),
      hint(feed.origin),
      this.#app.host.feedControls?.(feed),
      feed.value && previewSection(feed.value, tiles && ((_, place) => tiles(name, place))),
    );
    return section;
  }
}
