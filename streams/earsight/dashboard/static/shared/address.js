// The address holds the page and its state, as in `#/music?search=ann`, so every view can be linked to.

const here = () => new URL(location.hash.slice(1), "earsight:/");

export const pageName = () => here().pathname.slice(1);
export const param = (name) => here().searchParams.get(name);

/** A query string of the entries that have a value. */
export function query(params) {
  const text = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  return text.size ? `?${text}` : "";
}

export const link = (page, params = {}) => `#/${page}${query(params)}`;

/** Change the state without leaving the page. Live views that use these names load again. */
export function setParams(changes) {
  history.replaceState(null, "", link(pageName(), { ...Object.fromEntries(here().searchParams), ...changes }));
  dispatchEvent(new CustomEvent("paramschange", { detail: Object.keys(changes) }));
}
