// Follows a pattern's Server-Sent Events. EventSource could send no password, and could not slow down.

import { asFailure, events } from "./api.js";

const RETRY_MS = 1000;
// Under a flood, reading takes only part of the time. What is left unread waits in the broker, which
// drops messages rather than hold up a publisher, and then tells of the gap.
const CHARACTERS_BETWEEN_RESTS = 256 * 1024;
const REST_MS = 4;

/**
 * @typedef {object} Listener
 * @property {() => void} opened
 * @property {(message: Message) => void} message
 * @property {(text: string) => void} gap
 * @property {(text: string) => void} interrupted Another attempt follows.
 * @property {(text: string) => void} refused None follows.
 */

/** @param {number} ms */
function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * @param {string} pattern
 * @param {Listener} listener Hears nothing after the abort.
 * @param {AbortSignal} signal
 */
export async function follow(pattern, listener, signal) {
  while (!signal.aborted) {
    try {
      const stream = await events(pattern, signal);
      if (signal.aborted) return;
      listener.opened();
      const farewell = await readEvents(stream, listener, signal);
      if (!signal.aborted) listener.interrupted(farewell);
    } catch (error) {
      const failure = asFailure(error);
      if (signal.aborted) return;
      if (!failure.mayPass) return listener.refused(failure.message);
      listener.interrupted(failure.message);
    }
    await sleep(RETRY_MS);
  }
}

/**
 * Resolves to why the stream ended. The broker writes each event's data on one line, after its name.
 * @param {ReadableStream<Uint8Array>} stream
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
async function readEvents(stream, listener, signal) {
  const reader = stream.getReader();
  const decoder = new TextDecoder();
  let farewell = "the connection was lost";
  let unfinished = "";
  let name = "";
  let sinceRest = 0;
  for (;;) {
    const chunk = await reader.read().catch(() => null);
    if (!chunk || chunk.done || signal.aborted) return farewell;

    const lines = decoder.decode(chunk.value, { stream: true }).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      sinceRest += line.length;
      if (sinceRest > CHARACTERS_BETWEEN_RESTS) {
        sinceRest = 0;
        await sleep(REST_MS);
        if (signal.aborted) return farewell;
      }
      if (line === "") name = "";
      else if (line.startsWith("event:")) name = line.slice("event:".length).trim();
      else if (line.startsWith("data:")) {
        const data = JSON.parse(line.slice("data:".length));
        if (name === "") listener.message(data);
        else if (name === "gap") listener.gap(data.error.text);
        else if (name === "end") farewell = data.error.text;
      }
    }
  }
}
