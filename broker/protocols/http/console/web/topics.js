import * as api from "./api.js";
import { button, element, keyedList, setText } from "./dom.js";
import { compact, count } from "./format.js";
import { visible } from "./message.js";
import { publishBox } from "./publish_box.js";
import { maySubscribe } from "./rights.js";
import { Tail } from "./tail.js";
import { card, filterBox, lacksRight, page, passes } from "./widgets.js";

const LISTED = 100;
const REMEMBERED_TOPICS = 1000;
const SUMMARY = "Watch messages go by. Watching never slows a publisher.";

/**
 * A list of topics or patterns, each with a number.
 * @param {string} title
 * @param {string} unit
 * @param {HTMLInputElement} filter
 * @param {(name: string) => (() => void) | null} actionFor Null if the name cannot be chosen.
 */
function nameList(title, unit, filter, actionFor) {
  const list = element("ul", { class: "names", "aria-label": title });
  const footnote = element("p", { class: "faint" });
  const showRows = keyedList(
    list,
    (/** @type {[string, number]} */ [name]) => name,
    ([name]) => {
      const number = element("span", { class: "faint" });
      const action = actionFor(name);
      const choice = button(visible(name), () => action?.(), { class: "mono", title: name });
      choice.disabled = action === null;
      return {
        element: element("li", {}, choice, number),
        update: ([, value]) => setText(number, compact(value)),
      };
    },
  );
  return {
    element: card(title, [element("span", { class: "faint" }, unit)], list, footnote),
    /** @param {[string, number][]} names */
    show(names) {
      const passing = names.filter(([name]) => passes(filter, name));
      showRows(passing.slice(0, LISTED));
      const more =
        passing.length > LISTED ? `${count(passing.length - LISTED)} more; filter them.` : "";
      setText(footnote, passing.length === 0 ? "None so far." : more);
    },
  };
}

/**
 * @param {Rights} rights
 * @returns {View}
 */
export function topicsView(rights) {
  const filter = filterBox("Filter the lists");
  /**
   * Messages by topic.
   * @type {Map<string, number>}
   */
  const seen = new Map();
  /** @type {[string, number][]} */
  let busiest = [];
  /** @type {[string, number][]} */
  let subscribed = [];

  /** @param {string} topic */
  function countSeen(topic) {
    const before = seen.get(topic) ?? 0;
    if (before > 0 || seen.size < REMEMBERED_TOPICS) seen.set(topic, before + 1);
  }
  const tail = rights.subscribe.length > 0 ? new Tail(rights, countSeen) : null;
  const tailCard =
    tail?.element ?? card("Live tail", [], lacksRight("subscribe", 'subscribe = ["orders.#"]'));
  if (!tail && !rights.monitor) {
    return { element: page("Topics", SUMMARY, tailCard, publishBox(rights)) };
  }

  /** @param {string} name */
  const follow = (name) => (maySubscribe(rights, name) ? () => tail?.switchTo(name) : null);
  const busiestList = nameList("Busiest", "messages in the last minute", filter, follow);
  const seenList = nameList("Seen in the tail", "messages", filter, follow);
  const subscribedList = nameList("Subscribed to", "clients", filter, follow);
  busiestList.element.hidden = !rights.monitor;
  seenList.element.hidden = !tail;

  function draw() {
    busiestList.show(busiest);
    seenList.show([...seen].sort(([a], [b]) => (a < b ? -1 : 1)));
    subscribedList.show(subscribed);
  }
  filter.addEventListener("input", draw);
  draw();

  const columns = element(
    "div",
    { class: "columns" },
    element("div", { class: "stack" }, tailCard, publishBox(rights)),
    element(
      "div",
      { class: "stack browser" },
      filter,
      busiestList.element,
      seenList.element,
      subscribedList.element,
    ),
  );
  return {
    element: page("Topics", SUMMARY, columns),
    async refresh() {
      if (rights.monitor) {
        busiest = (await api.traffic()).topics.map(({ topic, messages }) => [topic, messages]);
      }
      const { topics } = await api.topics();
      subscribed = topics.map(({ pattern, subscribers }) => [pattern, subscribers]);
      draw();
    },
    show: () => tail?.start(),
    hide: () => tail?.stop(),
  };
}
