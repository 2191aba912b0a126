// Stays in the room, speaking the line protocol over a WebSocket.

import { asFailure, currentLogin, Failure, me } from "./api.js";
import { chosenNamespace } from "./namespace.js";

const RETRY_MS = 1000;
/** The broker puts SAY before any chat that starts like this. */
const FROM_BROKER = /^(\+OK|-ERR|\+INFO|MESSAGE|JOB|PONG|REPLY|NOTICE|SAY)(;\S*)?(?: (.*))?$/s;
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

/**
 * @typedef {object} RoomListener
 * @property {(text: string) => void} heard
 * @property {(refusal: string | null) => void} joined With a refusal, we may still be able to speak.
 * @property {() => void} lost Another attempt follows.
 * @property {() => void} blocked The WebSocket does not open, though the broker answers requests.
 */

export class RoomSocket {
  #listener;
  /** @type {WebSocket | undefined} */
  #socket;
  #isReady = false;
  /**
   * One for each command that awaits its final line.
   * @type {((error: string | null) => void)[]}
   */
  #awaiting = [];
  #retry = 0;
  /** Attempts in a row that did not open, each followed by a request that was answered. */
  #blockedAttempts = 0;

  /** @param {RoomListener} listener */
  constructor(listener) {
    this.#listener = listener;
    this.#connect();
  }

  /**
   * Unlike a bare line or SAY, PUBLISH is never taken for another command and is always answered.
   * @param {string} text
   * @returns {Promise<void>}
   */
  say(text) {
    return new Promise((resolve, reject) => {
      if (!this.#isReady) throw new Failure(0, "Not sent: the room is not connected");
      this.#ask(`PUBLISH;escaped room ${escaped(text)}`, (error) => {
        if (error === null) resolve();
        else reject(new Failure(400, error));
      });
    });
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
      this.#listener.lost();
      for (const answer of this.#awaiting.splice(0)) answer("the connection was lost");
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
    if (first === undefined) return this.#join();
    this.#ask(first, (error) => {
      if (error === null) this.#joinAfter(rest);
      else this.#socket?.close();
    });
  }

  #join() {
    this.#ask("CLIENT console", () => {});
    this.#ask("SUBSCRIBE room", (error) => {
      this.#isReady = this.#socket?.readyState === WebSocket.OPEN;
      if (this.#isReady) this.#listener.joined(error);
    });
  }

  /**
   * @param {string} command
   * @param {(error: string | null) => void} answer
   */
  #ask(command, answer) {
    this.#awaiting.push(answer);
    this.#socket?.send(command);
  }

  /** @param {string} line */
  #receive(line) {
    const [, verb, attributes = "", rest = ""] = FROM_BROKER.exec(line) ?? [];
    if (verb === undefined) {
      this.#listener.heard(line);
    } else if (verb === "SAY") {
      this.#listener.heard(attributes.split(";").includes("escaped") ? unescaped(rest) : rest);
    } else if (verb === "+OK") {
      this.#awaiting.shift()?.(null);
    } else if (verb === "-ERR") {
      this.#awaiting.shift()?.(rest.slice(rest.indexOf(" ") + 1));
    }
  }
}
