// Sums of samples.

/**
 * @typedef {object} Tally
 * @property {number} count Of samples.
 * @property {number} time In nanoseconds.
 * @property {number} waiting The part of `time` that passed off a CPU.
 * @property {number} weight In the measure's unit, if that is not time.
 * @property {number} amount What shares are of: `count`, `time` or `weight`.
 * @property {number} before The part of `amount` from the first of two profiles that are compared.
 * @property {number} estimated The part of `count` that makes these sums estimates.
 * @property {number} estimatedWaits The part of that which passed off a CPU.
 *
 * @typedef {{total: Tally, own: Tally}} Figures
 */

/** @returns {Tally} */
export const emptyTally = () => ({
  count: 0, time: 0, waiting: 0, weight: 0, amount: 0, before: 0, estimated: 0, estimatedWaits: 0,
});

/**
 * @param {Tally} sum
 * @param {Tally} part
 */
export function addTally(sum, part) {
  sum.count += part.count;
  sum.time += part.time;
  sum.waiting += part.waiting;
  sum.weight += part.weight;
  sum.amount += part.amount;
  sum.before += part.before;
  sum.estimated += part.estimated;
  sum.estimatedWaits += part.estimatedWaits;
}

/**
 * A tally's time on a CPU and off it, each with the number of samples that make it an estimate.
 * @param {Tally} tally
 */
export const timeParts = ({ time, waiting, estimated, estimatedWaits }) => ({
  cpu: { time: time - waiting, estimated: estimated - estimatedWaits },
  waiting: { time: waiting, estimated: estimatedWaits },
});

/**
 * Whether so many samples on a CPU are too few to tell a time. Each counts for a whole period,
 * however briefly its thread ran.
 * @param {number} count
 */
export const areFew = (count) => count > 0 && count < 10;

const TALLY_FIELDS = 8;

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
  add(index, tally) {
    const numbers = this.#numbers;
    const at = index * TALLY_FIELDS;
    numbers[at] += tally.count;
    numbers[at + 1] += tally.time;
    numbers[at + 2] += tally.waiting;
    numbers[at + 3] += tally.weight;
    numbers[at + 4] += tally.amount;
    numbers[at + 5] += tally.before;
    numbers[at + 6] += tally.estimated;
    numbers[at + 7] += tally.estimatedWaits;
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
    return {
      count: at(0), time: at(1), waiting: at(2), weight: at(3), amount: at(4), before: at(5),
      estimated: at(6), estimatedWaits: at(7),
    };
  }
}

/** @type {(part: Tally, whole: Tally) => number} */
export const shareOf = (part, whole) => part.amount / whole.amount || 0;
