// Small things that several parts show.
/** @import { Scene } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Func, Language, Profile } from "../model/profile.js" */
/** @import { Tally } from "../model/tally.js" */
import { element } from "../dom.js";
import { baseName, formatShare, languageTag, languageTitle } from "../format.js";
import { sourceLine } from "../model/profile.js";
import { shareAfter, shareBefore, shareOf } from "../model/tally.js";

/**
 * "12.0%", or in a comparison "12.0% → 9.5%".
 * @param {Scene} scene
 * @param {Tally} tally
 */
export const describeShare = ({ profile, selection }, tally) =>
  (profile.isComparison ? [shareBefore, shareAfter] : [shareOf])
    .map((share) => formatShare(share(tally, selection.whole))).join(" → ");

/** @param {string} color */
export function swatch(color) {
  const square = element("i", { class: "swatch" });
  square.style.background = color;
  return square;
}

/**
 * A stack as a list.
 * @param {Profile} profile
 * @param {number[]} frames
 */
export const frameList = (profile, frames) => element("ol", { class: "stack" },
  ...frames.map((frame) => element("li", {},
    ...functionLabel(profile.functions[profile.functionOf[frame]]),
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
  func && func.kind !== "group" && languageBadge(func.language),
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
