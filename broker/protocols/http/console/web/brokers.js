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

export function brokersTable() {
  /** @type {import("./table.js").Column<Broker>[]} */
  const columns = [
    textColumn("Broker", ({ name }) => name, "lead"),
    stateColumn(healthOf),
    textColumn("Release", ({ release }) => release, ""),
    textColumn("Up for", ({ stats }) => duration(stats.uptime_seconds)),
    textColumn("Connections", ({ stats }) => count(stats.connections)),
    textColumn("Gaps", ({ stats }) => count(stats.cluster_gaps ?? 0)),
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
