// The line to the kernel: requests and their replies, word of progress, and what to say once the kernel is gone.
//
// The kernel sends nothing unasked. While any reply is due, one poll is under way, which it answers within a moment.

/** @import { Failure, KernelRequest, PollEndMessage, Replies, ReplyMessage, Success } from "./protocol.js" */
/** @import { Model } from "./widget.js" */
import { unpack } from "./util.js";

const PATIENCE = 4000; // milliseconds without a word from the kernel, after which the user is told why that may be
const KERNEL_IS_GONE = "This explorer's kernel is gone. Run the cell to explore the graph.";

export class Connection {
  /**
   * What to do with the outcome of each request that is under way, by its id.
   * @type {Map<string, (outcome: Success | Failure) => void>}
   */
  #waiting = new Map();
  /** Every view of a widget hears every reply, so each has ids of its own. */
  #idPrefix = Math.random().toString(36);
  #requestCount = 0;
  #isPolling = false;
  #patienceTimer = 0;
  #isKernelGone = false;

  #listeners = { "msg:custom": this.#receive.bind(this), "comm:close": () => this.#onKernelGone() };
  #model;
  #showProgress;

  /**
   * @param {Model} model
   * @param {(text: string) => void} showProgress
   */
  constructor(model, showProgress) {
    this.#model = model;
    this.#showProgress = showProgress;
    for (const [event, listener] of Object.entries(this.#listeners)) model.on(event, listener);
  }

  dispose() {
    for (const [event, listener] of Object.entries(this.#listeners)) this.#model.off(event, listener);
  }

  /** Sends the traits that were set. */
  saveChanges() {
    this.#reachesKernel(() => this.#model.save_changes());
  }

  /**
   * @template {KernelRequest} R
   * @param {R} request
   */
  async request(request) {
    this.#requestCount += 1;
    const id = `${this.#idPrefix}-${this.#requestCount}`;
    /** @type {Success | Failure} */
    const outcome = await new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      if (!this.#reachesKernel(() => this.#model.send({ id, request }))) this.#onKernelGone();
      else if (!this.#isPolling) this.#poll();
    });
    if ("error" in outcome) throw new Error(outcome.error);
    return /** @type {Replies[R["method"]]} */ (outcome.reply);
  }

  #poll() {
    this.#isPolling = true;
    this.#patienceTimer = setTimeout(() => {
      this.#showProgress("Waiting for the kernel, which may be busy with a cell");
    }, PATIENCE);
    if (!this.#reachesKernel(() => this.#model.send({ poll: this.#idPrefix }))) this.#onKernelGone();
  }

  /** @param {string} progress */
  #onPollEnd(progress) {
    clearTimeout(this.#patienceTimer);
    this.#isPolling = false;
    if (this.#waiting.size === 0) return;
    this.#showProgress(progress || "Working");
    this.#poll();
  }

  cancel() {
    this.#reachesKernel(() => this.#model.send({ notice: "cancel" }));
  }

  /** @param {() => void} send */
  #reachesKernel(send) {
    try {
      if (!this.#isKernelGone) send();
    } catch {
      this.#isKernelGone = true; // a closed comm says only "Cannot send"
    }
    return !this.#isKernelGone;
  }

  #onKernelGone() {
    this.#isKernelGone = true;
    clearTimeout(this.#patienceTimer);
    for (const resolve of this.#waiting.values()) resolve({ error: KERNEL_IS_GONE });
    this.#waiting.clear();
  }

  /**
   * @param {PollEndMessage | ReplyMessage} message
   * @param {BlobPart[]} buffers
   */
  async #receive(message, buffers) {
    if ("polled" in message) {
      if (message.polled === this.#idPrefix) this.#onPollEnd(message.progress);
      return;
    }
    const resolve = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if (resolve) resolve(await unpack(buffers[0]));
  }
}
