// Sums of samples.

/**
 * @typedef {object} Tally
 * @property {number} count Of samples.
 * @property {number} time In nanoseconds.
 * @property {number} waiting The part of `time` that passed off a CPU.
 * @property {number} amount What shares are of: one of the first two.
 * @property {number} before The part of `amount` from the first of two profiles that are compared.
 *
 * @typedef {{total: Tally, own: Tally}} Figures
 */

/** @returns {Tally} */
export const emptyTally = () => ({ count: 0, time: 0, waiting: 0, amount: 0, before: 0 });

/** @returns {Figures} */
export const emptyFigures = () => ({ total: emptyTally(), own: emptyTally() });

/**
 * @param {Tally} sum
 * @param {Tally} part
 */
export function addTally(sum, part) {
  sum.count += part.count;
  sum.time += part.time;
  sum.waiting += part.waiting;
  sum.amount += part.amount;
  sum.before += part.before;
}

/**
 * @param {Tally} a
 * @param {Tally} b
 * @returns {Tally}
 */
export const tallyDifference = (a, b) => ({
  count: a.count - b.count,
  time: a.time - b.time,
  waiting: a.waiting - b.waiting,
  amount: a.amount - b.amount,
  before: a.before - b.before,
});

/**
 * Each of these is a fraction of `whole`.
 * @typedef {(part: Tally, whole: Tally) => number} Share
 */

/** @type {Share} */
export const shareOf = (part, whole) => part.amount / whole.amount || 0;

/** @type {Share} */
export const shareBefore = (part, whole) => part.before / whole.before || 0;

/** @type {Share} */
export const shareAfter = (part, whole) =>
  (part.amount - part.before) / (whole.amount - whole.before) || 0;

/** @type {Share} */
export const shareChange = (part, whole) => shareAfter(part, whole) - shareBefore(part, whole);

/**
 * What a box's width follows. In a comparison both sides weigh the same, however long they ran.
 * @type {Share}
 */
export const shareOfBoth = (part, whole) => shareBefore(part, whole) + shareAfter(part, whole);
