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

const TALLY_FIELDS = 5;

/** Many tallies in one array, which the garbage collector need not visit. They start empty. */
export class TallyList {
  #numbers;

  /** @param {number} length */
  constructor(length) {
    this.#numbers = new Float64Array(length * TALLY_FIELDS);
  }

  /**
   * @param {number} index
   * @param {Tally} tally
   */
  set(index, { count, time, waiting, amount, before }) {
    this.#numbers.set([count, time, waiting, amount, before], index * TALLY_FIELDS);
  }

  /**
   * The tally at `a`, less that at `b`.
   * @param {number} a
   * @param {number} b
   * @returns {Tally}
   */
  difference(a, b) {
    /** @param {number} field */
    const at = (field) =>
      this.#numbers[a * TALLY_FIELDS + field] - this.#numbers[b * TALLY_FIELDS + field];
    return { count: at(0), time: at(1), waiting: at(2), amount: at(3), before: at(4) };
  }
}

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
