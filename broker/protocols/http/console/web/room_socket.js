// Stays in a room, speaking the line protocol over a WebSocket.

import { asFailure, currentLogin, Failure, me } from "./api.js";
import { chosenNamespace } from "./namespace.js";

const RETRY_MS = 1000;
const LINES_OF_HISTORY = 50;
const FIRST_ROOM = "room";
const MESSAGE = /^MESSAGE((?:;\S*)?) (\S+) ?(.*)$/s;
/** @type {Record<string, string>} */
const ESCAPES = { n: "\n", r: "\r", "\\": "\\" };

/** @param {string} text */
function escaped(text) {
  return text.replace(/[\\\p{Cc}]/gu, (character) =>
    encodeURIComponent(character).replaceAll("%", "\\x"),
  );
}

/** @param {string} text */
function unescaped(text) {
  return text.replace(/(?:\\x[0-9a-f]{2})+|\\([nr\\])/gi, (run, letter) => {
    if (letter) return ESCAPES[letter];
    const bytes = Uint8Array.from(run.split("\\x").slice(1), (hex) => Number.parseInt(hex, 16));
    return new TextDecoder().decode(bytes);
  });
}

/** @param {string} name */
export function topicOfRoom(name) {
  return name === FIRST_ROOM ? name : `${FIRST_ROOM}.${name}`;
}

/**
 * @typedef {object} Remark
 * @property {string} text
 * @property {string} speaker Empty if the broker does not know.
 * @property {number} time
 * @property {boolean} [isAction] It was said with /me.
 * @property {boolean} [isPrivate]
 * @property {boolean} [isOld] It comes from history.
 */

/**
 * @typedef {object} RoomListener
 * @property {(remark: Remark) => void} heard
 * @property {(text: string) => void} noticed Someone has come or gone, or something was missed.
 * @property {(refusal: string | null, hasHistory: boolean) => void} joined With a refusal, we may
 *   still be able to speak. Any history follows.
 * @property {() => void} lost Another attempt follows.
 * @property {() => void} blocked The WebSocket does not open, though the broker answers requests.
 */

export class RoomSocket {
  #listener;
  /** @type {WebSocket | undefined} */
  #socket;
  #isReady = false;
  /**
   * One for each command that awaits its final line, which gets that line's text.
   * @type {((error: string | null, text: string) => void)[]}
   */
  #awaiting = [];
  /** @type {string[]} The +INFO lines of the command that is being answered. */
  #rows = [];
  #retry = 0;
  /** Attempts in a row that did not open, each followed by a request that was answered. */
  #blockedAttempts = 0;
  /** The nick to take again after a reconnect. */
  #wantedNick = "";
  /** Its notice may come before the answer has been handled. */
  #askedNick = "";
  room = FIRST_ROOM;
  nick = "";

  /** @param {RoomListener} listener */
  constructor(listener) {
    this.#listener = listener;
    this.#connect();
  }

  /**
   * Unlike a bare line or SAY, PUBLISH is never taken for another command and is always answered.
   * @param {string} text
   * @param {boolean} isAction
   */
  async say(text, isAction = false) {
    const header = isAction ? ";h.chat=me" : "";
    await this.#run(`PUBLISH;escaped${header} ${topicOfRoom(this.room)} ${escaped(text)}`);
  }

  /** Whether the broker will send back what we say, as it does to any program in a further room. */
  get hearsItself() {
    return this.nick === "" && this.room !== FIRST_ROOM;
  }

  /** @type {(name: string, text: string) => Promise<void>} */
  async sayPrivately(name, text) {
    await this.#run(`PUBLISH;escaped _private.${name} ${escaped(text)}`);
  }

  /** @param {string} name Empty for the login. */
  async takeNick(name) {
    this.#askedNick = name;
    const { text } = await this.#run(`/nick ${name}`).finally(() => {
      this.#askedNick = "";
    });
    this.#wantedNick = this.nick = /^you are ([^\s,]+)/.exec(text)?.[1] ?? name;
  }

  /** @param {string} typed */
  async move(typed) {
    const name = typed
      .toLowerCase()
      .normalize()
      .replace(/^#?(room\.)?/, "");
    if (name === "") throw new Failure(400, "Give a room, as in /join dev");
    // This checks the name and the right, before the old room is left.
    await this.#run(`/who ${name}`);
    this.#leave(this.room);
    this.room = name;
    this.#join();
  }

  async people() {
    return (await this.#run(`/who ${this.room}`)).rows;
  }

  /** The names of those that have people. */
  async rooms() {
    return (await this.#run("/rooms")).rows.map((row) => row.split(" ")[0]);
  }

  close() {
    clearTimeout(this.#retry);
    if (!this.#socket) return;
    this.#socket.onclose = null;
    this.#socket.close();
  }

  #connect() {
    const url = new URL("ws", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    // AUTH keeps a token out of a proxy's log, but cannot name a user with a blank.
    const login = currentLogin();
    const logsInByUrl = login?.isToken && login.user.includes(" ");
    if (logsInByUrl) url.searchParams.set("access_token", login.password);
    this.#socket = new WebSocket(url);
    let hasOpened = false;
    this.#socket.onopen = () => {
      hasOpened = true;
      this.#blockedAttempts = 0;
      this.#enter(logsInByUrl ? null : login);
    };
    this.#socket.onmessage = (event) => this.#receive(event.data);
    this.#socket.onclose = () => {
      this.#isReady = false;
      this.nick = "";
      this.#listener.lost();
      for (const answer of this.#awaiting.splice(0)) answer("the connection was lost", "");
      this.#retry = setTimeout(() => this.#connect(), RETRY_MS);
      if (!hasOpened) this.#diagnose();
    };
  }

  /** A page cannot see why a WebSocket was refused. One failure may be the end of a restart. */
  async #diagnose() {
    try {
      await me();
    } catch (error) {
      asFailure(error);
      this.#blockedAttempts = 0;
      return;
    }
    if (!this.#isReady && ++this.#blockedAttempts >= 2) this.#listener.blocked();
  }

  /** @param {Credentials | null} login */
  #enter(login) {
    const namespace = chosenNamespace();
    const commands = [];
    if (login) commands.push(`AUTH ${login.user} ${login.password}`);
    if (namespace !== null) commands.push(`/NAMESPACE ${namespace}`);
    this.#joinAfter(commands);
  }

  /**
   * One at a time, since after a refusal the next would act as another user or in another room.
   * @param {string[]} commands
   */
  #joinAfter([first, ...rest]) {
    if (first === undefined) return this.#begin();
    this.#ask(first, (error) => {
      if (error === null) this.#joinAfter(rest);
      else this.#socket?.close();
    });
  }

  #begin() {
    this.#ask("CLIENT console");
    this.#ask("MODE names");
    this.#leave(FIRST_ROOM);
    if (this.#wantedNick !== "") {
      this.#ask(`/nick ${this.#wantedNick}`, (error) => {
        if (error === null) this.nick = this.#wantedNick;
        else this.#listener.noticed(`You have no name now: ${error}`);
      });
    }
    this.#join();
  }

  /** @param {string} room */
  #leave(room) {
    this.#ask(`UNSUBSCRIBE ${topicOfRoom(room)}`);
    this.#ask(`UNSUBSCRIBE _people.${topicOfRoom(room)}`);
  }

  #join() {
    const topic = topicOfRoom(this.room);
    /** @type {(error: string | null, hasHistory: boolean) => void} */
    const finish = (error, hasHistory) => {
      this.#isReady = this.#socket?.readyState === WebSocket.OPEN;
      if (this.#isReady) this.#listener.joined(error, hasHistory);
    };
    this.#isReady = false;
    this.#ask(`SUBSCRIBE _people.${topic}`);
    this.#ask(`SUBSCRIBE;last=${LINES_OF_HISTORY} ${topic}`, (noHistory) => {
      if (noHistory === null) finish(null, true);
      else if (this.#socket?.readyState === WebSocket.OPEN) {
        this.#ask(`SUBSCRIBE ${topic}`, (error) => finish(error, false));
      }
    });
  }

  /**
   * @param {string} command
   * @returns {Promise<{text: string, rows: string[]}>}
   */
  #run(command) {
    return new Promise((resolve, reject) => {
      if (!this.#isReady) throw new Failure(0, "Not sent: the room is not connected");
      this.#ask(command, (error, text) => {
        if (error === null) resolve({ text, rows: this.#rows });
        else reject(new Failure(400, error));
      });
    });
  }

  /**
   * @param {string} command
   * @param {(error: string | null, text: string) => void} answer
   */
  #ask(command, answer = () => {}) {
    this.#awaiting.push(answer);
    this.#socket?.send(command);
  }

  /** @param {string} line */
  #receive(line) {
    const message = MESSAGE.exec(line);
    const [verb, ...words] = message ? [] : line.split(" ");
    if (message) {
      this.#hear(new URLSearchParams(message[1].replaceAll(";", "&")), message[2], message[3]);
    } else if (verb === "+INFO") {
      this.#rows.push(words.join(" "));
    } else if (verb === "NOTICE") {
      if (words[0] === "nick") this.nick = "";
      if (words[0] !== "draining") this.#listener.noticed(words.slice(1).join(" "));
    } else if (verb === "+OK" || verb === "-ERR") {
      const error = verb === "+OK" ? null : words.slice(1).join(" ");
      this.#awaiting.shift()?.(error, words.join(" "));
      this.#rows = [];
    }
  }

  /** @type {(attributes: URLSearchParams, topic: string, payload: string) => void} */
  #hear(attributes, topic, payload) {
    const isPrivate = topic.startsWith("_private.");
    if (topic === `_people.${topicOfRoom(this.room)}`) {
      const [event, name, oldName] = payload.split(" ");
      if (name === this.nick || name === this.#askedNick) return;
      const moved = `${name} has ${event === "join" ? "joined" : "left"}`;
      this.#listener.noticed(event === "rename" ? `${oldName} is now called ${name}` : moved);
    } else if (isPrivate || topic === topicOfRoom(this.room)) {
      this.#listener.heard({
        text: attributes.has("escaped") ? unescaped(payload) : payload,
        speaker: attributes.get("from") ?? "",
        time: Number(attributes.get("at") ?? Date.now()),
        isAction: attributes.get("h.chat") === "me",
        isPrivate,
        isOld: attributes.has("at"),
      });
    }
  }
}
