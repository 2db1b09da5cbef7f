// Sums by function, or by group. A sample counts once towards each total, however often its stack
// recurs.
/** @import { Doubts } from "./doubts.js" */
/** @import { Grouping } from "./groups.js" */
/** @import { Func } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { Figures, Tally } from "./tally.js" */
import { addDoubts, noDoubts } from "./doubts.js";
import { getOrAdd, sourceLine, walkStack } from "./profile.js";
import { addTally, emptyTally, TallyList } from "./tally.js";

/**
 * @typedef {Figures & {func: Grouping["functions"][number], doubts: Doubts}} FunctionFigures
 * @typedef {{total: Tally, doubts: Doubts, last?: Tally, lastFlags: number}} Detail
 */

/**
 * @param {SampleSelection} selection
 * @param {Grouping} grouping
 * @returns {FunctionFigures[]} Of the functions that have samples.
 */
export function functionFigures(selection, { functions, functionOf }) {
  const empty = functions.length; // a place past the functions', which nothing is added to
  const [totals, owns] = [new TallyList(empty + 1), new TallyList(empty + 1)];
  const doubts = functions.map(noDoubts);
  const lastCell = new Int32Array(functions.length).fill(-1);
  const lastFlags = new Uint8Array(functions.length); // the doubts that are counted for that cell
  selection.cells.forEach((cell, number) => {
    let func = -1;
    walkStack(selection, cell.stack, (frame, flags) => {
      func = functionOf[frame];
      if (lastCell[func] !== number) {
        totals.add(func, cell);
        lastCell[func] = number;
        lastFlags[func] = 0;
      }
      if (!flags) return;
      addDoubts(doubts[func], flags & ~lastFlags[func], cell.amount);
      lastFlags[func] |= flags;
    });
    if (func >= 0) owns.add(func, cell);
  });
  return functions.flatMap((func, i) => (lastCell[i] < 0 ? [] : [
    { func, doubts: doubts[i], total: totals.difference(i, empty), own: owns.difference(i, empty) },
  ]));
}

/**
 * @template Key
 * @param {Map<Key, Detail>} sums
 * @param {Key} key
 * @param {Tally} cell
 * @param {number} flags
 */
export function countOnce(sums, key, cell, flags) {
  /** @type {Detail} */
  const sum = getOrAdd(sums, key, () => (
    { total: emptyTally(), doubts: noDoubts(), lastFlags: 0 }));
  if (sum.last !== cell) {
    addTally(sum.total, cell);
    sum.last = cell;
    sum.lastFlags = 0;
  }
  addDoubts(sum.doubts, flags & ~sum.lastFlags, cell.amount);
  sum.lastFlags |= flags;
}

/**
 * A function's callers, its callees and its lines.
 * @param {SampleSelection} selection
 * @param {Grouping} grouping
 * @param {Func} func
 */
export function functionDetails(selection, { functions, functionOf }, func) {
  const { profile, cells } = selection;
  /** @type {Record<"callers" | "callees", Map<Func, Detail>> & {lines: Map<string, Detail>}} */
  const details = { callers: new Map(), callees: new Map(), lines: new Map() };
  for (const cell of cells) {
    /** @type {Func | undefined} */
    let caller;
    let callerFlags = 0;
    walkStack(selection, cell.stack, (frame, flags) => {
      const current = functions[functionOf[frame]];
      if (caller === func) countOnce(details.callees, current, cell, flags);
      if (current === func && caller) countOnce(details.callers, caller, cell, callerFlags);
      if (current === func && profile.frames.line[frame]) {
        countOnce(details.lines, sourceLine(profile, frame), cell, flags);
      }
      caller = current;
      callerFlags = flags;
    });
  }
  return details;
}
