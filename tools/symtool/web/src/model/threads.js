// Sums by thread.
/** @import { Scale } from "./criteria.js" */
/** @import { Doubts } from "./doubts.js" */
/** @import { Func, Origin } from "./profile.js" */
/** @import { Cell, SampleSelection } from "./selection.js" */
/** @import { Tally } from "./tally.js" */
/** @import { Thread } from "./thread-identity.js" */
import { addDoubts, noDoubts } from "./doubts.js";
import { getOrAdd, walkStack } from "./profile.js";
import { addTally, emptyTally } from "./tally.js";
import { threadTitle } from "./thread-identity.js";

/**
 * @typedef {object} ThreadFigures
 * @property {Origin} origin One of the thread's.
 * @property {Tally} total
 * @property {Map<string, Tally>} names The part of the total that has each.
 * @property {Cell[]} cells
 */

/**
 * @param {SampleSelection} selection
 * @returns {ThreadFigures[]} The busiest first.
 */
export function threadFigures({ profile, cells }) {
  /** @type {Map<Thread, ThreadFigures>} */
  const threads = new Map();
  for (const cell of cells) {
    const origin = profile.origins[cell.origin];
    const thread = getOrAdd(threads, origin.owner, () => (
      { origin, total: emptyTally(), names: new Map(), cells: [] }));
    addTally(getOrAdd(thread.names, origin.thread, emptyTally), cell);
    addTally(thread.total, cell);
    thread.cells.push(cell);
  }
  return [...threads.values()].sort((a, b) => b.total.amount - a.total.amount);
}

const NAME_ORDER = new Intl.Collator("en", { numeric: true }); // worker-2 before worker-10

/**
 * Figures fall and names rise. Threads that tie go by their CPU time, and then keep their order.
 * @param {ThreadFigures[]} threads
 * @param {string} order "cpu", "waiting", "total", "thread" or "process"
 * @param {Scale} scale
 */
export function sortThreads(threads, order, { isTimed, unit }) {
  /** @param {ThreadFigures} thread */
  const cpu = ({ total }) => (isTimed ? total.time - total.waiting : 0);
  /** @type {Record<string, (a: ThreadFigures, b: ThreadFigures) => number>} */
  const orders = {
    cpu: () => 0,
    waiting: (a, b) => (isTimed ? b.total.waiting - a.total.waiting : 0),
    total: (a, b) => (unit ? b.total.weight - a.total.weight : b.total.count - a.total.count),
    thread: (a, b) => NAME_ORDER.compare(threadTitle(a.origin.owner), threadTitle(b.origin.owner)),
    process: ({ origin: a }, { origin: b }) =>
      NAME_ORDER.compare(a.process, b.process) || a.pid - b.pid,
  };
  return threads.sort((a, b) => orders[order](a, b) || cpu(b) - cpu(a));
}

/**
 * The commonest state and functions, with the frames, leaf first, of its commonest lines, and
 * the doubts about each.
 * @param {SampleSelection} selection
 * @param {ThreadFigures} thread
 */
export function commonestStack(selection, thread) {
  const { profile } = selection;
  /** @type {Map<string, {frames: number[], doubts: Doubts[], state: string, total: Tally}>} */
  const stacks = new Map();
  for (const cell of [...thread.cells].sort((a, b) => b.amount - a.amount)) {
    /** @type {number[]} */
    const frames = [];
    /** @type {number[]} */
    const flags = [];
    walkStack(selection, cell.stack, (frame, doubts) => {
      frames.push(frame);
      flags.push(doubts);
    });
    const state = profile.origins[cell.origin].state || "running";
    const key = state + frames.reverse().map((frame) => profile.functionOf[frame]).join();
    const stack = getOrAdd(stacks, key, () => (
      { frames, doubts: frames.map(noDoubts), state, total: emptyTally() }));
    addTally(stack.total, cell);
    flags.reverse().forEach((doubts, i) => addDoubts(stack.doubts[i], doubts, cell.amount));
  }
  return [...stacks.values()].reduce((a, b) => (b.total.amount > a.total.amount ? b : a));
}

/**
 * The part of a thread's total whose stacks hold a function that passes `test`.
 * @param {SampleSelection} selection
 * @param {ThreadFigures} thread
 * @param {(func: Func) => boolean} test
 */
export function matchedPart(selection, thread, test) {
  const { functions, functionOf } = selection.profile;
  const sum = emptyTally();
  for (const cell of thread.cells) {
    let matches = false;
    walkStack(selection, cell.stack, (frame) => (matches ||= test(functions[functionOf[frame]])));
    if (matches) addTally(sum, cell);
  }
  return sum;
}
