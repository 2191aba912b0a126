// Shows a message or a job: its topic, headers and payload, whatever bytes they hold.

import { element } from "./dom.js";
import { clock, counted } from "./format.js";

const KEPT_CHARACTERS = 4096;
const PREVIEW = /^.{0,240}(\n.{0,240}){0,3}/u;
const BYTES_PER_LINE = 8; // As many as fit on a phone.

/** @typedef {{text: string, isBinary: boolean, length: number}} Payload */

/**
 * Keeps no more than is shown, since a payload can have megabytes.
 * @param {string} text
 * @returns {Payload}
 */
export function abridge(text, isBinary = false) {
  const length = isBinary
    ? (text.length / 4) * 3 - text.slice(-2).split("=").length + 1
    : text.length;
  // A mere slice would keep the whole string alive.
  const kept =
    text.length > KEPT_CHARACTERS ? structuredClone(text.slice(0, KEPT_CHARACTERS)) : text;
  return { text: kept, isBinary, length };
}

/** @typedef {{about: Message, payload: Payload, time?: number}} Entry */

/**
 * Takes the payload out of the message.
 * @param {Message} message
 * @param {number} [time]
 * @returns {Entry}
 */
export function entryOf(message, time) {
  const payload = abridge(
    message.payload ?? message.payload_base64 ?? "",
    message.payload === undefined,
  );
  if (payload.isBinary) message.payload_base64 = "";
  else message.payload = "";
  return { about: message, payload, time };
}

/**
 * Gives control characters, and those that reorder the text around them, a visible form.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `\\u{${code.toString(16)}}`;
  });
}

/** @param {string} bytes One in each character. */
function hex(bytes) {
  return Array.from(bytes, (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
}

/** @param {string} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += BYTES_PER_LINE) {
    const line = bytes.slice(at, at + BYTES_PER_LINE);
    lines.push(`${hex(line).padEnd(BYTES_PER_LINE * 3)} ${line.replace(/[^ -~]/g, "·")}`);
  }
  return lines.join("\n");
}

/** @param {Payload} payload */
export function payloadElement({ text, isBinary, length }) {
  if (length === 0) return element("pre", { class: "payload faint" }, "(empty)");
  const kept = isBinary ? atob(text) : text;
  const shown = isBinary ? hexDump(kept) : visible(kept);
  const whole = element("pre", { class: "payload" }, shown);
  const preview = PREVIEW.exec(shown)?.[0] ?? "";
  if (preview === shown) return whole;

  const amount = counted(length, isBinary ? "byte" : "character");
  const rest = kept.length < length ? `The start of ${amount}` : `All ${amount}`;
  return element(
    "div",
    { class: "long" },
    element("pre", { class: "payload preview" }, `${preview}…`),
    element("details", {}, element("summary", {}, rest), whole),
  );
}

/**
 * @param {string} name
 * @param {string} value
 */
function chip(name, value) {
  return element("span", { class: "chip" }, element("b", {}, visible(name)), ` ${visible(value)}`);
}

/** @param {Entry} entry */
export function messageRow({ about, payload, time }) {
  const chips = (about.headers ?? []).map((header) =>
    chip(header.name, header.value ?? `(binary) ${hex(atob(header.value_base64 ?? ""))}`),
  );
  if (about.reply) chips.push(chip("reply", about.reply));
  if (about.seq) chips.push(chip("seq", about.seq));
  if (about.attempts) chips.push(chip("attempts", String(about.attempts)));
  if (payload.isBinary) chips.push(chip("binary", counted(payload.length, "byte")));
  return element(
    "li",
    { class: "message" },
    time ? element("time", { class: "faint" }, clock(time)) : "",
    element("code", { class: "topic" }, visible(about.topic)),
    element("div", {}, payloadElement(payload), ...chips),
  );
}
