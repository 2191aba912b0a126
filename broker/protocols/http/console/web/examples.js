// Commands that an empty view suggests.

import { currentLogin } from "./api.js";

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

/** @param {...string} lines What to type once connected. */
export function telnet(...lines) {
  const login = currentLogin();
  // Unless it is set apart, the HTTP port is two above the one for lines.
  const port = location.port ? Number(location.port) - 2 : 4655;
  const connect =
    location.protocol === "https:"
      ? `openssl s_client -quiet -connect ${location.hostname}:${port}`
      : `telnet ${location.hostname.replace(/[[\]]/g, "")} ${port}`;
  return [connect, ...(login ? [`AUTH ${login.user} PASSWORD`] : []), ...lines].join("\n");
}
