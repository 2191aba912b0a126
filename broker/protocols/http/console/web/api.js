// The broker's HTTP routes. `credentials` is the only place where a password or token is kept.

import { chosenNamespace, inNamespace } from "./namespace.js";

/** @type {Credentials | null} */
let credentials = null;
/** @type {Port[]} */
let ports = [];
/** @type {string | null} */
let namespaceToName = null;

const READ_TIMEOUT_MS = 8_000;
const WRITE_TIMEOUT_MS = 60_000;
// A password may wait its turn, and giving up would send it to the back.
const LOGIN_TIMEOUT_MS = 600_000;
const TOKEN = /^eyJ[\w=-]*\.[\w=-]*\.[\w=-]*$/;

/** A request that failed. Its status is 0 if no answer came. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} text
   */
  constructor(status, text) {
    super(text.charAt(0).toUpperCase() + text.slice(1));
    this.status = status;
  }

  get mayPass() {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

/**
 * Throws anything else again, because that is a fault of the console.
 * @param {unknown} error
 */
export function asFailure(error) {
  if (error instanceof Failure) return error;
  throw error;
}

/** @returns {never} */
function noAnswer() {
  throw new Failure(0, "The broker does not answer");
}

/**
 * @param {string} path
 * @param {RequestInit} init
 */
async function send(path, init, login = credentials) {
  // With this header, a refusal does not make the browser ask for a password and remember it.
  const headers = new Headers({ "X-Requested-With": "console" });
  if (login?.isToken) {
    headers.set("Authorization", `Bearer ${login.password}`);
  } else if (login) {
    const bytes = new TextEncoder().encode(`${login.user}:${login.password}`);
    headers.set("Authorization", `Basic ${btoa(Array.from(bytes, toCharacter).join(""))}`);
  }
  const response = await fetch(path, { ...init, headers, cache: "no-store" }).catch(noAnswer);
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Failure(response.status, body?.error?.text ?? `The answer was ${response.status}`);
}

/**
 * @param {number} ms
 * @returns {AbortSignal}
 */
function timeout(ms) {
  // @ts-expect-error TypeScript 4.8 does not know this method.
  return AbortSignal.timeout(ms);
}

/** @param {number} byte */
function toCharacter(byte) {
  return String.fromCharCode(byte);
}

/** @param {string} path */
async function read(path, namespace = chosenNamespace()) {
  const response = await send(inNamespace(path, namespace), { signal: timeout(READ_TIMEOUT_MS) });
  return response.json().catch(noAnswer);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Uint8Array} [body]
 */
async function write(method, path, body) {
  const response = await send(inNamespace(path), {
    method,
    body,
    signal: timeout(WRITE_TIMEOUT_MS),
  });
  return response.json().catch(noAnswer);
}

/** @param {string} name */
function segment(name) {
  // The browser would resolve these as folders, and ask for another route.
  if (/^\.{0,2}$/.test(name)) throw new Failure(400, "A topic needs a word, such as orders.new");
  return encodeURIComponent(name);
}

/**
 * @param {string} name A token needs none.
 * @param {string} password Or a secret, or a token.
 */
export async function logIn(name, password) {
  const isToken = TOKEN.test(password.trim());
  if (!isToken && name === "") throw new Failure(400, "This is no token, so it needs a user");
  const login = { user: name, password: isToken ? password.trim() : password, isToken };
  const response = await send("v1/me", { signal: timeout(LOGIN_TIMEOUT_MS) }, login);
  const { user } = await response.json().catch(noAnswer);
  if (user === null) throw new Failure(400, "This broker has no users to log in as");
  credentials = { ...login, user };
}

export function logOut() {
  credentials = null;
}

export function currentLogin() {
  return credentials;
}

/**
 * If the chosen namespace is closed to the caller, `refusal` says why.
 * @returns {Promise<Me & {refusal?: string}>}
 */
export async function me() {
  const caller = await read("v1/me").catch(async (error) => {
    const { status, message } = asFailure(error);
    if (chosenNamespace() === null || status < 400 || status >= 500) throw error;
    return { ...(await read("v1/me", null)), namespace: null, refusal: message };
  });
  ports = caller.ports;
  const hasOnlyRoot = caller.namespace === "/" && caller.namespaces.length === 1;
  namespaceToName = hasOnlyRoot ? null : caller.namespace;
  return caller;
}

/** The namespace as of the latest `me`, or null if the user has only the root. */
export function namedNamespace() {
  return namespaceToName;
}

/**
 * As of the latest `me`.
 * @param {string} service
 */
export function portOf(service) {
  return ports.find((port) => port.service === service);
}

/** @returns {Promise<Stats>} */
export function stats() {
  return read("v1/stats");
}

/** @returns {Promise<{samples: {age_ms: number, stats: Stats}[]}>} */
export function pastStats() {
  return read("v1/stats/history");
}

/**
 * Of the whole cluster.
 * @returns {Promise<{topics: {topic: string, messages: number, bytes: number}[]}>}
 */
export function traffic() {
  return read("v1/traffic?broker=all");
}

/** Resolves to what is wrong, or to null. */
export async function sickness() {
  try {
    await read("healthz");
    return null;
  } catch (error) {
    if (asFailure(error).status !== 503) throw error;
    return asFailure(error).message;
  }
}

/** @returns {Promise<{topics: {pattern: string, subscribers: number}[], omitted: number}>} */
export function topics() {
  return read("v1/topics");
}

/**
 * @param {string} topic
 * @param {string} payload
 * @param {[string, string][]} headers
 */
export async function publish(topic, payload, headers) {
  const query = headers.map(
    ([name, value]) => `h.${encodeURIComponent(name)}=${encodeURIComponent(value)}`,
  );
  const path = `v1/topics/${segment(topic)}${query.length > 0 ? "?" : ""}${query.join("&")}`;
  // As bytes, or the browser would add a content type, which becomes a header of the message.
  await write("POST", path, new TextEncoder().encode(payload));
}

/**
 * Resolves once the subscription is in force.
 * @param {string} pattern
 * @param {AbortSignal} signal
 */
export async function events(pattern, signal) {
  const response = await send(inNamespace(`v1/topics/${segment(pattern)}/events`), { signal });
  return /** @type {ReadableStream<Uint8Array>} */ (response.body);
}

/** @returns {Promise<{queues: Queue[]}>} */
export function queues() {
  return read("v1/queues");
}

/**
 * @param {string} queue
 * @param {string} state
 * @param {string | null} page
 * @returns {Promise<{jobs: Job[], next: string | null}>}
 */
export function jobs(queue, state, page) {
  const query = new URLSearchParams(page === null ? { state } : { state, page });
  return read(`v1/queues/${segment(queue)}/jobs?${query}`);
}

/**
 * @param {string} queue
 * @param {string} id
 */
export async function retryJob(queue, id) {
  await write("POST", `v1/queues/${segment(queue)}/jobs/${id}/retry`);
}

/**
 * @param {string} queue
 * @param {string} id
 */
export async function deleteJob(queue, id) {
  await write("DELETE", `v1/queues/${segment(queue)}/jobs/${id}`);
}

/**
 * @param {string} queue
 * @param {"declare" | "settings" | "pause" | "resume"} action
 */
export async function changeQueue(queue, action, parameters = new URLSearchParams()) {
  await write("POST", `v1/queues/${segment(queue)}/${action}?${parameters}`);
}

/**
 * @param {string} queue
 * @returns {Promise<{purged: number}>}
 */
export function purge(queue) {
  return write("DELETE", `v1/queues/${segment(queue)}/jobs`);
}

/** @param {string} queue */
export async function drop(queue) {
  await write("POST", `v1/queues/${segment(queue)}/drop`);
}

/**
 * @param {string} queue
 * @returns {Promise<{redriven: number}>}
 */
export function redrive(queue) {
  return write("POST", `v1/queues/${segment(queue)}/redrive`);
}

/**
 * @param {string} queue
 * @returns {Promise<{consumers: Consumer[], omitted: number, totals: Totals, since_poll_ms?: number}>}
 */
export function consumers(queue) {
  return read(`v1/queues/${segment(queue)}/consumers`);
}

/** @returns {Promise<{exchanges: Exchange[]}>} */
export function exchanges() {
  return read("v1/exchanges");
}

/**
 * @param {string} exchange
 * @returns {Promise<{bindings: Binding[], omitted: number}>}
 */
export function bindings(exchange) {
  return read(`v1/exchanges/${segment(exchange)}/bindings`);
}

/** @returns {Promise<{brokers: Broker[]}>} */
export function brokers() {
  return read("v1/brokers");
}

/**
 * Of the whole cluster.
 * @returns {Promise<{connections: Connection[], omitted: number, unanswered: string[]}>}
 */
export function connections() {
  return read("v1/connections?broker=all");
}

/** @param {Connection} connection */
export async function kick({ id, broker }) {
  await write("DELETE", `v1/connections/${segment(id)}?broker=${segment(broker)}`);
}
