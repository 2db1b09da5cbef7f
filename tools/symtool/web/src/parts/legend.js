// Each language's share. Pressing one picks out its functions.
/** @import { Part, Scene, Update } from "../app.js" */
/** @import { Comparison } from "../model/comparison.js" */
import { button, element, fill } from "../dom.js";
import { comparisonUnit, isInPercent, languageTitle } from "../format.js";
import { CHANGE_KEY, doubtKey } from "../views/flame-layout.js";
import { describeShare, languageBadge, swatch } from "./widgets.js";

/** @param {Comparison} comparison */
function changeKey(comparison) {
  return element("span", { class: "change-key" }, ...CHANGE_KEY.map(
    ({ color, text }) => element("span", {}, swatch(color), text)),
  isInPercent(comparison) && element("span", {}, `in % ${comparisonUnit(comparison)}`));
}

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createLegend(update) {
  const row = element("section", { "id": "legend", "class": "legend", "aria-label": "Languages" });
  /** @param {Scene} scene */
  function render(scene) {
    const { selection, state, view } = scene;
    row.hidden = view.showsAllStates ?? false;
    if (row.hidden) return;
    const { measure, measures } = selection;
    const doubts = view.id === "flame" && doubtKey(scene);
    const heading = measures.length > 1 && element("strong", {}, measure.name);
    fill(row, heading, ...selection.languages.map(([language, own]) => button(
      {
        "data-key": `language ${language.name}`,
        "aria-pressed": String(state.language === language.name),
        "title": `The share of “${measure.name}” whose innermost frame is in this language`,
      },
      () => update({ language: state.language === language.name ? "" : language.name }),
      languageBadge(language), `${languageTitle(language)} `,
      element("strong", {}, describeShare(scene, own)))),
    state.language && !selection.languages.some(([{ name }]) => name === state.language) &&
      button({ "aria-pressed": "true" }, () => update({ language: "" }), state.language),
    doubts && element("span", { class: "doubt-key" }, swatch(doubts.color), doubts.text),
    selection.comparison && view.id === "flame" && changeKey(selection.comparison));
  }
  return { element: row, render };
}
