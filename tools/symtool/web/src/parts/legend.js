// Each language's share. Pressing one picks out its functions.
/** @import { Part, Scene, Update } from "../app.js" */
import { button, element, fill } from "../dom.js";
import { languageTitle } from "../format.js";
import { CHANGE_KEY } from "../views/flame-layout.js";
import { describeShare, languageBadge } from "./widgets.js";

function changeKey() {
  return element("span", { class: "change-key" }, ...CHANGE_KEY.map(({ color, text }) => {
    const swatch = element("span", { class: "badge" });
    swatch.style.background = color;
    return element("span", {}, swatch, text);
  }));
}

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createLegend(update) {
  const row = element("section", { "id": "legend", "aria-label": "Languages" });
  /** @param {Scene} scene */
  function render(scene) {
    const { profile, selection, state, view } = scene;
    fill(row, ...selection.languages.map(([language, own]) => button(
      {
        "data-key": `language ${language.name}`,
        "aria-pressed": String(state.language === language.name),
        "title": "The share of samples whose innermost frame is in this language",
      },
      () => update({ language: state.language === language.name ? "" : language.name }),
      languageBadge(language), `${languageTitle(language)} `,
      element("strong", {}, describeShare(scene, own)))),
    state.language && !selection.languages.some(([{ name }]) => name === state.language) &&
      button({ "aria-pressed": "true" }, () => update({ language: "" }), state.language),
    profile.isComparison && view.id === "flame" && changeKey());
  }
  return { element: row, render };
}
