// Shows the namespace that the page is in, and offers the user's others.

import { element } from "./dom.js";
import { visible } from "./message.js";
import { emptyState, page } from "./widgets.js";

/**
 * @param {HTMLElement} label It gets the list.
 * @param {(name: string) => void} choose
 * @returns {(names: string[], current: string | null) => void} With null, the page is in none.
 */
export function namespacePicker(label, choose) {
  const list = label.appendChild(element("select", { name: "namespace" }));
  list.addEventListener("change", () => choose(list.value));
  let shown = "";
  return (names, current) => {
    const state = JSON.stringify([names, current]);
    if (state === shown) return;
    shown = state;
    const options = names.map((name) => element("option", { value: name }, visible(name)));
    if (current === null) options.unshift(element("option", { value: "", disabled: "" }, "Choose"));
    list.replaceChildren(...options);
    list.value = current ?? "";
    list.disabled = options.length < 2;
    label.hidden = names.length === 0 || (list.disabled && current === "/");
  };
}

/**
 * Stands in for all views. Going to another namespace unasked could mislead the user.
 * @param {string} refusal
 * @returns {View}
 */
export function refusedNamespaceView(refusal) {
  const notice = emptyState(visible(refusal), "Choose a namespace, or log in as someone else.");
  notice.classList.add("card", "denied");
  return {
    element: page("Namespace", "The page's address names one that you cannot enter.", notice),
  };
}
