// Showing only some languages' frames, as formats/write/languages.c does.
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { FRAME } from "./profile.js";

export const ALL_LANGUAGES = "all";

const FAMILIES = new Map([
  ...["c", "cpp", "rust", "go"].map((name) => /** @type {const} */ ([name, "native"])),
  ...["java", "scala", "kotlin", "groovy", "clojure"]
    .map((name) => /** @type {const} */ ([name, "jvm"])),
]);

/**
 * @param {string} choice A language, a family or "managed".
 * @param {string} language
 */
export function isLanguage(choice, language) {
  const family = FAMILIES.get(language) ?? language;
  if (choice === "managed") return !["native", "kernel", "gap", ""].includes(family);
  return choice === language.toLowerCase() || choice === family;
}

/**
 * With commas between them.
 * @param {Profile} profile
 * @param {State} state
 */
export const chosenLanguages = (profile, state) =>
  (state.languages || profile.languages.join() || ALL_LANGUAGES).toLowerCase();

/**
 * The flags of each frame, with FRAME.excluded on those of other languages. A gap always shows.
 * @param {Profile} profile
 * @param {string} chosen
 */
export function flagsWithin({ frames, functions, functionOf }, chosen) {
  if (chosen === ALL_LANGUAGES) return frames.flags;
  const choices = chosen.split(",");
  const isShown = functions.map(({ kind, language }) =>
    kind === "gap" || choices.some((choice) => isLanguage(choice, language.name)));
  return frames.flags.map((flags, frame) =>
    (isShown[functionOf[frame]] ? flags : flags | FRAME.excluded));
}
