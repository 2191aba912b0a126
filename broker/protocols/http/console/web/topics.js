import * as api from "./api.js";
import { button, element, keyedList, setText } from "./dom.js";
import { compact, count } from "./format.js";
import { visible } from "./message.js";
import { publishBox } from "./publish_box.js";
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
 * @param {(name: string) => void} choose
 */
function nameList(title, unit, filter, choose) {
  const list = element("ul", { class: "names", "aria-label": title });
  const footnote = element("p", { class: "faint" });
  const showRows = keyedList(
    list,
    (/** @type {[string, number]} */ [name]) => name,
    ([name]) => {
      const number = element("span", { class: "faint" });
      const choice = button(visible(name), () => choose(name), { class: "mono", title: name });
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
  /** @type {(name: string) => void} */
  let choose = () => {};
  const busiestList = nameList("Busiest", "messages in the last minute", filter, (name) =>
    choose(name),
  );
  busiestList.element.hidden = !rights.admin;
  /** @type {[string, number][]} */
  let busiest = [];

  async function refreshBusiest() {
    if (!rights.admin) return;
    busiest = (await api.traffic()).topics.map(({ topic, messages }) => [topic, messages]);
    busiestList.show(busiest);
  }

  if (rights.subscribe.length === 0) {
    const denied = card("Live tail", [], lacksRight("subscribe", 'subscribe = ["orders.#"]'));
    return {
      element: page("Topics", SUMMARY, busiestList.element, denied, publishBox(rights)),
      refresh: refreshBusiest,
    };
  }

  /**
   * Messages by topic.
   * @type {Map<string, number>}
   */
  const seen = new Map();
  /** @type {[string, number][]} */
  let subscribed = [];

  const tail = new Tail(
    rights.subscribe.find((pattern) => pattern !== "room") ?? "room",
    (topic) => {
      const before = seen.get(topic) ?? 0;
      if (before > 0 || seen.size < REMEMBERED_TOPICS) seen.set(topic, before + 1);
    },
  );
  choose = (name) => tail.switchTo(name);
  const seenList = nameList("Seen in the tail", "messages", filter, choose);
  const subscribedList = nameList("Subscribed to", "clients", filter, choose);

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
    element("div", { class: "stack" }, tail.element, publishBox(rights)),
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
      await refreshBusiest();
      const { topics } = await api.topics();
      subscribed = topics.map(({ pattern, subscribers }) => [pattern, subscribers]);
      draw();
    },
    show: () => tail.start(),
    hide: () => tail.stop(),
  };
}
