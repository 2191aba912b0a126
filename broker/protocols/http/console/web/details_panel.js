// A live table about one row of another, which opens below that.

import { asFailure } from "./api.js";
import { button, element, setText } from "./dom.js";
import { visible } from "./message.js";
import { liveTable } from "./table.js";

/**
 * @template Item
 * @param {Omit<Parameters<typeof liveTable<Item>>[0], "tools">} layout
 * @param {(name: string) => Promise<{items: Item[], omitted: number, caption: string}>} load
 */
export function detailsPanel(layout, load) {
  /** @type {string | null} */
  let subject = null;
  /** @type {HTMLElement | undefined} */
  let opener;
  const caption = element("p", { class: "faint caption" });
  const table = liveTable({ ...layout, tools: [] });
  const panel = table.element;
  const heading = /** @type {HTMLElement} */ (panel.querySelector("h2"));
  heading.tabIndex = -1;
  panel.classList.add("details");
  panel.hidden = true;

  function close() {
    subject = null;
    panel.hidden = true;
  }
  const closeButton = button("Close", () => {
    close();
    opener?.focus();
  });
  heading.parentElement?.append(closeButton);
  heading.parentElement?.after(caption);

  async function refresh() {
    const name = subject;
    if (name === null) return;
    try {
      const loaded = await load(name);
      if (name !== subject) return;
      setText(caption, loaded.caption);
      table.show(loaded.items, loaded.omitted);
    } catch (error) {
      const failure = asFailure(error);
      if (name !== subject) return;
      setText(caption, `${failure.message}.`);
      table.clear();
    }
  }

  return {
    element: panel,
    refresh,
    close,
    /**
     * @param {string} name
     * @param {HTMLElement} from Gets the focus back.
     */
    async open(name, from) {
      subject = name;
      opener = from;
      setText(heading, `${layout.title} ${visible(name)}`);
      setText(caption, "");
      table.clear();
      panel.hidden = false;
      heading.focus();
      await refresh();
      panel.scrollIntoView({ block: "nearest" });
    },
  };
}
