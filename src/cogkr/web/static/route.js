// A view and its state live in the address: #view?key=value.

export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function current() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { view, state: Object.fromEntries(new URLSearchParams(query)) };
}

export const address = (view, state = {}) => withQuery(`#${view}`, state);

/** Going to the same address shows it afresh, so that a failed question can be asked again. */
export function go(view, state) {
  if (location.hash === address(view, state)) dispatchEvent(new Event("hashchange"));
  else location.hash = address(view, state);
}

/** Changes part of the current view's state. */
export const change = (part) => go(current().view || "ask", { ...current().state, ...part });

/** A list that is kept in the address as JSON. A damaged one counts as empty. */
export function listFrom(text) {
  try {
    return JSON.parse(text).filter(Array.isArray);
  } catch {
    return [];
  }
}

export const listTo = (list) => (list.length ? JSON.stringify(list) : null);
