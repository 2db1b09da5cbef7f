// The functions that the search and the legend pick out.
/** @import { Func, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { baseName } from "../format.js";
import { compilePattern } from "./pattern.js";
import { getOrAdd } from "./profile.js";

/**
 * @typedef {object} Highlight
 * @property {(func: Func) => boolean} test
 * @property {{test: (text: string) => boolean} | undefined} pattern Of the search, if there is one.
 * @property {boolean} isLiteral Whether a search that looks like an expression is taken as text.
 */

/**
 * A function that has no name also goes by its module's, as "[libz.so.1]".
 * @param {Func} func
 */
const namesOf = ({ name, kind }) =>
  (kind === "unnamed" ? [name, name.replace(/\+0x[\da-f]+\]$/, "]")] : [name]);

/**
 * A search ignores case unless it holds a capital letter.
 * @param {Profile} profile
 * @param {string} search
 */
function readSearch({ functions }, search) {
  const flags = /\p{Lu}/u.test(search.replace(/\\./g, "")) ? "" : "i";
  const names = functions.filter(({ kind }) => kind !== "group").flatMap(namesOf);
  const isName = names.includes(search);
  const hasOperators = /[$()*+?[\\^{|]/.test(search);
  // Few would mean "draw(int)" or "Jobs$1" as an expression, if a name holds just that.
  const isPasted = isName ||
    (/[$(+[]/.test(search) && names.some((name) => name.includes(search)));
  if (!isPasted && hasOperators) {
    try {
      return { pattern: compilePattern(search, flags), isLiteral: false, isName };
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  const source = isPasted || hasOperators ? search.replace(/\W/g, "\\$&") : search;
  return { pattern: new RegExp(source, flags), isLiteral: hasOperators, isName };
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {Highlight}
 */
function findHighlight(profile, { search, language }) {
  const { pattern, isLiteral, isName } = readSearch(profile, search);
  /** @type {Map<string | Func, boolean>} */
  const known = new Map();
  /** @param {string} place */
  const isInPlace = (place) => getOrAdd(known, place, () => pattern.test(place));
  /** @param {Func} func */
  const isFound = (func) => namesOf(func).some((name) => pattern.test(name)) || (!isName && (
    (func.fullName !== "" && pattern.test(func.fullName)) ||
    [...func.files, ...[...func.modules].map(baseName)].some(isInPlace)));
  return {
    test: (func) => getOrAdd(known, func, () => func.kind !== "group" &&
      (!language || func.language.name === language) && isFound(func)),
    pattern: search ? pattern : undefined,
    isLiteral,
  };
}

/** @type {WeakMap<Profile, {key: string, highlight: Highlight}>} */
const latestHighlights = new WeakMap();

/**
 * A search looks at names, packages, files and modules; or if it is a function's name, at names
 * alone. While it stays the same, so does the result, by which views keep what they have found.
 * @param {Profile} profile
 * @param {State} state
 */
export function highlightOf(profile, state) {
  if (!state.search && !state.language) return undefined;
  const key = JSON.stringify([state.search, state.language]);
  const latest = latestHighlights.get(profile);
  const highlight = latest?.key === key ? latest.highlight : findHighlight(profile, state);
  latestHighlights.set(profile, { key, highlight });
  return highlight;
}
