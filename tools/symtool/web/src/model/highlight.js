// The functions that the search and the legend pick out.
/** @import { Func } from "./profile.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Highlight
 * @property {(func: Func) => boolean} test
 * @property {RegExp | undefined} pattern Of the search, if there is one.
 * @property {boolean} isLiteral Whether the search is no regular expression, and is taken as text.
 */

/**
 * A search ignores case unless it holds a capital letter.
 * @param {State} state
 * @returns {Highlight | undefined}
 */
export function highlightOf({ search, language }) {
  if (!search && !language) return undefined;
  const flags = /\p{Lu}/u.test(search.replace(/\\./g, "")) ? "" : "i";
  let pattern = new RegExp(search.replace(/\W/g, "\\$&"), flags);
  let isLiteral = false;
  try {
    pattern = new RegExp(search, flags);
  } catch {
    isLiteral = true;
  }
  return {
    test: (func) => func.kind !== "group" && (!language || func.language.name === language) &&
      pattern.test(func.name),
    pattern: search ? pattern : undefined,
    isLiteral,
  };
}
