// The chosen namespace. It is kept in the page's address, which a reload and a link keep too.

const PARAMETER = "namespace";

/** Null stands for the user's first. */
export function chosenNamespace() {
  return new URLSearchParams(location.search).get(PARAMETER);
}

/** @param {string} name */
export function chooseNamespace(name) {
  const url = new URL(location.href);
  url.search = `${PARAMETER}=${encodeURIComponent(name)}`;
  history.replaceState(null, "", url);
}

/**
 * @param {string} path
 * @param {string | null} name
 */
export function inNamespace(path, name = chosenNamespace()) {
  if (name === null) return path;
  const separator = path.includes("?") ? "&" : "?";
  return `${path}${path.endsWith("?") ? "" : separator}${PARAMETER}=${encodeURIComponent(name)}`;
}
