import * as api from "./api.js";
import { button, element, setText } from "./dom.js";
import { telnet } from "./examples.js";
import { count, counted, duration } from "./format.js";
import { jobsPanel } from "./jobs_panel.js";
import { visible } from "./message.js";
import { openQueueDialog } from "./queue_dialog.js";
import { DEAD, queueRights } from "./rights.js";
import { liveTable, textColumn } from "./table.js";
import { card, emptyState, lacksRight, page } from "./widgets.js";
import { workersPanel } from "./workers_panel.js";

/** @typedef {Queue & {dead?: Queue}} QueuePair */
/** @typedef {import("./table.js").Column<QueuePair>} Column */

const SUMMARY = "Jobs that wait for a worker.";
const STATES = /** @type {const} */ (["waiting", "held", "delayed"]);

/** @param {Queue} [queue] */
function depthOf(queue) {
  return queue ? queue.waiting + queue.held + queue.delayed : 0;
}

/**
 * Puts each queue's dead letters with it.
 * @param {Queue[]} queues
 * @returns {QueuePair[]}
 */
function paired(queues) {
  const byName = new Map(queues.map((queue) => [queue.name, queue]));
  return queues
    .filter(({ name }) => !(name.endsWith(DEAD) && byName.has(name.slice(0, -DEAD.length))))
    .map((queue) => ({ ...queue, dead: byName.get(queue.name + DEAD) }));
}

/** @type {Column} */
const nameColumn = {
  title: "Queue",
  kind: "lead",
  fill(cell, { name }) {
    const takes = element("code", { class: "faint" });
    cell.append(element("strong", {}, visible(name)), takes);
    return ({ patterns, lifetime, paused }) => {
      const notes = [patterns.join(" ")];
      if (lifetime !== "durable") notes.push(`(${lifetime})`);
      if (paused) notes.push("(paused)");
      setText(takes, visible(notes.join(" ").trim()));
    };
  },
};

/**
 * @param {() => number} deepest
 * @returns {Column}
 */
function depthColumn(deepest) {
  return {
    title: "Depth",
    kind: "depth",
    fill(cell) {
      const parts = STATES.map((state) => element("span", { class: state }));
      const total = element("b");
      cell.append(element("div", {}, total, element("div", { class: "bar" }, ...parts)));
      return (queue) => {
        setText(total, count(depthOf(queue)));
        STATES.forEach((state, index) => {
          parts[index].hidden = queue[state] === 0;
          parts[index].style.width = `${(100 * queue[state]) / deepest()}%`;
        });
      };
    },
  };
}

/**
 * @param {Rights} rights
 * @returns {View}
 */
export function queuesView(rights) {
  if (rights.queues.length === 0 && rights.manage.length === 0 && !rights.monitor) {
    const denied = card("Queues", [], lacksRight("see any queue", 'queues = ["billing.#"]'));
    return { element: page("Queues", SUMMARY, denied) };
  }

  const summary = element("span", {}, SUMMARY);
  const panel = jobsPanel(rights);
  const workers = workersPanel();
  let deepest = 1;

  /** @type {Column[]} */
  const columns = [
    nameColumn,
    depthColumn(() => deepest),
    textColumn("Waiting", (queue) => count(queue.waiting), "number waiting"),
    textColumn("Held", (queue) => count(queue.held), "number held"),
    textColumn("Delayed", (queue) => count(queue.delayed), "number delayed"),
    textColumn("Oldest", (queue) => (depthOf(queue) ? duration(queue.oldest_age_ms / 1000) : "–")),
    {
      title: "Look at",
      kind: "actions",
      fill(cell, { name }) {
        /** @type {(queue: string, from: HTMLElement) => void} */
        const openJobs = (queue, from) => {
          workers.close();
          panel.open(queue, from);
        };
        /** @type {HTMLElement} */
        const consumers = button(
          "",
          () => {
            panel.element.hidden = true;
            workers.open(name, consumers);
          },
          { class: "workers" },
        );
        /** @type {HTMLButtonElement} */
        const dead = button("", () => openJobs(name + DEAD, dead), { class: "dead" });
        dead.disabled = !queueRights(rights, name + DEAD).changes;
        const may = queueRights(rights, name);
        const jobs = button(may.seesJobs ? "Jobs" : "Manage", () => openJobs(name, jobs), {
          "aria-label": may.seesJobs ? `Jobs of ${name}` : `Manage ${name}`,
        });
        cell.append(may.changes ? jobs : "", consumers, dead);
        return (queue) => {
          setText(consumers, counted(queue.consumers, "worker"));
          consumers.setAttribute("aria-label", `${counted(queue.consumers, "worker")} of ${name}`);
          const letters = depthOf(queue.dead);
          dead.hidden = !queue.dead;
          dead.dataset.tone = letters > 0 ? "bad" : "";
          dead.setAttribute("aria-label", `${counted(letters, "dead letter")} of ${name}`);
          setText(dead, `${count(letters)} dead`);
        };
      },
    },
  ];
  /** @type {HTMLElement} */
  const create = button("New queue", () => openQueueDialog(table.element));
  const mayCreate = rights.queues.length > 0 && rights.subscribe.length > 0;
  const purpose = "A queue keeps matching messages on disk until a worker has done them.";
  const example = telnet("QUEUE kitchen orders.#", "PUBLISH orders.new two pizzas");
  const table = liveTable({
    title: rights.monitor ? "All queues" : "Queues that you may use",
    columns,
    keyOf: ({ name }) => name,
    wordsOf: ({ name, patterns }) => `${name} ${patterns.join(" ")}`,
    whenEmpty: mayCreate
      ? emptyState("No queues yet", `${purpose} Make one:`, example)
      : emptyState("No queues yet", purpose),
    tools: mayCreate ? [create] : [],
  });

  return {
    element: page("Queues", summary, table.element, panel.element, workers.element),
    async refresh() {
      const all = (await api.queues()).queues;
      panel.update(all);
      const queues = paired(all);
      const jobs = queues.reduce((sum, queue) => sum + depthOf(queue), 0);
      const letters = queues.reduce((sum, queue) => sum + depthOf(queue.dead), 0);
      const totals = `${counted(jobs, "job")} and ${counted(letters, "dead letter")}`;
      setText(
        summary,
        queues.length > 0 ? `${totals} in ${counted(queues.length, "queue")}.` : SUMMARY,
      );
      deepest = Math.max(1, ...queues.map(depthOf));
      table.show(queues);
      await workers.refresh();
    },
  };
}
