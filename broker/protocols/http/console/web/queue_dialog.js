// The form that creates a queue, or changes one.

import * as api from "./api.js";
import { button, element, form } from "./dom.js";
import { visible } from "./message.js";
import { Outcome } from "./widgets.js";

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
  ["ms", 1],
];

/** @param {number} ms */
function exactTime(ms) {
  const [name, size] = UNITS.find(([, each]) => ms >= each && ms % each === 0) ?? ["s", 1];
  return `${ms / size}${name}`;
}

/**
 * Each has its parameter, its label, and its value. For a new queue that is empty, which
 * stands for the broker's default.
 * @param {Queue} [queue]
 * @returns {[string, string, string][]}
 */
function settingsOf(queue) {
  return [
    ["attempts", "Attempts", queue ? String(queue.attempts) : ""],
    ["backoff", "Back-off, such as 5s", queue ? exactTime(queue.backoff_ms) : ""],
    ["deadline", "Deadline, such as 10m", queue ? exactTime(queue.deadline_ms) : ""],
    ["max", "Most jobs (0 is no limit)", queue ? String(queue.max) : ""],
    ["ttl", "Time to live (0s is no limit)", queue ? exactTime(queue.ttl_ms) : ""],
  ];
}

/**
 * @param {HTMLElement} parent The dialog goes away with the view that this is in.
 * @param {Queue} [queue] Without one, it creates a queue.
 */
export function openQueueDialog(parent, queue) {
  const plain = { class: "mono", autocapitalize: "none", spellcheck: "false" };
  const name = element("input", { ...plain, name: "name", required: "", placeholder: "kitchen" });
  const pattern = element("input", {
    ...plain,
    name: "pattern",
    required: "",
    placeholder: "orders.#",
  });
  const settings = settingsOf(queue).map(([parameter, label, value]) => ({
    label,
    input: element("input", {
      ...plain,
      name: parameter,
      value,
      placeholder: queue ? "" : "default",
    }),
  }));
  const outcome = new Outcome();

  // Only what was edited is sent, so that it does not undo another person's change.
  async function save() {
    const edited = new URLSearchParams();
    for (const { input } of settings) {
      const value = input.value.trim();
      if (value !== "" && value !== input.defaultValue) edited.set(input.name, value);
    }
    if (!queue) {
      edited.set("pattern", pattern.value.trim());
      await api.changeQueue(name.value.trim(), "declare", edited);
    } else if (edited.toString() !== "") {
      await api.changeQueue(queue.name, "settings", edited);
    }
    dialog.close();
    return "";
  }

  const naming = [
    element("label", {}, "Name", name),
    element("label", {}, "Takes the topics", pattern),
  ];
  const fields = form(
    { class: "settings" },
    () => outcome.of(save),
    ...(queue ? [] : naming),
    ...settings.map(({ label, input }) => element("label", {}, label, input)),
    outcome.element,
    element(
      "footer",
      {},
      button("Cancel", () => dialog.close()),
      element("button", { class: "primary" }, queue ? "Save" : "Create"),
    ),
  );
  const title = element(
    "h2",
    { id: "question" },
    queue ? `Settings of ${visible(queue.name)}` : "New queue",
  );
  /** @type {HTMLDialogElement} */
  const dialog = element("dialog", { "aria-labelledby": "question" }, title, fields);
  dialog.addEventListener("close", () => dialog.remove());
  addEventListener("hashchange", () => dialog.close(), { once: true });
  parent.append(dialog);
  dialog.showModal();
}
