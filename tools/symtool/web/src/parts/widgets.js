// Small things that several parts show.
/** @import { Scene } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Doubts } from "../model/doubts.js" */
/** @import { Func, Language, Profile } from "../model/profile.js" */
/** @import { Tally } from "../model/tally.js" */
import { element } from "../dom.js";
import {
  baseName, formatFigure, formatShare, languageTag, languageTitle, qualify,
} from "../format.js";
import { DOUBT_KINDS } from "../model/doubts.js";
import { sourceLine } from "../model/profile.js";
import { shareOf } from "../model/tally.js";

/**
 * "12.0%", or in a comparison "12.0% → 9.5%".
 * @param {Pick<Scene, "selection">} scene
 * @param {Tally} tally
 */
export function describeShare({ selection: { comparison, whole } }, tally) {
  if (!comparison) return qualify(tally, formatShare(shareOf(tally, whole)));
  const { before, after } = comparison.change(tally);
  return [before, after].map((side) => qualify(tally, formatFigure(comparison, side))).join(" → ");
}

/**
 * For each doubt that there is about a total: its name, its share of the total, and a sentence.
 * @param {Doubts} doubts
 * @param {number} amount The total's.
 */
export const describeDoubts = (doubts, amount) => DOUBT_KINDS.filter(({ name }) => doubts[name])
  .map(({ name, meaning }) => {
    const share = formatShare(doubts[name] / amount);
    return { name, share, sentence: `${share} ${name}: ${meaning}` };
  });

/**
 * What follows a function's name: "late", or for a part of its total "25.0% late".
 * @param {Doubts} doubts
 * @param {number} amount
 */
export const doubtTags = (doubts, amount) => describeDoubts(doubts, amount).map(
  ({ name, share, sentence }) => element("span", { class: "doubt", title: sentence },
    share === formatShare(1) ? name : `${share} ${name}`));

/** @param {string} color */
export function swatch(color) {
  const square = element("i", { class: "swatch" });
  square.style.background = color;
  return square;
}

/**
 * A stack as a list.
 * @param {Profile} profile
 * @param {{frames: number[], doubts: Doubts[]}} stack
 * @param {number} amount Of the total that the doubts are about.
 */
export const frameList = (profile, { frames, doubts }, amount) => element("ol", { class: "stack" },
  ...frames.map((frame, i) => element("li", {},
    ...functionLabel(profile.functions[profile.functionOf[frame]]), ...doubtTags(doubts[i], amount),
    element("span", { class: "place", title: sourceLine(profile, frame) },
      baseName(sourceLine(profile, frame))))));

/** @param {Language} language */
export function languageBadge(language) {
  const badge = element("span", {
    "class": language.name === "gap" ? "badge gap" : "badge",
    "title": languageTitle(language),
    "data-tag": languageTag(language),
  });
  if (language.name !== "gap") badge.style.background = language.color;
  return badge;
}

/**
 * @param {Func | undefined} func Nothing for the root of a tree.
 * @returns {Content[]}
 */
export const functionLabel = (func) => [
  func?.language.name && languageBadge(func.language),
  element("span", { class: `name ${func?.kind ?? "group"}`, title: func?.name },
    func?.name ?? "all"),
];

/**
 * A number, and a bar as long as its size.
 * @param {number} share
 * @param {string} [text]
 * @param {string} [tone] A class for the bar.
 */
export function meter(share, text = formatShare(share), tone = "") {
  const bar = element("i", { class: tone });
  bar.style.width = `${Math.min(100, 100 * Math.abs(share))}%`;
  return element("span", { class: "meter" }, element("span", {}, text), element("b", {}, bar));
}

/**
 * A meter of a share that is worked out from `sum`.
 * @param {{estimated: number}} sum
 * @param {number} share
 */
export const shareMeter = (sum, share) => meter(share, qualify(sum, formatShare(share)));

/** @type {Map<string, HTMLElement>} */
const shortcuts = new Map();

/**
 * Has a key press a button, or move to a field.
 * @template {HTMLElement} T
 * @param {string} key
 * @param {T} control
 */
export function withShortcut(key, control) {
  shortcuts.set(key, control);
  control.setAttribute("aria-keyshortcuts", key);
  return control;
}

addEventListener("keydown", (event) => {
  const control = shortcuts.get(event.key);
  const isTaken = event.target instanceof Element && event.target.matches("input, select");
  if (!control?.offsetParent || isTaken || document.querySelector("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (control instanceof HTMLInputElement) control.select();
  else control.click();
});
