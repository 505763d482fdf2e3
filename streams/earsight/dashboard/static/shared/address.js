// The address holds the page and its state, as in `#/music?search=ann`, so every view can be linked to.

const params = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

export const pageName = () => location.hash.replace(/^#\/?|\?.*/g, "");
export const param = (name) => params().get(name);

/** A query string of the entries that have a value. */
export function query(entries) {
  const text = new URLSearchParams(Object.entries(entries).filter(([, value]) => value != null && value !== ""));
  return text.size ? `?${text}` : "";
}

export const link = (page, entries = {}) => `#/${page}${query(entries)}`;

/** Change the state without leaving the page. Live views that use these names load again. */
export function setParams(changes) {
  history.replaceState(null, "", link(pageName(), { ...Object.fromEntries(params()), ...changes }));
  dispatchEvent(new CustomEvent("paramschange", { detail: Object.keys(changes) }));
}
