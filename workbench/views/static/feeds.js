// The side panel's page for the feeds: what each input gets in a run or a check, and where that is from.

/** @import { App } from "./app.js" */
/** @import { FeedData, FeedList } from "./protocol.js" */
import { hint, problem } from "./controls.js";
import { html, refill } from "./dom.js";
import { formatCount } from "./util.js";
import { previewSection } from "./values.js";

/** @param {App} app */
export function feedsPage(app) {
  const page = html("div");
  app.status.attempt(async () => refill(page, contents(app, await app.replies.get({ method: "feeds" }))));
  return page;
}

/**
 * @param {App} app
 * @param {FeedList} list
 */
function contents(app, { feeds, total, problem: whyNone }) {
  return [
    whyNone && problem(whyNone),
    total === 0 && hint("The graph takes no feeds."),
    app.host.feedControls?.(null),
    feeds.map((feed) => feedSection(app, feed)),
    total > feeds.length && hint(`And ${formatCount(total - feeds.length)} more.`),
  ];
}

/**
 * @param {App} app
 * @param {FeedData} feed
 */
function feedSection(app, feed) {
  return html(
    "section",
    { class: "wb-feed", "data-name": feed.name },
    html("h2", {}, feed.name),
    html("div", { class: "wb-type" }, html("small", {}, "takes "), feed.type),
    hint(feed.origin),
    app.host.feedControls?.(feed),
    feed.value && previewSection(feed.value),
  );
}
