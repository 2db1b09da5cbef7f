// Holds the state, and has each part of the page show it.
/** @import { Highlight } from "./model/highlight.js" */
/** @import { Profile } from "./model/profile.js" */
/** @import { Source } from "./model/source.js" */
/** @import { State } from "./model/state.js" */
import { button, element, fill, keepingFocus } from "./dom.js";
import { highlightOf } from "./model/highlight.js";
import { SampleSelection } from "./model/selection.js";
import { Absence } from "./model/source.js";
import { readState, writeState } from "./model/state.js";
import { hideTooltip } from "./parts/tooltip.js";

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
 * @typedef {object} Banner The top of the page, which is there even while no profile is.
 * @property {HTMLElement} element
 * @property {(state: State, theme: Scene["theme"], scene: Scene | undefined) => void} render
 *
 * @typedef {object} Search What the search box is for.
 * @property {"search" | "spans"} key Where the state holds its text.
 * @property {string} placeholder
 * @property {(scene: Scene) => string} describe What it found.
 *
 * @typedef {object} ViewTraits
 * @property {string} id
 * @property {string} title
 * @property {boolean} [showsTree] Whether zooming and inverting apply.
 * @property {boolean} [showsAllStates] Whether it ignores the measure, and has its own legend.
 * @property {Search} [search] By default, the search box picks out functions.
 * @property {(profile: Profile) => boolean} [suits] By default it suits every profile.
 *
 * @typedef {Part & ViewTraits} View A part with a tab. One shows at a time.
 *
 * @typedef {(changes: Partial<State>, options?: {replace: boolean}) => void} Update
 */

/**
 * @param {HTMLElement} root
 * @param {Source} source
 * @param {(update: Update) => Banner} makeBanner
 * @param {((update: Update) => Part)[]} partMakers From the top of the page down.
 * @param {((update: Update) => View)[]} viewMakers
 */
export function startApp(root, source, makeBanner, partMakers, viewMakers) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const report = element("div", { id: "report" }, ...root.children);
  const stage = element("main", { role: "tabpanel" });
  let state = readState();
  /** @type {Scene | undefined} */
  let scene;

  const theme = () =>
    ((state.theme ? state.theme === "dark" : prefersDark.matches) ? "dark" : "light");

  /** @param {SampleSelection} selection */
  function nothingPasses({ measure, measures }) {
    const other = measures.find(({ waits }) => waits !== measure.waits);
    return element("p", { class: "empty" },
      `No ${measures.length > 1 ? `“${measure.name}” ` : ""}samples pass these filters. `,
      other && button({ class: "link" }, () => update({ measure: other.name }),
        `Show “${other.name}”`));
  }

  /** @param {Profile} profile */
  function show(profile) {
    const selection = scene?.selection.serves(profile, state)
      ? scene.selection : new SampleSelection(profile, state);
    const views = allViews.filter((view) => view.suits?.(profile) ?? true);
    const view = views.find(({ id }) => id === state.view) ?? views[0];
    const highlight = highlightOf(profile, state);
    const next = (scene = { profile, state, selection, views, view, highlight, theme: theme() });
    if (!stage.isConnected) fill(report, ...parts.map((part) => part.element), stage);
    const shown = selection.whole.count || view.showsAllStates
      ? view.element : nothingPasses(selection);
    if (!shown.isConnected) {
      hideTooltip();
      fill(stage, shown);
    }
    keepingFocus(root, () => {
      for (const part of parts) part.render(next);
      if (shown === view.element) view.render(next);
    });
  }

  /** @param {unknown} error */
  function explain(error) {
    scene = undefined;
    const { message, remedy, isFault } = error instanceof Absence ? error : new Absence(
      `The profile can't be shown (${error}). If this file was cut short, make it again.`, true);
    const notice = element("p", { class: "empty", role: isFault ? "alert" : "status" }, message,
      " ", remedy && button({ class: "link" }, () => update(remedy.act()), remedy.title));
    hideTooltip();
    if (!notice.isEqualNode(report.firstChild)) fill(report, notice); // else it keeps the focus
    if (!(error instanceof Absence)) reportError(error);
  }

  async function refresh() {
    const asked = state;
    document.documentElement.dataset.theme = theme();
    report.ariaBusy = "true";
    const answer = source(asked);
    banner.render(state, theme(), scene);
    try {
      const profile = await answer;
      if (asked === state) show(profile);
    } catch (error) {
      if (asked === state) explain(error);
    }
    if (asked !== state) return;
    report.ariaBusy = "false";
    banner.render(state, theme(), scene);
  }

  /** @type {Update} */
  function update(changes, options) {
    state = { ...state, ...changes };
    refresh();
    writeState(state, options?.replace ?? false);
  }

  const banner = makeBanner(update);
  const parts = partMakers.map((make) => make(update));
  const allViews = viewMakers.map((make) => make(update));
  fill(root, banner.element, report);
  addEventListener("popstate", () => {
    state = readState();
    refresh();
  });
  addEventListener("resize", refresh);
  prefersDark.addEventListener("change", refresh);
  refresh();
}
