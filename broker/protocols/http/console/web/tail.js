// The live tail of one pattern.

import { button, element, form, setText } from "./dom.js";
import { follow } from "./event_stream.js";
import { curlPublish, topicFor } from "./examples.js";
import { Feed } from "./feed.js";
import { count, counted } from "./format.js";
import { entryOf, messageRow } from "./message.js";
import { mayPublish } from "./rights.js";
import { emptyState } from "./widgets.js";

const STATUS_MS = 250;

export class Tail {
  #feed = new Feed({ role: "region", "aria-label": "Messages" }, messageRow);
  #input = element("input", {
    name: "pattern",
    class: "mono",
    "aria-label": "Pattern to follow",
    placeholder: "orders.*",
    required: "",
    autocapitalize: "none",
    spellcheck: "false",
  });
  #pause = button("Pause", () => this.#setPaused(!this.#feed.paused));
  #stateLine = element("span", { class: "state", role: "status" });
  #countsLine = element("span", { class: "counts" });
  #rights;
  #onTopic;
  #pattern;
  /** @type {AbortController | undefined} */
  #stream;
  #statusTimer = 0;
  /** What stands in the way of following, if anything does. */
  #trouble = "";
  #received = 0;
  #gaps = 0;

  /**
   * @param {Rights} rights
   * @param {(topic: string) => void} onTopic Hears the topic of every message.
   */
  constructor(rights, onTopic) {
    this.#rights = rights;
    this.#pattern = rights.subscribe.find((pattern) => pattern !== "room") ?? "room";
    this.#onTopic = onTopic;
    this.#reset();
    const controls = form(
      { class: "toolbar" },
      () => this.switchTo(this.#input.value.trim()),
      this.#input,
      element("button", {}, "Follow"),
      this.#pause,
    );
    const status = element("p", { class: "tail-status" }, this.#stateLine, this.#countsLine);
    this.element = element(
      "section",
      { class: "card tail", "aria-label": "Live tail" },
      controls,
      status,
      this.#feed.element,
    );
    // Whoever opens a long payload wants it to stay where it is.
    this.#feed.element.addEventListener(
      "toggle",
      ({ target }) => {
        if (target instanceof HTMLDetailsElement && target.open) this.#setPaused(true);
      },
      { capture: true },
    );
  }

  /** @param {string} pattern */
  switchTo(pattern) {
    this.stop();
    this.#pattern = pattern;
    this.#reset();
    this.start();
  }

  start() {
    if (this.#received > 0) this.#feed.add("The tail was stopped while you were in another view");
    this.#trouble = "Connecting";
    this.#stream = new AbortController();
    this.#statusTimer = setInterval(() => this.#showStatus(), STATUS_MS);
    this.#showStatus();
    follow(this.#pattern, this.#listener(), this.#stream.signal);
  }

  stop() {
    this.#stream?.abort();
    clearInterval(this.#statusTimer);
  }

  #reset() {
    this.#input.value = this.#pattern;
    this.#received = 0;
    this.#gaps = 0;
    const topic = topicFor(this.#pattern);
    const advice = "Messages appear here as they are published.";
    this.#feed.clear(
      mayPublish(this.#rights, topic)
        ? emptyState("Listening", `${advice} Use the box below, or a terminal:`, curlPublish(topic))
        : emptyState("Listening", advice),
    );
    this.#setPaused(false);
  }

  /** @returns {import("./event_stream.js").Listener} */
  #listener() {
    /** @param {string} text */
    const gap = (text) => {
      this.#gaps += 1;
      this.#feed.add(`Gap: ${text}`);
    };
    return {
      opened: () => {
        this.#trouble = "";
        this.#showStatus();
      },
      message: (message) => {
        this.#received += 1;
        this.#onTopic(message.topic);
        this.#feed.add(entryOf(message, Date.now()));
      },
      gap,
      interrupted: (text) => {
        if (this.#trouble === "") gap(text);
        this.#trouble = `Reconnecting: ${text}`;
      },
      refused: (text) => {
        this.#trouble = "Not following";
        this.#feed.clear(emptyState(`Cannot follow ${this.#pattern}`, text));
      },
    };
  }

  /** @param {boolean} paused */
  #setPaused(paused) {
    this.#feed.paused = paused;
    setText(this.#pause, paused ? "Resume" : "Pause");
    this.#showStatus();
  }

  #showStatus() {
    const { paused, skipped } = this.#feed;
    this.#stateLine.dataset.tone = this.#trouble || paused ? "warn" : "good";
    setText(this.#stateLine, this.#trouble || (paused ? "Paused" : `Following ${this.#pattern}`));
    const counts = [`${count(this.#received)} received`];
    if (skipped > 0) counts.push(`${count(skipped)} not shown`);
    if (this.#gaps > 0) counts.push(counted(this.#gaps, "gap"));
    setText(this.#countsLine, counts.join(" · "));
  }
}
