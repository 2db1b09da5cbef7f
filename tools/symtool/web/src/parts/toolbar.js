// The views' tabs, the search and the switches.
/** @import { Part, Scene, Search, Update } from "../app.js" */
import { button, element, fill } from "../dom.js";
import { getOrAdd } from "../model/profile.js";
import { SampleSelection } from "../model/selection.js";
import { describeShare, withShortcut } from "./widgets.js";

/** @type {WeakMap<SampleSelection, SampleSelection>} */
const selectionsOfAllStates = new WeakMap();

/**
 * The samples that the view shows: in a view of all states, the waits too.
 * @param {Scene} scene
 */
function searchedSelection({ profile, selection, state, view }) {
  const mixed = view.showsAllStates && selection.measures.find(({ isMixed }) => isMixed);
  if (!mixed || mixed === selection.measure) return selection;
  return getOrAdd(selectionsOfAllStates, selection,
    () => new SampleSelection(profile, { ...state, measure: mixed.name }));
}

/** @param {Scene} scene */
export function describeMatches(scene) {
  const { state, highlight } = scene;
  if (!highlight) return "";
  const selection = searchedSelection(scene);
  const { total } = selection.tree(state.inverted !== "").matches(highlight.test);
  const share = describeShare({ selection }, total);
  return `${share} matched${highlight.isLiteral ? " as text" : ""}`;
}

/** @type {Search} */
const FUNCTION_SEARCH =
  { key: "search", placeholder: "Search names, packages and files", describe: describeMatches };

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createToolbar(update) {
  /** @type {Scene} */
  let scene;
  const tabs = element("div", { role: "tablist" });
  const search = element("input", {
    "id": "search", "type": "search", "aria-label": "Search", "spellcheck": "false",
    "autocomplete": "off",
  });
  let purpose = FUNCTION_SEARCH;
  search.addEventListener("input", () => update({ [purpose.key]: search.value },
    { replace: scene.state[purpose.key] !== "" }));
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") update({ [purpose.key]: "" });
    if (key === "Escape" || key === "Enter") search.blur();
  });
  const matches = element("output", { id: "matches" });
  const reset = button({ id: "reset-zoom", class: "primary" }, () => update({ zoom: "" }),
    "Reset zoom");
  const inverted = button(
    { id: "inverted", role: "switch", title: "Start from the innermost frames" },
    () => update({ inverted: scene.state.inverted ? "" : "1", zoom: "", branch: "" }), "Inverted");
  const internals = button(
    { id: "internals", role: "switch", title: "Show frames such as an interpreter's loop" },
    () => update({ internals: scene.selection.showInternal ? "0" : "1", zoom: "", branch: "" }),
    "Runtime internals");

  /** @param {Scene} next */
  function render(next) {
    scene = next;
    const { state, view, views, selection } = scene;
    fill(tabs, ...views.map(({ id, title }, i) => withShortcut(String(i + 1), button(
      { "role": "tab", "id": `tab-${id}`, "data-key": id, "aria-selected": `${id === view.id}` },
      () => update({ view: i ? id : "" }), title))));
    purpose = view.search ?? FUNCTION_SEARCH;
    search.placeholder = purpose.placeholder;
    if (search.value !== state[purpose.key]) search.value = state[purpose.key];
    matches.textContent = purpose.describe(scene);
    const zoomed = state.zoom && view.showsTree &&
      selection.tree(state.inverted !== "").find(state.zoom);
    if (zoomed && !zoomed.depth) update({ zoom: "" }, { replace: true }); // its box has gone
    reset.hidden = !state.zoom || !view.showsTree;
    inverted.disabled = !view.showsTree;
    inverted.ariaChecked = String(state.inverted !== "");
    internals.ariaChecked = String(selection.showInternal);
  }

  return {
    element: element("nav", { id: "toolbar" }, tabs,
      element("div", { class: "tools" }, withShortcut("Escape", reset),
        withShortcut("i", inverted), withShortcut("r", internals),
        element("div", { class: "search" }, withShortcut("/", search), matches))),
    render,
  };
}
