// Holds the state, and has each part of the page show it.
/** @import { Highlight } from "./model/highlight.js" */
/** @import { Profile } from "./model/profile.js" */
/** @import { Source } from "./model/source.js" */
/** @import { State } from "./model/state.js" */
import { element, fill, keepingFocus } from "./dom.js";
import { highlightOf } from "./model/highlight.js";
import { SampleSelection } from "./model/selection.js";
import { readState, writeState } from "./model/state.js";

/**
 * @typedef {object} Scene All that a part shows.
 * @property {Profile} profile
 * @property {State} state
 * @property {SampleSelection} selection The same object for as long as it holds the same samples.
 * @property {Highlight | undefined} highlight
 * @property {View[]} views Those that suit the profile.
 * @property {View} view
 * @property {"light" | "dark"} theme
 *
 * @typedef {object} Part
 * @property {HTMLElement} element
 * @property {(scene: Scene) => void} render
 *
 * @typedef {object} ViewTraits
 * @property {string} id
 * @property {string} title
 * @property {boolean} [showsTree] Whether zooming and inverting apply.
 * @property {(profile: Profile) => boolean} [suits] By default it suits every profile.
 *
 * @typedef {Part & ViewTraits} View A part with a tab. One shows at a time.
 *
 * @typedef {(changes: Partial<State>, options?: {replace: boolean}) => void} Update
 */

/**
 * @param {HTMLElement} root
 * @param {Source} source
 * @param {((update: Update) => Part)[]} partMakers From the top of the page down.
 * @param {((update: Update) => View)[]} viewMakers
 */
export function startApp(root, source, partMakers, viewMakers) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const stage = element("main", { role: "tabpanel" });
  const nothing = element("p", { class: "empty" }, "No samples pass these filters.");
  let state = readState();
  /** @type {SampleSelection | undefined} */
  let selection;

  /** @param {Profile} profile */
  function show(profile) {
    if (!selection?.serves(profile, state)) selection = new SampleSelection(profile, state);
    const views = allViews.filter((view) => view.suits?.(profile) ?? true);
    const view = views.find(({ id }) => id === state.view) ?? views[0];
    const dark = state.theme ? state.theme === "dark" : prefersDark.matches;
    /** @type {Scene} */
    const scene = {
      profile, state, selection, views, view,
      highlight: highlightOf(state),
      theme: dark ? "dark" : "light",
    };
    document.documentElement.dataset.theme = scene.theme;
    if (!stage.isConnected) fill(root, ...parts.map((part) => part.element), stage);
    const shown = selection.whole.count ? view.element : nothing;
    if (!shown.isConnected) fill(stage, shown);
    keepingFocus(root, () => {
      for (const part of parts) part.render(scene);
      if (shown !== nothing) view.render(scene);
    });
  }

  async function refresh() {
    const asked = state;
    try {
      const profile = await source(asked);
      if (asked === state) show(profile);
    } catch (error) {
      fill(root, element("p", { class: "empty", role: "alert" },
        `The profile can't be shown (${error}). If this file was cut short, make it again.`));
      throw error;
    }
  }

  /** @type {Update} */
  function update(changes, options) {
    state = { ...state, ...changes };
    refresh();
    writeState(state, options?.replace ?? false);
  }

  const parts = partMakers.map((make) => make(update));
  const allViews = viewMakers.map((make) => make(update));
  addEventListener("popstate", () => {
    state = readState();
    refresh();
  });
  addEventListener("resize", refresh);
  prefersDark.addEventListener("change", refresh);
  refresh();
}
