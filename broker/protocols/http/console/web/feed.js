// A scrolling list of the latest items, whose memory and drawing time do not grow with their rate.

import { element } from "./dom.js";
import { counted } from "./format.js";

const ROWS = 200;
// When items come faster than anyone can read, a screenful of them is enough.
const ROWS_AT_ONCE_IN_A_FLOOD = 25;
const DRAW_MS = 200;

/** @template Item */
export class Feed {
  #list = element("ol");
  #placeholder = element("div");
  #makeRow;
  /**
   * A string is a note between the items.
   * @type {(Item | string)[]}
   */
  #waiting = [];
  #skippedSinceDrawing = 0;
  #timer = 0;
  #paused = false;
  /** How many items were never drawn. */
  skipped = 0;

  /**
   * @param {Record<string, string>} attributes
   * @param {(item: Item) => HTMLElement} makeRow
   */
  constructor(attributes, makeRow) {
    this.#makeRow = makeRow;
    const content = element("div", {}, this.#placeholder, this.#list);
    this.element = element("div", { class: "feed", tabindex: "0", ...attributes }, content);
  }

  /** @param {Item | string} item */
  add(item) {
    this.#waiting.push(item);
    if (this.#waiting.length >= 2 * ROWS) this.#keepLatest(ROWS);
    this.#timer ||= setTimeout(() => this.draw(), DRAW_MS);
  }

  /** @param {Node | string} placeholder Shown until the first item. */
  clear(placeholder) {
    this.#waiting = [];
    this.#skippedSinceDrawing = 0;
    this.skipped = 0;
    this.#list.replaceChildren();
    this.#placeholder.replaceChildren(placeholder);
  }

  get paused() {
    return this.#paused;
  }

  set paused(paused) {
    this.#paused = paused;
    this.#draw(ROWS);
  }

  draw() {
    this.#draw(this.#waiting.length >= ROWS ? ROWS_AT_ONCE_IN_A_FLOOD : ROWS);
  }

  /** @param {number} most */
  #draw(most) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    if (this.#paused) return;

    this.#keepLatest(most);
    if (this.#skippedSinceDrawing > 0) {
      this.#list.append(note(`${counted(this.#skippedSinceDrawing, "message")} not shown`));
      this.#skippedSinceDrawing = 0;
    }
    for (const item of this.#waiting.splice(0)) {
      if (typeof item !== "string") this.#placeholder.replaceChildren();
      this.#list.append(typeof item === "string" ? note(item) : this.#makeRow(item));
    }
    for (const old of [...this.#list.children].slice(0, -ROWS)) {
      if (old.contains(document.activeElement)) this.element.focus({ preventScroll: true });
      old.remove();
    }
  }

  /** @param {number} most */
  #keepLatest(most) {
    const dropped = this.#waiting.splice(0, this.#waiting.length - most);
    const items = dropped.filter((item) => typeof item !== "string").length;
    this.#skippedSinceDrawing += items;
    this.skipped += items;
  }
}

/** @param {string} text */
function note(text) {
  return element("li", { class: "note" }, text);
}
