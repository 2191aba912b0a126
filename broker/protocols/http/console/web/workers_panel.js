// Who consumes one queue, and how fast.

import * as api from "./api.js";
import { detailsPanel } from "./details_panel.js";
import { compact, count, duration } from "./format.js";
import { visible } from "./message.js";
import { textColumn } from "./table.js";
import { emptyState } from "./widgets.js";

const WINDOW_MS = 10_000;
const NO_PREFETCH = 65_535;

/** @typedef {{time: number, totals: Totals}} Reading */
/** @typedef {Consumer & {readings: Reading[]}} Worker */

/**
 * The readings of the last few seconds, with a new one. Totals fall when a broker restarts.
 * @param {Reading[]} earlier
 * @param {Totals} totals
 */
function withReading(earlier, totals) {
  const time = performance.now();
  const isUsable = (/** @type {Reading} */ each) =>
    each.time > time - WINDOW_MS && each.totals.delivered <= totals.delivered;
  return [...earlier.filter(isUsable), { time, totals }];
}

/**
 * @param {Reading[]} readings
 * @param {keyof Totals} total
 */
function perSecond(readings, total) {
  const [first, last] = [readings[0], readings[readings.length - 1]];
  if (first === last) return "–";
  return compact((1000 * (last.totals[total] - first.totals[total])) / (last.time - first.time));
}

/** @param {Worker} worker */
function describe({ holder, priority }) {
  return visible(holder) + (priority === 0 ? "" : `, priority ${priority}`);
}

/** @param {Worker} worker */
function held({ held, prefetch }) {
  return count(held) + (prefetch === NO_PREFETCH ? "" : ` of ${count(prefetch)}`);
}

export function workersPanel() {
  /**
   * By the id of a consumer, or by the name of the queue for all of them together.
   * @type {Map<string, Reading[]>}
   */
  let readings = new Map();

  /** @type {import("./table.js").Column<Worker>[]} */
  const columns = [
    textColumn("Worker", describe, "lead"),
    textColumn("Holds", held),
    textColumn("Done a second", (worker) => perSecond(worker.readings, "acknowledged")),
    textColumn("Failed a second", (worker) => perSecond(worker.readings, "failed")),
    textColumn("Done in all", (worker) => count(worker.totals.acknowledged)),
    textColumn("Since", (worker) => duration(worker.age_ms / 1000)),
  ];
  return detailsPanel(
    {
      title: "Workers of",
      columns,
      keyOf: ({ id }) => id,
      wordsOf: ({ holder }) => holder,
      whenEmpty: emptyState(
        "No worker is connected",
        "One that claims jobs over HTTP is listed only while it waits for one.",
      ),
    },
    async (queue) => {
      const { consumers, omitted, totals } = await api.consumers(queue);
      const all = withReading(readings.get(`queue ${queue}`) ?? [], totals);
      const items = consumers.map((each) => ({
        ...each,
        readings: withReading(readings.get(each.id) ?? [], each.totals),
      }));
      readings = new Map(items.map((each) => [each.id, each.readings]));
      readings.set(`queue ${queue}`, all);
      const caption = `Jobs a second, of all workers: ${perSecond(all, "acknowledged")} done, ${perSecond(all, "failed")} failed.`;
      return { items, omitted, caption };
    },
  );
}
