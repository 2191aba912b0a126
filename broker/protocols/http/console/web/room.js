import { asFailure } from "./api.js";
import { element, form, setText } from "./dom.js";
import { telnet } from "./examples.js";
import { Feed } from "./feed.js";
import { clock } from "./format.js";
import { abridge, payloadElement } from "./message.js";
import { mayPublish } from "./rights.js";
import { RoomSocket } from "./room_socket.js";
import { emptyState, lacksRight, Outcome, page } from "./widgets.js";

/** @typedef {{payload: import("./message.js").Payload, time: number, isMine: boolean}} Remark */

const BLOCKED =
  "The broker answers, but the room's WebSocket does not open. A proxy in between must use " +
  "HTTP/1.1, and pass on the Upgrade and Connection fields, and Host with its port. " +
  "The broker's log may say more.";

/** @param {Remark} remark */
function remarkRow({ payload, time, isMine }) {
  return element(
    "li",
    { class: isMine ? "remark mine" : "remark" },
    payloadElement(payload),
    element("time", { class: "faint" }, `${isMine ? "you, " : ""}${clock(time)}`),
  );
}

/**
 * Joins when it is first shown, and then stays in the room.
 * @param {HTMLElement} badge Counts what was said while another view was shown.
 * @param {Rights} rights
 * @returns {View}
 */
export function roomView(badge, rights) {
  const feed = new Feed({ role: "log", "aria-label": "Chat" }, remarkRow);
  feed.clear(
    emptyState("Nobody has spoken yet", "Say something, and join in from a terminal:", telnet()),
  );
  const state = element("span", { class: "state", role: "status" }, "Connecting");
  const advice = element("p", { class: "advice", role: "alert", hidden: "" }, BLOCKED);
  const outcome = new Outcome();
  const input = element("input", {
    name: "remark",
    "aria-label": "Say something",
    placeholder: "Say something",
    autocomplete: "off",
  });
  /** @type {RoomSocket | undefined} */
  let socket;
  let isInRoom = false;
  let unread = 0;

  /** @param {number} number */
  function setUnread(number) {
    unread = number;
    badge.hidden = unread === 0;
    setText(badge, unread > 99 ? "99+" : String(unread));
  }

  /** @type {import("./room_socket.js").RoomListener} */
  const listener = {
    heard(text) {
      feed.add({ payload: abridge(text), time: Date.now(), isMine: false });
      if (!feed.element.isConnected && unread <= 99) setUnread(unread + 1);
    },
    joined(refusal) {
      advice.hidden = true;
      isInRoom = refusal === null;
      state.dataset.tone = isInRoom ? "good" : "warn";
      setText(state, isInRoom ? "In the room" : `Not in the room: ${refusal}`);
      if (!isInRoom) feed.clear(lacksRight("hear the room", 'subscribe = ["room"]'));
    },
    lost() {
      if (isInRoom) feed.add("Gap: the connection was lost");
      isInRoom = false;
      state.dataset.tone = "warn";
      setText(state, "Reconnecting");
    },
    blocked() {
      advice.hidden = false;
    },
  };

  async function say() {
    const text = input.value;
    if (text.trim() === "") return;
    input.value = "";
    outcome.say("");
    try {
      await socket?.say(text);
      feed.add({ payload: abridge(text), time: Date.now(), isMine: true });
      feed.draw();
      feed.element.scrollTop = 0;
    } catch (error) {
      outcome.say(asFailure(error).message, "bad");
      input.value ||= text;
    }
  }

  const chat = element(
    "section",
    { class: "card chat" },
    element("header", {}, state, outcome.element),
    advice,
    feed.element,
  );
  if (mayPublish(rights, "room")) {
    chat.append(
      form({ class: "toolbar" }, say, input, element("button", { class: "primary" }, "Say")),
    );
  }
  return {
    element: page("Room", "Everyone on telnet hears you. What you type is always chat.", chat),
    show() {
      socket ??= new RoomSocket(listener);
      setUnread(0);
    },
    close() {
      socket?.close();
      setUnread(0);
    },
  };
}
