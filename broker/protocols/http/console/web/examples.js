// Commands that an empty view suggests.

import { currentLogin, namedNamespace, portOf } from "./api.js";
import { inNamespace } from "./namespace.js";
import { mayPublish } from "./rights.js";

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

/**
 * A topic that the user may publish to, if one is easy to find.
 * @param {Rights} rights
 */
export function allowedTopic(rights) {
  return rights.publish.map(topicFor).find((topic) => mayPublish(rights, topic));
}

function curlLogin() {
  const login = currentLogin();
  if (!login) return "";
  return login.isToken ? '-H "Authorization: Bearer $TOKEN" ' : `-u ${quoted(login.user)} `;
}

/** @param {string} topic */
export function curlPublish(topic) {
  const path = inNamespace(`v1/topics/${encodeURIComponent(topic)}`, namedNamespace());
  return `curl ${curlLogin()}-d hello ${quoted(new URL(path, location.href).href)}`;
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
  const steps = [connect];
  if (login) steps.push(`AUTH ${login.user} ${login.isToken ? "TOKEN" : "PASSWORD"}`);
  if (namedNamespace() !== null) steps.push(`/NAMESPACE ${namedNamespace()}`);
  return [...steps, ...lines].join("\n");
}
