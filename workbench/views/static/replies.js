// Keeps the host's replies, and tells a late one from the latest.

/** @import { Host } from "./app.js" */
/** @import { DiagramData, LastingQuery, Replies } from "./protocol.js" */

const MOST_KEPT = 200;

/** The replies that hold until the graph is edited. */
export class KeptReplies {
  /**
   * Replies or their promises, by the JSON of their requests.
   * @type {Map<string, unknown>}
   */
  #replies = new Map();
  #host;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /**
   * @template {LastingQuery} Q
   * @param {Q} query
   */
  async get(query) {
    const replies = this.#replies;
    const key = JSON.stringify(query);
    const reply = replies.get(key) ?? this.#host.request(query);
    replies.set(key, reply);
    Promise.resolve(reply).catch(() => replies.delete(key));
    if (replies.size > MOST_KEPT) {
      const [oldest] = replies.keys();
      replies.delete(oldest);
    }
    return /** @type {Replies[Q["method"]]} */ (await reply);
  }

  /** @param {DiagramData} diagram */
  keepDiagram(diagram) {
    this.#replies.set(JSON.stringify({ method: "diagram", key: diagram.key }), diagram);
  }
}

/** A series of requests of which only the last one counts. */
export class Latest {
  #count = 0;

  /** Starts another, and gives a test of whether that is still the last. */
  begin() {
    this.#count += 1;
    const own = this.#count;
    return () => this.#count === own;
  }
}
