// Sums by function. A sample counts once towards each total, however often its stack recurs.
/** @import { Func } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { Figures, Tally } from "./tally.js" */
import { getOrAdd, sourceLine, walkStack } from "./profile.js";
import { addTally, emptyFigures } from "./tally.js";

/** @typedef {Figures & {func: Func}} FunctionFigures */

/**
 * @param {SampleSelection} selection
 * @returns {FunctionFigures[]} Of the functions that have samples.
 */
export function functionFigures({ profile, cells, showInternal }) {
  const rows = profile.functions.map((func) => ({ func, ...emptyFigures() }));
  const lastCell = new Int32Array(rows.length).fill(-1);
  cells.forEach((cell, number) => {
    let func = -1;
    walkStack(profile, cell.stack, showInternal, (frame) => {
      func = profile.functionOf[frame];
      if (lastCell[func] !== number) addTally(rows[func].total, cell);
      lastCell[func] = number;
    });
    if (func >= 0) addTally(rows[func].own, cell);
  });
  return rows.filter((row) => row.total.count);
}

/**
 * @template Key
 * @param {Map<Key, Figures & {last?: Tally}>} sums
 * @param {Key} key
 * @param {Tally} cell
 */
function countOnce(sums, key, cell) {
  /** @type {Figures & {last?: Tally}} */
  const sum = getOrAdd(sums, key, emptyFigures);
  if (sum.last !== cell) addTally(sum.total, cell);
  sum.last = cell;
}

/**
 * A function's callers, its callees and its lines.
 * @param {SampleSelection} selection
 * @param {Func} func
 */
export function functionDetails({ profile, cells, showInternal }, func) {
  /** @type {Record<"callers" | "callees", Map<Func, Figures>> & {lines: Map<string, Figures>}} */
  const details = { callers: new Map(), callees: new Map(), lines: new Map() };
  for (const cell of cells) {
    /** @type {Func | undefined} */
    let caller;
    walkStack(profile, cell.stack, showInternal, (frame) => {
      const current = profile.functions[profile.functionOf[frame]];
      if (caller === func) countOnce(details.callees, current, cell);
      if (current === func) {
        if (caller) countOnce(details.callers, caller, cell);
        if (profile.frames.line[frame]) countOnce(details.lines, sourceLine(profile, frame), cell);
      }
      caller = current;
    });
  }
  return details;
}
