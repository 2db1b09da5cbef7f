// Sums by thread.
/** @import { Origin } from "./profile.js" */
/** @import { Cell, SampleSelection } from "./selection.js" */
/** @import { Tally } from "./tally.js" */
import { getOrAdd, walkStack } from "./profile.js";
import { addTally, emptyTally } from "./tally.js";

/** @typedef {{key: string, origin: Origin, total: Tally, cells: Cell[]}} ThreadFigures */

/**
 * @param {SampleSelection} selection
 * @returns {ThreadFigures[]} The busiest first.
 */
export function threadFigures({ profile, cells }) {
  /** @type {Map<string, ThreadFigures>} */
  const threads = new Map();
  const keys = profile.origins.map(
    ({ host, process, pid, tid, thread }) => JSON.stringify([host, process, pid, tid, thread]));
  for (const cell of cells) {
    const key = keys[cell.origin];
    const thread = getOrAdd(threads, key, () => (
      { key, origin: profile.origins[cell.origin], total: emptyTally(), cells: [] }));
    addTally(thread.total, cell);
    thread.cells.push(cell);
  }
  return [...threads.values()].sort((a, b) => b.total.amount - a.total.amount);
}

/**
 * The commonest state and functions, with the frames, leaf first, of its commonest lines.
 * @param {SampleSelection} selection
 * @param {ThreadFigures} thread
 */
export function commonestStack({ profile, showInternal }, thread) {
  /** @type {Map<string, {frames: number[], state: string, total: Tally}>} */
  const stacks = new Map();
  for (const cell of [...thread.cells].sort((a, b) => b.amount - a.amount)) {
    /** @type {number[]} */
    const frames = [];
    walkStack(profile, cell.stack, showInternal, (frame) => frames.push(frame));
    const state = profile.origins[cell.origin].state || "running";
    const key = state + frames.reverse().map((frame) => profile.functionOf[frame]).join();
    addTally(getOrAdd(stacks, key, () => ({ frames, state, total: emptyTally() })).total, cell);
  }
  return [...stacks.values()].reduce((a, b) => (b.total.amount > a.total.amount ? b : a));
}
