import * as api from "./api.js";
import { brokersTable } from "./brokers.js";
import { button, element, setText } from "./dom.js";
import { telnet } from "./examples.js";
import { count, counted, size } from "./format.js";
import { visible } from "./message.js";
import { liveTable, stateColumn, textColumn } from "./table.js";
import { card, confirmThen, emptyState, lacksRight, Outcome, page } from "./widgets.js";

/** @typedef {import("./table.js").Column<Connection>} Column */

const SUMMARY = "Whoever holds others up comes first, and then the largest backlogs.";

/** @param {Connection} connection */
function nameOf(connection) {
  return visible(connection.name) || connection.peer;
}

/**
 * Any client may take that name, so one that holds others up does not count.
 * @param {Connection} connection
 */
function isConsole({ name, protocol, holding_up }) {
  return name === "console" && ["http", "websocket"].includes(protocol) && holding_up === 0;
}

/** @type {Column} */
const clientColumn = {
  title: "Client",
  kind: "lead",
  fill(cell) {
    const name = element("strong");
    const peer = element("code", { class: "faint" });
    cell.append(name, peer);
    return (connection) => {
      setText(name, visible(connection.name) || "unnamed");
      name.classList.toggle("faint", connection.name === "");
      setText(peer, connection.peer);
    };
  },
};

/**
 * @param {Connection} connection
 * @returns {[text: string, tone: string]}
 */
function stateOf({ holding_up, paused }) {
  if (holding_up > 0) return [`holds up ${counted(holding_up, "publisher")}`, "bad"];
  return paused ? ["held back", "warn"] : ["flowing", "good"];
}

/**
 * @param {Rights} rights
 * @returns {View}
 */
export function connectionsView(rights) {
  if (!rights.monitor) {
    const denied = card("Open now", [], lacksRight("see who is connected", "monitor = true"));
    return { element: page("Connections", SUMMARY, denied) };
  }

  const outcome = new Outcome();
  const missing = element("p", { class: "faint" });
  let showsConsoles = false;
  const consolesButton = button("", () => {
    showsConsoles = !showsConsoles;
  });
  consolesButton.hidden = true;
  const brokerTable = brokersTable();
  /**
   * By id. It is empty unless this broker is part of a cluster.
   * @type {Map<string, string>}
   */
  let brokerNames = new Map();
  /** @param {Connection} connection */
  const brokerOf = (connection) => brokerNames.get(connection.broker) ?? "";

  /** @param {Connection} connection */
  function kick(connection) {
    const words = {
      question: `Kick ${nameOf(connection)}?`,
      consequence:
        "It loses what it has not read, and its jobs go to others. It may connect again.",
      verb: "Kick",
    };
    confirmThen(view, words, () =>
      outcome.of(async () => {
        await api.kick(connection);
        return `Kicked ${nameOf(connection)}`;
      }),
    );
  }

  /** @type {Column[]} */
  const columns = [
    clientColumn,
    stateColumn(stateOf),
    textColumn("Protocol", (c) => [c.protocol, brokerOf(c)].filter(Boolean).join(" on "), ""),
    textColumn("User", (connection) => connection.user || "–", ""),
    textColumn("Subscriptions", (connection) => count(connection.subscriptions)),
    textColumn("Backlog", (connection) => size(connection.backlog)),
  ];
  if (rights.admin) {
    columns.push({
      title: "Action",
      kind: "actions",
      fill(cell, first) {
        let latest = first;
        const action = cell.appendChild(button("Kick", () => kick(latest)));
        return (connection) => {
          latest = connection;
          action.setAttribute("aria-label", `Kick ${nameOf(connection)}`);
        };
      },
    });
  }
  const table = liveTable({
    title: "Open now",
    columns,
    // Ids start over when the broker does.
    keyOf: ({ broker, id, peer }) => `${broker} ${id} ${peer}`,
    wordsOf: (c) => `${c.name} ${c.peer} ${c.user} ${c.protocol} ${brokerOf(c)}`,
    whenEmpty: emptyState("Nobody is connected", "Be the first:", telnet()),
    tools: [outcome.element],
  });
  table.element.append(missing, consolesButton);
  const view = page("Connections", SUMMARY, table.element);
  return {
    element: view,
    async refresh() {
      const { brokers } = await api.brokers();
      if ("cluster_connected" in brokers[0].stats) {
        if (!brokerTable.element.isConnected) table.element.before(brokerTable.element);
        brokerTable.show(brokers);
        brokerNames = new Map(brokers.map(({ id, name }) => [id, name]));
      }
      const { connections, omitted, unanswered } = await api.connections();
      const names = unanswered.map((id) => brokerNames.get(id) ?? id).join(", ");
      setText(missing, names && `No answer from ${names}.`);
      const ofUsers = connections.filter((connection) => !isConsole(connection));
      const ofConsoles = counted(connections.length - ofUsers.length, "connection");
      setText(consolesButton, `${showsConsoles ? "Hide" : "Show"} ${ofConsoles} of consoles`);
      consolesButton.hidden = false;
      table.show(showsConsoles ? connections : ofUsers, omitted);
    },
  };
}
