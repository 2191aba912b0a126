import { Failure, publish } from "./api.js";
import { element, form } from "./dom.js";
import { allowedTopic } from "./examples.js";
import { card, lacksRight, Outcome } from "./widgets.js";

/**
 * @param {string} text
 * @returns {[string, string][]}
 */
function parseHeaders(text) {
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  return lines.map((line) => {
    const parts = /^([^=:]+)[=:](.*)$/s.exec(line);
    if (!parts) throw new Failure(400, `Write the header "${line.trim()}" as name=value`);
    return [parts[1].trim(), parts[2].trim()];
  });
}

/** @param {Rights} rights */
export function publishBox(rights) {
  if (rights.publish.length === 0) {
    return card("Publish", [], lacksRight("publish", 'publish = ["orders.#"]'));
  }

  const plain = { class: "mono", autocapitalize: "none", spellcheck: "false" };
  const placeholder = allowedTopic(rights) ?? "";
  const topic = element("input", { ...plain, name: "topic", required: "", placeholder });
  const payload = element("textarea", { ...plain, name: "payload", rows: "1" });
  const headers = element("textarea", {
    ...plain,
    name: "headers",
    rows: "1",
    placeholder: "name=value",
  });
  const outcome = new Outcome();

  async function submit() {
    const name = topic.value.trim();
    await publish(name, payload.value, parseHeaders(headers.value));
    return `Published to ${name}`;
  }

  const fields = form(
    { class: "publish" },
    () => outcome.of(submit),
    element("label", {}, "Topic", topic),
    element("label", {}, "Payload", payload),
    element("label", {}, "Headers", headers),
    element("button", { class: "primary", title: "Ctrl+Enter" }, "Publish"),
  );
  fields.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    fields.requestSubmit();
  });
  return card("Publish", [outcome.element], fields);
}
