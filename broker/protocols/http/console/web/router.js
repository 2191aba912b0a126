// Shows the view that the address names.

export class Router {
  #stage;
  #links;
  /** @type {Map<string, View>} */
  #views = new Map();
  /** @type {View | undefined} */
  #shown;
  #hasShownAny = false;

  /**
   * @param {HTMLElement} stage
   * @param {HTMLElement} links
   */
  constructor(stage, links) {
    this.#stage = stage;
    this.#links = links;
  }

  /**
   * Closes the views that there were. The first of the new ones is the default.
   * @param {Record<string, View>} views
   */
  offer(views) {
    this.#shown?.hide?.();
    this.#shown = undefined;
    for (const view of this.#views.values()) view.close?.();
    this.#stage.replaceChildren();
    this.#views = new Map(Object.entries(views));
    this.#links.hidden = this.#views.size < 2;
    this.follow();
  }

  follow() {
    const wanted = location.hash.slice(1);
    const [name] = this.#views.has(wanted) ? [wanted] : this.#views.keys();
    const view = this.#views.get(name);
    if (!view || view === this.#shown) return;

    this.#shown?.hide?.();
    this.#shown = view;
    this.#stage.replaceChildren(view.element);
    for (const link of this.#links.querySelectorAll("a")) {
      if (link.hash === `#${name}`) link.setAttribute("aria-current", "page");
      else link.removeAttribute("aria-current");
    }
    const heading = view.element.querySelector("h1");
    document.title = `${heading?.textContent} · Holler`;
    // On a fresh page, Tab starts from the top as usual.
    if (this.#hasShownAny) heading?.focus();
    this.#hasShownAny = true;
    view.show?.();
  }

  /** One request at a time, so that they all share a connection. */
  async refresh() {
    for (const view of this.#views.values()) await view.sample?.();
    await this.#shown?.refresh?.();
  }
}
