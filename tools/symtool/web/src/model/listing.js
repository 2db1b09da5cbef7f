// A function's source code, with its samples beside each line.
/** @import { Grouping } from "./groups.js" */
/** @import { Func } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { Doubts } from "./doubts.js" */
/** @import { Figures, Tally } from "./tally.js" */
import { countOnce } from "./functions.js";
import { getOrAdd, walkStack } from "./profile.js";
import { addTally, emptyTally } from "./tally.js";

/**
 * @typedef {object} SourceFile
 * @property {string} file As frames name it.
 * @property {Record<number, string>} lines By number. A page holds only those near samples.
 * @property {string} doubt Why it may not be the file that ran, or nothing.
 *
 * @typedef {Map<number, Figures & {doubts: Doubts}>} LineFigures
 */

const NEARBY_LINES = 8; // as in formats/write/html_sources.c

/**
 * Of each file that has lines of a function or a group, the hottest first. In a comparison only the
 * second profile counts, since an edit has moved the lines of the first.
 * @param {SampleSelection} selection
 * @param {Grouping} grouping
 * @param {Func} func
 * @returns {[string, LineFigures][]}
 */
export function lineFigures(selection, { functions, functionOf }, func) {
  const { frames, strings, origins } = selection.profile;
  /** @type {Map<string, {lines: Parameters<typeof countOnce<number>>[0], sum: Tally}>} */
  const files = new Map();
  /** @type {Map<string, Tally>} */
  const owns = new Map();
  for (const cell of selection.cells.filter(({ origin }) => !origins[origin].before)) {
    let leaf = "";
    walkStack(selection, cell.stack, (frame, flags) => {
      leaf = "";
      const file = strings[frames.file[frame]];
      if (functions[functionOf[frame]] !== func || !frames.line[frame] || !file) return;
      const { lines, sum } = getOrAdd(files, file, () => ({ lines: new Map(), sum: emptyTally() }));
      countOnce(lines, frames.line[frame], cell, flags);
      addTally(sum, cell);
      leaf = `${file}:${frames.line[frame]}`;
    });
    if (leaf) addTally(getOrAdd(owns, leaf, emptyTally), cell);
  }
  return [...files].sort(([, a], [, b]) => b.sum.amount - a.sum.amount).map(([file, { lines }]) =>
    [file, new Map([...lines].map(([line, { total, doubts }]) =>
      [line, { total, doubts, own: owns.get(`${file}:${line}`) ?? emptyTally() }]))]);
}

/**
 * The numbers of the lines to show, in order.
 * @param {SourceFile} source
 * @param {LineFigures} figures
 */
export function linesNear(source, figures) {
  const numbers = new Set(figures.keys());
  for (const line of figures.keys()) {
    for (let near = line - NEARBY_LINES; near <= line + NEARBY_LINES; near++) {
      if (source.lines[near] !== undefined) numbers.add(near);
    }
  }
  return [...numbers].sort((a, b) => a - b);
}

/**
 * A file that the reader has picked, which never leaves the browser.
 * @param {string} file As frames name it.
 * @param {File} picked
 * @param {number} started When the recording did, or 0.
 * @returns {Promise<SourceFile>}
 */
export async function readSourceFile(file, picked, started) {
  const lines = ["", ...(await picked.text()).split(/\r\n?|\n/)];
  const doubt = !`/${file}`.endsWith(`/${picked.name}`) ? `This file is named ${picked.name}.`
    : started && picked.lastModified > started
      ? "This file was written after the recording began, so its lines may have moved." : "";
  return { file, lines: Object.fromEntries([...lines.entries()].slice(1)), doubt };
}
