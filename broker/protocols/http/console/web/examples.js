// Commands that an empty view suggests.

import { currentLogin, portOf } from "./api.js";

/** @param {string} word */
function quoted(word) {
  return /^[\w.:/@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * A topic that the pattern matches.
 * @param {string} pattern
 */
export function topicFor(pattern) {
  return pattern.replace(/[*#]/g, "demo");
}

/** @param {string} topic */
export function curlPublish(topic) {
  const login = currentLogin();
  const url = new URL(`v1/topics/${encodeURIComponent(topic)}`, location.href);
  return `curl ${login ? `-u ${quoted(login.user)} ` : ""}-d hello ${quoted(url.href)}`;
}

/**
 * @param {string} host
 * @param {number} port
 */
function secureTelnet(host, port) {
  const verify = `-verify_return_error -verify_${/^[\d.]+$|:/.test(host) ? "ip" : "hostname"}`;
  return [
    "# For a certificate that you signed yourself, add: -CAfile cert.pem",
    `openssl s_client -quiet ${verify} ${host} -connect ${quoted(`${location.hostname}:${port}`)}`,
  ].join("\n");
}

/** @param {...string} lines What to type once connected. */
export function telnet(...lines) {
  const login = currentLogin();
  const open = portOf("lines");
  if (!open) return "# The port for lines is off. Start hollerd with --port 4655.";
  const host = location.hostname.replace(/[[\]]/g, "");
  const connect = open.tls ? secureTelnet(host, open.port) : `telnet ${host} ${open.port}`;
  return [connect, ...(login ? [`AUTH ${login.user} PASSWORD`] : []), ...lines].join("\n");
}
