// All that the reader has chosen. It lives in the URL's fragment, so that a link shares it.

const STATE_KEYS = /** @type {const} */ ([
  "since", "until", "before_since", "before_until",
  "view", "measure", "host", "service", "container", "pod", "process", "thread", "from", "to",
  "span", "internals", "inverted", "zoom", "search", "language", "state", "sort", "function",
  "branch", "sample", "spans", "theme",
  "languages", "by", "compare",
  "outer_from", "outer_to", "uncompared", "thread_sort",
]);

/**
 * An empty value is the default.
 * @typedef {Record<typeof STATE_KEYS[number], string>} State
 */

/** What the reader has switched to, which Back does not undo. */
let chosenTheme = "";

export function readState() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const entries = STATE_KEYS.map((key) => [key, fragment.get(key) ?? ""]);
  const state = /** @type {State} */ (Object.fromEntries(entries));
  return { ...state, theme: chosenTheme || state.theme };
}

/** @param {State} state */
export const fragmentOf = (state) =>
  `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/**
 * @param {State} state
 * @param {boolean} replace Whether the browser's Back button should skip the state before.
 */
export function writeState(state, replace) {
  if (state.theme !== readState().theme) chosenTheme = state.theme;
  const fragment = fragmentOf(state);
  if (fragment === (location.hash || "#")) return;
  if (replace) history.replaceState(null, "", fragment);
  else history.pushState(null, "", fragment);
}
