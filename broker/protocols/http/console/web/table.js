// A table that is refreshed in place, and that the user can filter.

import { element, keyedList, setText } from "./dom.js";
import { count } from "./format.js";
import { card, filterBox, passes } from "./widgets.js";

const ROWS = 200;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [kind] A class for its cells.
 * @property {(cell: HTMLElement, item: Item) => (item: Item) => void} fill Returns what updates it.
 */

/**
 * @template Item
 * @param {string} title
 * @param {(item: Item) => string} textOf
 * @returns {Column<Item>}
 */
export function textColumn(title, textOf, kind = "number") {
  return { title, kind, fill: (cell) => (item) => setText(cell, textOf(item)) };
}

/**
 * @template Item
 * @param {(item: Item) => [text: string, tone: string]} stateOf
 * @returns {Column<Item>}
 */
export function stateColumn(stateOf) {
  return {
    title: "State",
    kind: "wide",
    fill(cell) {
      const state = cell.appendChild(element("span", { class: "state" }));
      return (item) => {
        const [text, tone] = stateOf(item);
        setText(state, text);
        state.dataset.tone = tone;
      };
    },
  };
}

/**
 * @template Item
 * @param {object} layout
 * @param {string} layout.title
 * @param {Column<Item>[]} layout.columns
 * @param {(item: Item) => string} layout.keyOf
 * @param {(item: Item) => string} layout.wordsOf What the filter looks in.
 * @param {HTMLElement} layout.whenEmpty
 * @param {HTMLElement[]} layout.tools
 */
export function liveTable({ title, columns, keyOf, wordsOf, whenEmpty, tools }) {
  const titles = columns.map((column) =>
    element("th", { scope: "col", class: column.kind ?? "" }, column.title),
  );
  const body = element("tbody");
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...titles)), body);
  const footnote = element("p", { class: "faint" });
  const filter = filterBox("Filter");
  const showRows = keyedList(body, keyOf, (item) => {
    const cells = columns.map((column) =>
      element("td", { class: column.kind ?? "", "data-title": column.title }),
    );
    const updates = columns.map((column, index) => column.fill(cells[index], item));
    return {
      element: element("tr", {}, ...cells),
      update(current) {
        for (const update of updates) update(current);
      },
    };
  });
  /** @type {Item[]} */
  let latest = [];
  let omitted = 0;

  function draw() {
    const passing = latest.filter((item) => passes(filter, wordsOf(item)));
    showRows(passing.slice(0, ROWS));
    table.hidden = passing.length === 0;
    whenEmpty.hidden = latest.length > 0;
    const more = latest.length + omitted - Math.min(passing.length, ROWS);
    setText(footnote, more > 0 ? `${count(more)} not shown.` : "");
  }
  filter.addEventListener("input", draw);

  /** Until the next `show`, it does not say that it is empty. */
  function clear() {
    latest = [];
    omitted = 0;
    draw();
    whenEmpty.hidden = true;
  }
  clear();

  return {
    element: card(title, [...tools, filter], table, whenEmpty, footnote),
    clear,
    /**
     * @param {Item[]} items
     * @param {number} omittedByBroker
     */
    show(items, omittedByBroker = 0) {
      latest = items;
      omitted = omittedByBroker;
      draw();
    },
  };
}
