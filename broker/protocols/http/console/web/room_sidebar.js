// Beside a room: your name, the rooms, and the people who are here.

import { button, element, form } from "./dom.js";

/**
 * @param {string} name
 * @param {string} label
 * @param {string} action
 * @param {(value: string) => Promise<boolean>} onSubmit Resolves to whether it worked.
 */
function field(name, label, action, onSubmit) {
  const attributes = { name, "aria-label": label, placeholder: label, autocomplete: "off" };
  const input = element("input", attributes);
  const submit = async () => {
    const value = input.value.trim();
    if (value !== "" && (await onSubmit(value))) input.value = "";
  };
  return form({ class: "toolbar" }, submit, input, element("button", {}, action));
}

export class RoomSidebar {
  #people = element("ul", { class: "people", "aria-label": "People" });
  #rooms = element("ul", { class: "rooms", "aria-label": "Rooms" });
  #move;
  #shown = "";

  /**
   * @param {object} actions Each resolves to whether it worked.
   * @param {((name: string) => Promise<boolean>) | null} actions.takeNick Null if it is the login.
   * @param {(room: string) => Promise<boolean>} actions.move
   */
  constructor({ takeNick, move }) {
    this.#move = move;
    this.element = element(
      "aside",
      { class: "card room-sidebar" },
      element("h2", {}, "People"),
      this.#people,
      takeNick ? field("nick", "Your name", "Use", takeNick) : "",
      element("h2", {}, "Rooms"),
      this.#rooms,
      field("room", "Another room", "Join", move),
    );
  }

  /** @type {(people: string[], rooms: string[], current: string, nick: string) => void} */
  show(people, rooms, current, nick) {
    // Drawing it again would take the focus from a button.
    const content = JSON.stringify([people, rooms, current, nick]);
    if (content === this.#shown) return;
    this.#shown = content;
    const names = people.map((name) => element("li", {}, name === nick ? `${name} (you)` : name));
    if (names.length === 0) names.push(element("li", { class: "faint" }, "Nobody with a name"));
    this.#people.replaceChildren(...names);
    this.#rooms.replaceChildren(
      ...[...new Set(["room", ...rooms, current])].map((name) => {
        const attributes = { "aria-current": String(name === current) };
        const choice = button(name, () => this.#move(name), attributes);
        return element("li", {}, choice);
      }),
    );
  }
}
