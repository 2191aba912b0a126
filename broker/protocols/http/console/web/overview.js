import * as api from "./api.js";
import { Chart } from "./chart.js";
import { element, keyedList, setText } from "./dom.js";
import { allowedTopic, curlPublish } from "./examples.js";
import { compact, count, counted, duration, size } from "./format.js";
import { visible } from "./message.js";
import { DEAD } from "./rights.js";
import { Samples } from "./samples.js";
import { card, emptyState, lacksRight, page } from "./widgets.js";

const MAX_CHECKED_QUEUES = 20;
const POLL_PATIENCE_MS = 60_000;
const NEARLY_FULL = 0.9;

/** @typedef {{name: string, value: string, tone?: "good" | "warn" | "bad"}} Fact */

/**
 * @param {Rights} rights
 * @returns {View}
 */
export function overviewView(rights) {
  return rights.monitor ? figuresView(rights) : rightsView(rights);
}

/** @param {string} className */
function factList(className) {
  const list = element("dl", { class: className });
  const show = keyedList(
    list,
    (/** @type {Fact} */ fact) => fact.name,
    (fact) => {
      const value = element("dd");
      const row = element("div", {}, element("dt", {}, fact.name), value);
      return {
        element: row,
        update(current) {
          setText(value, current.value);
          row.dataset.tone = current.tone ?? "";
        },
      };
    },
  );
  return { list, show };
}

/**
 * @param {Rights} rights
 * @returns {View}
 */
function figuresView(rights) {
  const samples = new Samples();
  /** @type {Stats | undefined} */
  let stats;
  let queuesVerdict = "";

  const summary = element("span");
  const tiles = factList("tiles");
  const health = factList("facts");
  const messages = new Chart("Messages a second", ["in", "out"], compact);
  const bytes = new Chart("Bytes a second", ["in", "out"], size);
  /**
   * It is made with the first figures, since those of a namespace do not say who is held back.
   * @type {Chart | undefined}
   */
  let connections;
  const topic = allowedTopic(rights);
  const firstSteps = emptyState(
    "It is quiet in here",
    `Nothing has been published since the broker started.${topic ? " Try this, and watch the charts:" : ""}`,
    topic && curlPublish(topic),
  );
  firstSteps.classList.add("card");
  firstSteps.hidden = true;

  /** @param {string} name */
  function rate(name) {
    return Number.isNaN(samples.latest(name)) ? "–" : compact(samples.latest(name));
  }

  function draw() {
    if (!stats) return;
    setText(
      summary,
      `${verdict(stats) ?? queuesVerdict} Up for ${duration(stats.uptime_seconds)}.`,
    );
    firstSteps.hidden = stats.messages_in > 0;
    tiles.show([
      { name: "Published a second", value: rate("messages_in") },
      { name: "Delivered a second", value: rate("messages_out") },
      { name: "Connections", value: count(stats.connections) },
      { name: "Subscriptions", value: count(stats.subscriptions) },
    ]);
    health.show(healthFacts(stats));
    messages.draw(samples.rows("messages_in", "messages_out"));
    bytes.draw(samples.rows("bytes_in", "bytes_out"));
    const series = "paused_publishers" in stats ? 2 : 1;
    if (!connections) {
      connections = new Chart("Connections", ["open", "held back"].slice(0, series), compact);
      panels.append(connections.element);
    }
    connections.draw(samples.rows(...["connections", "paused_publishers"].slice(0, series)));
  }

  const panels = element(
    "div",
    { class: "panels" },
    messages.element,
    card("Health", [], health.list),
    bytes.element,
  );
  return {
    element: page("Overview", summary, firstSteps, tiles.list, panels),
    async sample() {
      if (samples.isEmpty) samples.addPast((await api.pastStats()).samples);
      stats = await api.stats();
      samples.add(stats);
      draw();
    },
    async refresh() {
      if (!stats || verdict(stats)) return;
      try {
        queuesVerdict = await verdictOn((await api.queues()).queues);
      } catch (error) {
        queuesVerdict = `The queues cannot be listed. ${api.asFailure(error).message}.`;
      }
      draw();
    },
    show: draw,
    hide() {
      queuesVerdict = "";
    },
    close() {
      for (const chart of [messages, bytes, connections]) chart?.close();
    },
  };
}

/**
 * False if there is no cap, and so no figures.
 * @param {number} used
 * @param {number} cap
 */
function isNearCap(used, cap) {
  return used >= NEARLY_FULL * cap;
}

/**
 * Null if the figures show nothing wrong.
 * @param {Stats} stats
 */
function verdict(stats) {
  if (!stats.storage_healthy) return "The disk is full or failing.";
  if (stats.storage_slow) return "Storage is slow.";
  if (isNearCap(stats.disk, stats.max_disk)) return "This namespace is near its cap on disk.";
  if (isNearCap(stats.queue_memory, stats.max_memory))
    return "This namespace is near its cap on memory.";
  if (stats.cluster_connected === 0) return "Cut off from the cluster: Valkey is away.";
  if (stats.paused_publishers > 0) {
    return `Holding back ${counted(stats.paused_publishers, "publisher")}: see Connections.`;
  }
  if (stats.damaged_messages > 0) return "Some stored messages were damaged.";
  return null;
}

/**
 * A worker that claims over HTTP is a consumer only while it waits.
 * @param {Queue[]} queues Those with waiting jobs.
 */
async function withoutWorkers(queues) {
  const suspects = queues.filter((queue) => queue.paused || queue.consumers === 0);
  const isPolled = await Promise.all(
    suspects.slice(0, MAX_CHECKED_QUEUES).map(async ({ name, paused }) => {
      return !paused && ((await api.consumers(name)).since_poll_ms ?? Infinity) < POLL_PATIENCE_MS;
    }),
  );
  return suspects.filter((queue, index) => !(isPolled[index] ?? (!queue.paused && queue.held > 0)));
}

/** @param {Queue[]} queues */
async function verdictOn(queues) {
  const waiting = queues.filter((queue) => queue.waiting > 0);
  const dead = waiting.filter(({ name }) => name.endsWith(DEAD));
  const unserved = await withoutWorkers(waiting.filter(({ name }) => !name.endsWith(DEAD)));
  /** @param {Queue[]} some */
  const names = (some) =>
    visible(some[0].name) +
    (some.length > 1 ? ` and ${counted(some.length - 1, "other queue")}` : "");
  const letters = dead.reduce((sum, queue) => sum + queue.waiting, 0);
  const troubles = [];
  if (dead.length > 0) troubles.push(`${counted(letters, "dead letter")} in ${names(dead)}.`);
  if (unserved.length > 0) troubles.push(`No worker is taking the jobs of ${names(unserved)}.`);
  return troubles.join(" ") || "All is well.";
}

/**
 * A namespace has fewer figures than the broker, and may have caps.
 * @param {Stats} stats
 * @returns {Fact[]}
 */
function healthFacts(stats) {
  /** @type {(name: string, figure: string, format: (value: number) => string) => Fact[]} */
  const plain = (name, figure, format) =>
    figure in stats ? [{ name, value: format(stats[figure]) }] : [];
  /** @type {(name: string, figure: string, tone: "warn" | "bad") => Fact[]} */
  const bestAtZero = (name, figure, tone) =>
    plain(name, figure, count).map((fact) => ({
      ...fact,
      tone: stats[figure] > 0 ? tone : "good",
    }));
  /** @type {(name: string, figure: string, cap: string) => Fact[]} */
  const capped = (name, figure, cap) =>
    plain(name, figure, (used) => `${size(used)} of ${size(stats[cap])}`).map((fact) => ({
      ...fact,
      tone: isNearCap(stats[figure], stats[cap]) ? "warn" : "good",
    }));
  return [
    stats.storage_healthy
      ? { name: "Storage", value: "working", tone: "good" }
      : { name: "Storage", value: "full or failing", tone: "bad" },
    ...capped("Disk", "disk", "max_disk"),
    ...capped("Memory of queues", "queue_memory", "max_memory"),
    ...bestAtZero("Publishers held back", "paused_publishers", "warn"),
    ...bestAtZero("Slow subscribers cut off", "slow_consumers", "warn"),
    ...bestAtZero("Damaged messages", "damaged_messages", "bad"),
    ...plain("Unread by subscribers", "memory_backlog", size),
    ...plain("Jobs being worked on", "jobs_held", count),
    ...plain("Published in all", "messages_in", compact),
  ];
}

/**
 * @param {Rights} rights
 * @returns {View}
 */
function rightsView(rights) {
  const summary = element("span");
  const granted = factList("facts");
  granted.show([
    { name: "Publish to", value: rights.publish.join(", ") || "nothing" },
    { name: "Subscribe to", value: rights.subscribe.join(", ") || "nothing" },
    { name: "Use the queues", value: rights.queues.join(", ") || "none" },
    ...(rights.manage.length > 0 ? [{ name: "Manage", value: rights.manage.join(", ") }] : []),
    ...(rights.presence.length > 0
      ? [{ name: "See who subscribes to", value: rights.presence.join(", ") }]
      : []),
    ...(rights.deny.length > 0 ? [{ name: "But never", value: rights.deny.join(", ") }] : []),
  ]);
  return {
    element: page(
      "Overview",
      summary,
      card("What you may do", [], granted.list),
      card("Figures and charts", [], lacksRight("see the broker's figures", "monitor = true")),
    ),
    async refresh() {
      setText(summary, (await api.sickness()) ?? "The broker is healthy.");
    },
  };
}
