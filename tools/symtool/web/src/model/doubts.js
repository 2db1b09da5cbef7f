// How often a function's frames may be wrong. Such frames share their row with the exact ones.
import { FRAME } from "./profile.js";

/**
 * The parts of a total's amount in which the function's frame has each flag.
 * @typedef {{late: number, guessed: number}} Doubts
 */

export const DOUBT_KINDS = /** @type {const} */ ([
  { name: "late", meaning: "read after the thread ran on" },
  { name: "guessed", meaning: "found by a heuristic, or not checked" },
]);

/** @returns {Doubts} */
export const noDoubts = () => ({ late: 0, guessed: 0 });

/**
 * @param {Doubts} sum
 * @param {number} flags
 * @param {number} amount
 */
export function addDoubts(sum, flags, amount) {
  if (flags & FRAME.late) sum.late += amount;
  if (flags & FRAME.guessed) sum.guessed += amount;
  return sum;
}

/** Running totals of the doubts at one depth of a call tree, for only the paths that have any. */
export class DoubtList {
  /** @type {number[]} */
  #paths = [];
  #late = [0];
  #guessed = [0];

  /**
   * Paths come in rising order.
   * @param {number} path
   * @param {number} flags
   * @param {number} amount
   */
  add(path, flags, amount) {
    const last = this.#paths.push(path) - 1;
    this.#late.push(this.#late[last] + (flags & FRAME.late ? amount : 0));
    this.#guessed.push(this.#guessed[last] + (flags & FRAME.guessed ? amount : 0));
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
    return { late: this.#late[b] - this.#late[a], guessed: this.#guessed[b] - this.#guessed[a] };
  }
}
