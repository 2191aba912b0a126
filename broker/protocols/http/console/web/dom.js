// Makes and updates elements. Strings only ever become text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * An element of an SVG drawing.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => void} onClick
 * @param {Record<string, string>} attributes
 */
export function button(label, onClick, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * @param {Record<string, string>} attributes
 * @param {() => void} onSubmit
 * @param {...Node} children
 */
export function form(attributes, onSubmit, ...children) {
  const made = element("form", attributes, ...children);
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit();
  });
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Leaves text that has not changed alone, so that it stays selected and is not read out again.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * @template Item
 * @typedef {{element: HTMLElement, update: (item: Item) => void}} Row
 */

/**
 * Returns a function that makes the children of `parent` show a list. An item keeps its element for
 * as long as it is listed, and so keeps the focus.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Row<Item>} makeRow
 * @returns {(items: Item[]) => void}
 */
export function keyedList(parent, keyOf, makeRow) {
  /** @type {Map<string, Row<Item>>} */
  let rows = new Map();
  return (items) => {
    const focused = document.activeElement;
    const old = rows;
    rows = new Map(items.map((item) => [keyOf(item), old.get(keyOf(item)) ?? makeRow(item)]));
    for (const [key, row] of old) if (!rows.has(key)) row.element.remove();

    let next = parent.firstChild;
    for (const item of items) {
      const row = /** @type {Row<Item>} */ (rows.get(keyOf(item)));
      row.update(item);
      if (row.element === next) next = next.nextSibling;
      else parent.insertBefore(row.element, next);
    }

    // Moving an element takes its focus away.
    if (focused instanceof HTMLElement && focused !== document.activeElement) {
      const heir = focused.isConnected ? focused : parent.closest(".view")?.querySelector("h1");
      heir?.focus({ preventScroll: true });
    }
  };
}
