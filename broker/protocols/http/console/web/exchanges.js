import * as api from "./api.js";
import { detailsPanel } from "./details_panel.js";
import { button, setText } from "./dom.js";
import { counted } from "./format.js";
import { visible } from "./message.js";
import { liveTable, textColumn } from "./table.js";
import { emptyState, page } from "./widgets.js";

const SUMMARY =
  "Where AMQP's messages are routed. The patterns of queues are bindings of amq.topic.";
const BINARY = "(binary)";

/** @param {Exchange} exchange */
function traitsOf({ durable, auto_delete, internal, delays, alternate }) {
  const traits = [durable ? "durable" : "in memory"];
  if (auto_delete) traits.push("auto-delete");
  if (internal) traits.push("internal");
  if (delays) traits.push("delays messages");
  if (alternate !== undefined) traits.push(`otherwise to ${visible(alternate)}`);
  return traits.join(", ");
}

/** @param {Binding} binding */
function argumentsOf(binding) {
  const pairs = binding.arguments.map(({ name, value, value_base64 }) =>
    value === undefined && value_base64 === undefined ? name : `${name}=${value ?? BINARY}`,
  );
  return visible(pairs.join(", "));
}

function bindingsPanel() {
  /** @typedef {Binding & {place: number}} Row */
  /** @type {import("./table.js").Column<Row>[]} */
  const columns = [
    textColumn("Bound to it", (row) => visible(row.destination ?? BINARY), "lead"),
    textColumn("Kind", (row) => row.destination_type, ""),
    textColumn("Key", (row) => visible(row.key ?? BINARY) || "–", "mono"),
    textColumn("Arguments", (row) => argumentsOf(row) || "–", "mono"),
  ];
  return detailsPanel(
    {
      title: "Bindings of",
      columns,
      keyOf: ({ place }) => String(place),
      wordsOf: (row) => `${row.destination} ${row.key} ${argumentsOf(row)}`,
      whenEmpty: emptyState("Nothing is bound to it", "No queue gets what is published there."),
    },
    async (exchange) => {
      const { bindings, omitted } = await api.bindings(exchange);
      return { items: bindings.map((each, place) => ({ ...each, place })), omitted, caption: "" };
    },
  );
}

/**
 * @param {Rights} rights
 * @returns {View}
 */
export function exchangesView(rights) {
  const panel = bindingsPanel();
  /** @type {import("./table.js").Column<Exchange>[]} */
  const columns = [
    textColumn("Exchange", ({ name }) => visible(name ?? BINARY), "lead"),
    textColumn("Type", ({ type }) => type, ""),
    textColumn("Traits", traitsOf, ""),
    {
      title: "Look at",
      kind: "actions",
      fill(cell, { name }) {
        const open = button("", () => panel.open(name ?? "", open));
        open.disabled = name === undefined;
        cell.append(open);
        return ({ bindings }) => {
          setText(open, counted(bindings, "binding"));
          open.setAttribute("aria-label", `${counted(bindings, "binding")} of ${name}`);
        };
      },
    },
  ];
  const table = liveTable({
    title: rights.monitor ? "All exchanges" : "Exchanges that you may use",
    columns,
    keyOf: ({ name, name_base64 }) => JSON.stringify([name, name_base64]),
    wordsOf: ({ name, type }) => `${name} ${type}`,
    whenEmpty: emptyState("No exchanges", "AMQP clients declare them."),
    tools: [],
  });
  return {
    element: page("Exchanges", SUMMARY, table.element, panel.element),
    async refresh() {
      table.show((await api.exchanges()).exchanges);
      await panel.refresh();
    },
  };
}
