// Lines, files or modules in the place of functions, as formats/write/groups.c has them.
/** @import { Func, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { baseName } from "../format.js";
import { getOrAdd, hashText, NO_LANGUAGE, numberFunctions } from "./profile.js";

/**
 * What a table has rows for. A group has the form of a function.
 * @typedef {object} Grouping
 * @property {(Func & {members?: Set<Func>})[]} functions In alphabetical order.
 * @property {Int32Array} functionOf For each frame, its place among those.
 */

export const GROUPINGS = new Map(
  [["function", "Function"], ["line", "Line"], ["file", "File"], ["module", "Module"]]);

/**
 * @param {Profile} profile
 * @param {State} state
 */
export const chosenGrouping = (profile, state) =>
  (GROUPINGS.has(state.by) ? state.by : profile.grouping);

/**
 * Nothing for a frame that stays with its function.
 * @param {Profile} profile
 * @param {number} frame
 * @param {string} by
 */
function groupName(profile, frame, by) {
  const { frames, strings, functions, functionOf, isComparison } = profile;
  const func = functions[functionOf[frame]];
  if (func.kind === "gap" || func.kind === "group") return "";
  let [file, module] = [strings[frames.file[frame]], strings[frames.module[frame]]];
  if (isComparison) { // the two builds may be installed in different places
    /** @type {(own: string, known: Set<string>) => string} */
    const matched = (own, known) =>
      [...known].find((other) => baseName(other) === baseName(own)) ?? own;
    [file, module] = [matched(file, func.files), matched(module, func.modules)];
  }
  if (by === "line") return file && frames.line[frame] ? `${file}:${frames.line[frame]}` : "";
  if (by === "file" && file) return file;
  if (module && (by === "module" || module.startsWith("["))) return module;
  return `[${baseName(module) || func.language.name}]`;
}

/**
 * @param {Profile} profile
 * @param {string} by
 * @returns {Grouping}
 */
export function groupingOf(profile, by) {
  if (by === "function") return profile;
  /** @type {Map<string, Func & {members: Set<Func>}>} */
  const groups = new Map();
  const ofFrames = Array.from(profile.functionOf, (number, frame) => {
    const func = profile.functions[number];
    const name = groupName(profile, frame, by);
    if (!name) return func;
    const group = getOrAdd(groups, name, () => ({
      ...func, name, kind: /** @type {const} */ ("named"), fullName: "", remedy: "",
      files: new Set(), modules: new Set(), members: new Set(), hash: hashText(name),
      key: `${by}:${name}`,
    }));
    group.members.add(func);
    if (group.language !== func.language) group.language = NO_LANGUAGE;
    return group;
  });
  return numberFunctions(ofFrames);
}
