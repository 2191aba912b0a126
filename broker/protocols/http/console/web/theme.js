// Light or dark: the system's choice, until the user makes another.

const STORAGE_KEY = "holler.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** @param {HTMLElement} toggle */
export function startTheme(toggle) {
  root.dataset.theme = stored() ?? "system";
  toggle.addEventListener("click", () => {
    const system = systemIsDark.matches ? "dark" : "light";
    const current = root.dataset.theme === "system" ? system : root.dataset.theme;
    const wanted = current === "dark" ? "light" : "dark";
    root.dataset.theme = wanted === system ? "system" : wanted;
    stored(root.dataset.theme);
  });
}

/** @param {string} [replacement] */
function stored(replacement) {
  try {
    if (replacement) localStorage.setItem(STORAGE_KEY, replacement);
    return localStorage.getItem(STORAGE_KEY);
  } catch {
    return null; // The browser blocks site data.
  }
}
