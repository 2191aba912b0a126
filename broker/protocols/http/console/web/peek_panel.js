// The next jobs of one queue, and what can be done with them.

import * as api from "./api.js";
import { button, element, setText } from "./dom.js";
import { clock, counted } from "./format.js";
import { entryOf, messageRow, visible } from "./message.js";
import { confirmThen, Outcome } from "./widgets.js";

/** Ends the name of a queue of dead letters. */
export const DEAD = ".dead";
const JOBS = 20;

/** @param {Rights} rights */
export function peekPanel(rights) {
  const heading = element("h2", { tabindex: "-1", class: "mono" });
  const jobs = element("ol");
  const caption = element("p", { class: "faint" });
  const outcome = new Outcome();
  let queue = "";
  /** @type {HTMLElement | undefined} */
  let opener;

  async function peek() {
    const asked = queue;
    try {
      const answer = await api.peek(asked, JOBS);
      if (asked !== queue) return;
      jobs.replaceChildren(...answer.jobs.map((job) => messageRow(entryOf(job))));
      const found =
        answer.jobs.length > 0 ? `The next ${counted(answer.jobs.length, "job")}` : "Nothing waits";
      const hint = rights.admin ? "" : " Purging needs the admin right.";
      setText(caption, `${found}, as of ${clock(Date.now())}.${hint}`);
    } catch (error) {
      const failure = api.asFailure(error);
      if (asked === queue) outcome.say(failure.message, "bad");
    }
  }

  /**
   * @param {{question: string, consequence: string, verb: string}} words
   * @param {() => Promise<string>} action
   */
  function change(words, action) {
    confirmThen(panel, words, async () => {
      await outcome.of(action);
      await peek();
    });
  }

  const redrive = button("Redrive", () => {
    const target = queue.slice(0, -DEAD.length);
    const words = {
      question: `Redrive ${visible(queue)}?`,
      consequence: `All its dead letters go to the end of ${visible(target)}, with fresh attempts.`,
      verb: "Redrive",
    };
    change(words, async () => `Moved ${counted((await api.redrive(target)).redriven, "job")} back`);
  });

  const purge = button("Purge", () => {
    const target = queue;
    const words = {
      question: `Purge ${visible(target)}?`,
      consequence: "Every job in it that no worker holds is deleted. This cannot be undone.",
      verb: "Purge",
    };
    change(words, async () => `Deleted ${counted((await api.purge(target)).purged, "job")}`);
  });
  purge.hidden = !rights.admin;

  const close = button("Close", () => {
    panel.hidden = true;
    opener?.focus();
  });
  const tools = element(
    "div",
    { class: "toolbar" },
    button("Refresh", peek),
    redrive,
    purge,
    close,
  );
  const header = element("header", {}, heading, outcome.element, tools);
  const panel = element("section", { class: "card peek", hidden: "" }, header, caption, jobs);

  return {
    element: panel,
    /**
     * @param {string} name
     * @param {HTMLElement} from Gets the focus back.
     */
    async open(name, from) {
      queue = name;
      opener = from;
      setText(heading, visible(name));
      setText(caption, "");
      outcome.say("");
      jobs.replaceChildren();
      redrive.hidden = !name.endsWith(DEAD);
      panel.hidden = false;
      heading.focus();
      await peek();
      panel.scrollIntoView({ block: "nearest" });
    },
  };
}
