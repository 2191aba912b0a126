// One job of a queue: why it is where it is, and its message.

import { element } from "./dom.js";
import { counted, duration } from "./format.js";
import { entryOf, messageRow, visible } from "./message.js";

const DEATHS = {
  attempts: "Its last attempt failed.",
  ttl: "It waited longer than the queue's ttl.",
  rejected: "A worker rejected it.",
};
const TONES = { held: "good", ready: "", blocked: "warn", delayed: "warn", dead: "bad" };

/**
 * @param {Job} job
 * @param {Queue} [queue]
 */
function explanation(job, queue) {
  const tried = job.attempts > 0 ? `It has had ${counted(job.attempts, "attempt")}. ` : "";
  switch (job.state) {
    case "held":
      return `Attempt ${job.attempts} is with ${job.holder ?? "a worker of a broker that is silent"}.`;
    case "blocked":
      return `It waits behind job ${job.behind}, which has the same key: ${job.key ?? "(binary)"}.`;
    case "delayed":
      return `${tried}It is due in ${duration((job.due_in_ms ?? 0) / 1000)}.`;
    case "dead":
      return job.dead_reason ? DEATHS[job.dead_reason] : "";
    default:
      if (queue?.paused) return `${tried}The queue is paused.`;
      if (queue?.consumers !== 0) return `${tried}It waits for a free worker.`;
      return `${tried}The queue has no worker${queue.held > 0 ? " that asks for jobs" : ""}.`;
  }
}

/**
 * @param {Job} job
 * @param {Queue | undefined} queue
 * @param {HTMLElement[]} actions
 */
export function jobRow(job, queue, actions) {
  const facts = [`${duration(job.age_ms / 1000)} old`];
  if (job.priority > 0) facts.push(`priority ${job.priority}`);
  if (job.payload_size > 256) facts.push(`the start of ${counted(job.payload_size, "byte")}`);
  job.message.headers = job.message.headers?.filter(({ name }) => name !== "dead-reason");
  const header = element(
    "header",
    {},
    element("span", { class: "state", "data-tone": TONES[job.state] }, job.state),
    element("strong", {}, `Job ${job.id}`),
    element("span", { class: "why" }, visible(explanation(job, queue))),
    element("span", { class: "faint" }, facts.join(", ")),
    element("div", { class: "toolbar" }, ...actions),
  );
  return element(
    "li",
    { class: "job" },
    header,
    job.last_error ? element("pre", { class: "last-error" }, visible(job.last_error)) : "",
    element("ol", {}, messageRow(entryOf(job.message))),
  );
}
