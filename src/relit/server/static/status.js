// Words for a wait, and for how it ended. No control is disabled meanwhile, so the focus stays put.

import { button, element, refill } from "./dom.js";

const elsewhere = document.getElementById("elsewhere");

export class Status {
  #root;
  #asking = new AbortController();
  #changes = new Set();

  /** It speaks in the first `.status` within `parent`. */
  constructor(parent) {
    this.#root = parent.querySelector(".status");
  }

  get isChanging() {
    return this.#changes.size > 0;
  }

  /** Take back what was said, and drop the question in hand. A change goes on. */
  clear() {
    this.#asking.abort();
    const near = (selector) => this.#root.parentElement.querySelector(selector);
    refill(this.#root, this.#changes, () => near(".primary") ?? near(".camera"));
  }

  /** Run `work(signal)`, which changes nothing. It must heed the signal, which `clear` aborts. */
  async ask(words, work) {
    this.clear();
    const { signal } = (this.#asking = new AbortController());
    const line = this.#show("waiting", words);
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.fail(error);
    }
    line.remove();
  }

  /** Run `work`, which changes the gallery. Its outcome is told whatever the user does meanwhile. */
  async change(words, work, fail = (error) => this.fail(error)) {
    this.clear();
    const line = this.#show("waiting", words);
    line.scrollIntoView({ block: "nearest" });
    this.#changes.add(line);
    await work().catch(fail);
    this.#changes.delete(line);
    line.remove();
  }

  /** `ways` maps the label of each way on to its function. */
  say(words, ways) {
    this.#tell("done", words, ways);
  }

  fail(error, ways) {
    this.#tell("problem", error.message ?? error, ways);
  }

  #tell(kind, words, ways) {
    const line = this.#show(kind, words, ways);
    if (line.checkVisibility()) return line.scrollIntoView({ block: "nearest" });
    const copy = message(kind, words, { Close: () => copy.remove() });
    elsewhere.append(copy);
  }

  #show(kind, words, ways) {
    return this.#root.appendChild(message(kind, words, ways));
  }
}

function message(kind, words, ways = {}) {
  const buttons = Object.entries(ways).map(([label, action]) => button(label, action));
  const row = buttons.length && element("div", { className: "row" }, ...buttons);
  return element("div", { className: `message ${kind}` }, element("p", {}, words), row);
}
