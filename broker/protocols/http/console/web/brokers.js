// The table of a cluster's brokers, and their health.

import { element } from "./dom.js";
import { count, duration } from "./format.js";
import { liveTable, stateColumn, textColumn } from "./table.js";

/**
 * @param {Broker} broker
 * @returns {[text: string, tone: string]}
 */
function healthOf({ state, stats }) {
  if (state === "silent") return ["silent", "bad"];
  if (state === "draining") return ["draining", "warn"];
  if (stats.cluster_connected === 0) return ["cut off from Valkey", "bad"];
  if (stats.storage_healthy === 0) return ["storage fails", "bad"];
  return stats.storage_slow === 1 ? ["storage is slow", "warn"] : ["serving", "good"];
}

/**
 * A user of one namespace gets no figures of other brokers.
 * @param {string} title
 * @param {string} figure
 * @param {(value: number) => string} format
 * @returns {import("./table.js").Column<Broker>}
 */
function figureColumn(title, figure, format) {
  return textColumn(title, ({ stats }) => (figure in stats ? format(stats[figure]) : "–"));
}

export function brokersTable() {
  /** @type {import("./table.js").Column<Broker>[]} */
  const columns = [
    textColumn("Broker", ({ name }) => name, "lead"),
    stateColumn(healthOf),
    textColumn("Release", ({ release }) => release, ""),
    figureColumn("Up for", "uptime_seconds", duration),
    figureColumn("Connections", "connections", count),
    figureColumn("Gaps", "cluster_gaps", count),
  ];
  return liveTable({
    title: "Brokers",
    columns,
    keyOf: ({ id }) => id,
    wordsOf: ({ name, state }) => `${name} ${state}`,
    whenEmpty: element("div"),
    tools: [],
  });
}
