// The jobs of one queue, and what can be done with them and with the queue.

import * as api from "./api.js";
import { button, element, setText } from "./dom.js";
import { clock, counted } from "./format.js";
import { jobRow } from "./job_row.js";
import { visible } from "./message.js";
import { openQueueDialog } from "./queue_dialog.js";
import { DEAD, queueRights } from "./rights.js";
import { confirmThen, Outcome } from "./widgets.js";

const STATES = ["all", "held", "ready", "blocked", "delayed"];

/** @param {Rights} rights */
export function jobsPanel(rights) {
  const heading = element("h2", { tabindex: "-1", class: "mono" });
  const jobs = element("ol");
  const caption = element("p", { class: "faint" });
  const outcome = new Outcome();
  const options = STATES.map((each) => element("option", {}, each));
  const state = element("select", { name: "state", "aria-label": "State" }, ...options);
  let name = "";
  let may = queueRights(rights, name);
  /** @type {Map<string, Queue>} */
  let queues = new Map();
  /** @type {string | null} */
  let nextPage = null;
  let latestRequest = 0;
  /** @type {HTMLElement | undefined} */
  let opener;

  /** @param {string | null} page Null starts again at the top. */
  async function list(page = null) {
    const request = ++latestRequest;
    if (!may.seesJobs) {
      setText(caption, "You may manage this queue. Seeing its jobs needs the queues right.");
      return;
    }
    try {
      const answer = await api.jobs(name, state.value, page);
      if (request !== latestRequest) return;
      if (page === null) jobs.replaceChildren();
      jobs.append(...answer.jobs.map((job) => jobRow(job, queues.get(name), actionsFor(job))));
      nextPage = answer.next;
      more.hidden = nextPage === null;
      const shown = jobs.childElementCount;
      const found = shown > 0 ? counted(shown, "job") : "No jobs";
      const hint = may.deletes ? "" : " Deleting needs the manage right.";
      setText(caption, `${found}, as of ${clock(Date.now())}.${hint}`);
    } catch (error) {
      const failure = api.asFailure(error);
      if (request === latestRequest) outcome.say(failure.message, "bad");
    }
  }

  /** @param {() => Promise<string>} action */
  async function change(action) {
    await outcome.of(action);
    await list();
  }

  /** @param {Job} job */
  function actionsFor({ id, queue, state }) {
    const retry = () =>
      change(async () => {
        await api.retryJob(queue, id);
        return `Retried job ${id}`;
      });
    const remove = () => {
      const words = {
        question: `Delete job ${id}?`,
        consequence: "This cannot be undone.",
        verb: "Delete",
      };
      confirmThen(panel, words, () =>
        change(async () => {
          await api.deleteJob(queue, id);
          return `Deleted job ${id}`;
        }),
      );
    };
    const actions = [];
    if (state === "dead") actions.push(button("Retry", retry));
    if (state === "delayed") actions.push(button("Run now", retry));
    if (state !== "held" && may.deletes) actions.push(button("Delete", remove));
    return actions;
  }

  const redrive = button("Redrive", () => {
    const target = name.slice(0, -DEAD.length);
    const words = {
      question: `Redrive ${visible(name)}?`,
      consequence: `All its dead letters go to the end of ${visible(target)}, with fresh attempts.`,
      verb: "Redrive",
    };
    confirmThen(panel, words, () =>
      change(async () => `Moved ${counted((await api.redrive(target)).redriven, "job")} back`),
    );
  });

  const purge = button("Purge", () => {
    const target = name;
    const words = {
      question: `Purge ${visible(target)}?`,
      consequence: "Every job in it that no worker holds is deleted. This cannot be undone.",
      verb: "Purge",
    };
    confirmThen(panel, words, () =>
      change(async () => `Deleted ${counted((await api.purge(target)).purged, "job")}`),
    );
  });

  const drop = button("Drop", () => {
    const target = name;
    const words = {
      question: `Drop ${visible(target)}?`,
      consequence: "The queue, its jobs and its dead letters are deleted. This cannot be undone.",
      verb: "Drop",
    };
    confirmThen(panel, words, () =>
      outcome.of(async () => {
        await api.drop(target);
        if (name === target) panel.hidden = true;
        return "";
      }),
    );
  });

  const pause = button("", () =>
    change(async () => {
      const target = name;
      const paused = !queues.get(target)?.paused;
      await api.changeQueue(target, paused ? "pause" : "resume");
      const queue = queues.get(target);
      if (queue) queue.paused = paused;
      showTools();
      return paused ? "Paused" : "Resumed";
    }),
  );
  const edit = button("Settings", () => {
    const queue = queues.get(name);
    if (queue) openQueueDialog(panel, queue);
  });

  function showTools() {
    const isDead = name.endsWith(DEAD);
    redrive.hidden = !isDead;
    state.hidden = isDead || !may.seesJobs;
    refresh.hidden = !may.seesJobs;
    purge.hidden = !may.deletes;
    // A queue's dead letters go only with it.
    drop.hidden = !may.deletes || (isDead && queues.has(name.slice(0, -DEAD.length)));
    pause.hidden = isDead;
    // Only these have settings that can change.
    edit.hidden = !queues.has(name + DEAD);
    setText(pause, queues.get(name)?.paused ? "Resume" : "Pause");
  }

  const close = button("Close", () => {
    panel.hidden = true;
    opener?.focus();
  });
  const more = button("Show more", () => list(nextPage));
  state.addEventListener("change", () => list());
  const refresh = button("Refresh", () => list());
  const tools = element(
    "div",
    { class: "toolbar" },
    state,
    refresh,
    pause,
    edit,
    redrive,
    purge,
    drop,
    close,
  );
  const header = element("header", {}, heading, outcome.element, tools);
  const panel = element("section", { class: "card jobs", hidden: "" }, header, caption, jobs, more);

  return {
    element: panel,
    /** @param {Queue[]} all */
    update(all) {
      queues = new Map(all.map((queue) => [queue.name, queue]));
      showTools();
    },
    /**
     * @param {string} queue
     * @param {HTMLElement} from Gets the focus back.
     */
    async open(queue, from) {
      name = queue;
      may = queueRights(rights, name);
      opener = from;
      state.value = "all";
      setText(heading, visible(name));
      setText(caption, "");
      outcome.say("");
      jobs.replaceChildren();
      more.hidden = true;
      showTools();
      panel.hidden = false;
      heading.focus();
      await list();
      panel.scrollIntoView({ block: "nearest" });
    },
  };
}
