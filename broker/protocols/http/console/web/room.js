import { asFailure, currentLogin, Failure } from "./api.js";
import { element, form, setText } from "./dom.js";
import { telnet } from "./examples.js";
import { Feed } from "./feed.js";
import { clock } from "./format.js";
import { abridge, payloadElement } from "./message.js";
import { mayPublish } from "./rights.js";
import { RoomSidebar } from "./room_sidebar.js";
import { RoomSocket, topicOfRoom } from "./room_socket.js";
import { emptyState, lacksRight, Outcome, page } from "./widgets.js";

/** @typedef {import("./room_socket.js").Remark} Remark */
/** @typedef {Omit<Remark, "text"> & {payload: import("./message.js").Payload, isMine: boolean}} Row */

// Very full rooms announce nobody, and nothing announces a new room.
const SIDEBAR_REFRESH_MS = 3000;
const PRIVATE_ROWS = 50;
const COMMAND = /^\s*\/(nick|join|me|msg)(?:\s+(.*))?$/is;
const BLOCKED =
  "The broker answers, but the room's WebSocket does not open. A proxy in between must use " +
  "HTTP/1.1, and pass on the Upgrade and Connection fields, and Host with its port. " +
  "The broker's log may say more.";

/** @param {Row} row */
function remarkRow({ payload, speaker, time, isMine, isAction, isPrivate }) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  const when = isToday ? clock(time) : new Date(time).toLocaleString();
  const kinds = Object.entries({ mine: isMine, action: isAction, private: isPrivate });
  const classes = ["remark", ...kinds.filter(([, is]) => is).map(([kind]) => kind)];
  const who = `${isMine ? "you" : speaker}${isPrivate ? ", privately" : ""}`;
  return element(
    "li",
    { class: classes.join(" ") },
    element("div", {}, element("b", { class: "speaker" }, who), payloadElement(payload)),
    element("time", { class: "faint" }, when),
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
  const clearFeed = () =>
    feed.clear(
      emptyState("Nobody has spoken yet", "Say something, and join in from a terminal:", telnet()),
    );
  clearFeed();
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
  /** @type {Row[]} They are stored nowhere, so they outlast a change of room. */
  let privateRows = [];
  let shownRoom = "room";
  let unread = 0;

  /** @param {number} number */
  function setUnread(number) {
    unread = number;
    badge.hidden = unread === 0;
    setText(badge, unread > 99 ? "99+" : String(unread));
  }

  /** @type {(remark: Remark, isMine: boolean) => void} */
  function addRemark({ text, ...rest }, isMine) {
    const shown = rest.isAction ? `${rest.speaker} ${text}` : text;
    const row = { ...rest, payload: abridge(shown), isMine };
    if (row.isPrivate) privateRows = [...privateRows.slice(1 - PRIVATE_ROWS), row];
    feed.add(row);
  }

  /** @param {() => Promise<unknown> | undefined} action */
  async function attempt(action) {
    outcome.say("");
    try {
      await action();
      refreshSidebar();
      return true;
    } catch (error) {
      outcome.say(asFailure(error).message, "bad");
      return false;
    }
  }

  async function refreshSidebar() {
    if (!socket || !isInRoom || !feed.element.isConnected) return;
    try {
      sidebar.show(await socket.people(), await socket.rooms(), socket.room, socket.nick);
    } catch (error) {
      asFailure(error); // A lost connection is shown already.
    }
  }

  /** @type {import("./room_socket.js").RoomListener} */
  const listener = {
    heard(remark) {
      addRemark(remark, false);
      if (!remark.isOld && !feed.element.isConnected && unread <= 99) setUnread(unread + 1);
    },
    noticed(text) {
      feed.add(text);
      refreshSidebar();
    },
    joined(refusal, hasHistory) {
      if (!socket) return;
      const { room } = socket;
      advice.hidden = true;
      isInRoom = refusal === null;
      state.dataset.tone = isInRoom ? "good" : "warn";
      const place = room === "room" ? "the room" : room;
      setText(state, isInRoom ? `In ${place}` : `Not in ${place}: ${refusal}`);
      if (hasHistory || room !== shownRoom) {
        clearFeed();
        for (const row of privateRows) feed.add(row);
      }
      shownRoom = room;
      if (!isInRoom)
        feed.clear(lacksRight("hear the room", `subscribe = ["${topicOfRoom(room)}"]`));
      if (mayPublish(rights, topicOfRoom(room))) chat.append(toolbar);
      else toolbar.remove();
      if (isInRoom && hasLogin && socket.nick === "") attempt(() => socket?.takeNick(""));
      refreshSidebar();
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

  /** @type {(room: RoomSocket, typed: string) => Promise<void>} */
  async function run(room, typed) {
    const [, word = "", rest = ""] = COMMAND.exec(typed) ?? [];
    const verb = word.toLowerCase();
    if (verb === "nick") return room.takeNick(rest.trim());
    if (verb === "join") return room.move(rest.trim());
    if (verb === "" && room.nick !== "" && /^\s*\/[a-z]+(\s|$)/i.test(typed)) {
      // It may be a misspelt /msg, which the room must not hear.
      throw new Failure(400, "Not sent: the commands here are /nick, /join, /me and /msg");
    }
    if (room.nick !== "" && /^\s*auth\s/i.test(typed)) {
      throw new Failure(400, "Not sent: a password may follow that word");
    }
    if (verb !== "" && room.nick === "") throw new Failure(400, "Take a name first");
    if (verb === "me" && rest.trim() === "") throw new Failure(400, "Give a text, as in /me waves");
    const remark = { text: verb ? rest : typed, speaker: room.nick, time: Date.now() };
    if (verb === "msg") {
      const [, name, text] = /^@?([^\s:]+):?\s+(\S.*)$/s.exec(rest) ?? [];
      if (!text) throw new Failure(400, "Give a name and a text, as in /msg ann lunch?");
      await room.sayPrivately(name, text);
      addRemark({ ...remark, text: `to ${name}: ${text}`, isPrivate: true }, true);
    } else {
      await room.say(remark.text, verb === "me");
      if (!room.hearsItself) addRemark({ ...remark, isAction: verb === "me" }, true);
    }
    feed.draw();
    feed.element.scrollTop = 0;
  }

  async function say() {
    const text = input.value;
    if (text.trim() === "") return;
    input.value = "";
    if (!(await attempt(() => socket && run(socket, text)))) input.value ||= text;
  }

  const hasLogin = currentLogin() !== null;
  const sidebar = new RoomSidebar({
    takeNick: hasLogin ? null : (name) => attempt(() => socket?.takeNick(name)),
    move: (room) => attempt(() => socket?.move(room)),
  });
  sidebar.element.hidden = rights.subscribe.length === 0;
  const sayButton = element("button", { class: "primary" }, "Say");
  const toolbar = form({ class: "toolbar" }, say, input, sayButton);
  const chat = element(
    "section",
    { class: "card chat" },
    element("header", {}, state, outcome.element),
    advice,
    feed.element,
  );
  if (mayPublish(rights, "room")) chat.append(toolbar);
  const refresher = setInterval(refreshSidebar, SIDEBAR_REFRESH_MS);
  return {
    element: page(
      "Room",
      "Everyone on telnet hears you. /me and /msg work here too.",
      element("div", { class: "room" }, chat, sidebar.element),
    ),
    show() {
      socket ??= new RoomSocket(listener);
      setUnread(0);
      refreshSidebar();
    },
    close() {
      clearInterval(refresher);
      socket?.close();
      setUnread(0);
    },
  };
}
