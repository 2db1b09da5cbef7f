// How often a function's frames may be wrong. Such frames share their row with the exact ones.
import { FRAME } from "./profile.js";

/**
 * The parts of a total's amount in which the function's frame has each flag.
 * @typedef {{late: number, guessed: number, approximate: number, ambiguous: number}} Doubts
 */

export const DOUBT_KINDS = /** @type {const} */ ([
  { name: "late", meaning: "read after the thread ran on" },
  { name: "guessed", meaning: "found by a heuristic, or not checked" },
  { name: "approximate", meaning: "its line, or a call inlined there, may be wrong" },
  { name: "ambiguous", meaning: "other functions share its code" },
]);

/** @returns {Doubts} */
export const noDoubts = () => ({ late: 0, guessed: 0, approximate: 0, ambiguous: 0 });

/**
 * @param {Doubts} sum
 * @param {number} flags
 * @param {number} amount
 */
export function addDoubts(sum, flags, amount) {
  if (!flags) return sum;
  for (const { name } of DOUBT_KINDS) if (flags & FRAME[name]) sum[name] += amount;
  return sum;
}

/** Running totals of the doubts at one depth of a call tree, for only the paths that have any. */
export class DoubtList {
  /** @type {number[]} */
  #paths = [];
  #totals = [noDoubts()];

  /**
   * Paths come in rising order.
   * @param {number} path
   * @param {number} flags
   * @param {number} amount
   */
  add(path, flags, amount) {
    const last = this.#paths.push(path) - 1;
    this.#totals.push(addDoubts({ ...this.#totals[last] }, flags, amount));
  }

  /** @param {number} path */
  #countBefore(path) {
    let [low, high] = [0, this.#paths.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#paths[middle] < path) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /**
   * @param {number} start
   * @param {number} end
   * @returns {Doubts}
   */
  between(start, end) {
    const [a, b] = [this.#countBefore(start), this.#countBefore(end)];
    const sum = noDoubts();
    for (const { name } of DOUBT_KINDS) sum[name] = this.#totals[b][name] - this.#totals[a][name];
    return sum;
  }
}
