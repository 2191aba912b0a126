// The parts that several views have in common.

import { asFailure } from "./api.js";
import { button, element, setText } from "./dom.js";

/**
 * @param {string} title
 * @param {Node | string} summary
 * @param {...Node} content
 */
export function page(title, summary, ...content) {
  const heading = element("h1", { tabindex: "-1" }, title);
  const header = element("header", {}, heading, element("p", { class: "faint" }, summary));
  return element("div", { class: "view", id: `${title.toLowerCase()}-view` }, header, ...content);
}

/**
 * @param {string} title
 * @param {Node[]} tools
 * @param {...Node} content
 */
export function card(title, tools, ...content) {
  const header = element("header", {}, element("h2", {}, title), ...tools);
  return element("section", { class: "card" }, header, ...content);
}

/**
 * Stands where there is nothing to show, and says what to do about it.
 * @param {string} title
 * @param {string} advice
 * @param {string} [command]
 */
export function emptyState(title, advice, command) {
  return element(
    "div",
    { class: "empty" },
    element("h3", {}, title),
    element("p", { class: "faint" }, advice),
    command ? element("pre", {}, command) : "",
  );
}

/**
 * @param {string} what
 * @param {string} setting
 */
export function lacksRight(what, setting) {
  const advice = "Log in as someone who may, or ask for this in the broker's configuration:";
  const state = emptyState(`You may not ${what}`, advice, setting);
  state.classList.add("denied");
  return state;
}

/** @param {string} label */
export function filterBox(label) {
  return element("input", { type: "search", "aria-label": label, placeholder: label });
}

/**
 * @param {HTMLInputElement} filter
 * @param {string} text
 */
export function passes(filter, text) {
  return text.toLowerCase().includes(filter.value.trim().toLowerCase());
}

/** A line that says how the user's last action went. */
export class Outcome {
  element = element("p", { class: "outcome", role: "status" });
  #busy = false;

  /**
   * @param {string} text
   * @param {"good" | "bad"} tone
   */
  say(text, tone = "good") {
    this.element.dataset.tone = tone;
    setText(this.element, text);
  }

  /**
   * Does nothing while an earlier action runs, so that a double click acts once.
   * @param {() => Promise<string>} action
   */
  async of(action) {
    if (this.#busy) return;
    this.#busy = true;
    this.say("");
    try {
      this.say(await action());
    } catch (error) {
      this.say(asFailure(error).message, "bad");
    } finally {
      this.#busy = false;
    }
  }
}

/**
 * Asks, with the focus on Cancel. The question goes away with the view that `parent` is in.
 * @param {HTMLElement} parent
 * @param {{question: string, consequence: string, verb: string}} words
 * @param {() => void} act
 */
export function confirmThen(parent, { question, consequence, verb }, act) {
  /** @type {HTMLDialogElement} */
  const dialog = element(
    "dialog",
    { "aria-labelledby": "question" },
    element("h2", { id: "question" }, question),
    element("p", { class: "faint" }, consequence),
    element(
      "footer",
      {},
      button("Cancel", () => dialog.close()),
      button(verb, () => dialog.close(verb), { class: "primary" }),
    ),
  );
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (dialog.returnValue === verb) act();
  });
  addEventListener("hashchange", () => dialog.close(), { once: true });
  parent.append(dialog);
  dialog.showModal();
}
