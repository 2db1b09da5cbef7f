// What a comparison compares, and which of its changes are more than sampling noise, as
// formats/write/comparison.c decides.
/** @import { SampleSelection } from "./selection.js" */
/** @import { Tally } from "./tally.js" */
import { isWaiting } from "./profile.js";

/**
 * @typedef {"rate" | "total" | "share"} Basis
 * @typedef {{before: number, after: number, size: number, isClear: boolean}} Change
 */

// A profile has hundreds of functions, so at two deviations chance alone would colour many.
const CLEAR_DEVIATIONS = 3;

/**
 * The amount of a typical sample on a CPU, before and after. A side that has none is taken to have
 * been sampled as often as the other.
 * @param {SampleSelection} selection
 */
function grainsOf({ profile, measure, running, cells }) {
  const [squares, sums] = [[0, 0], [0, 0]];
  /** @type {(origin: number, amount: number, count: number) => void} */
  function add(number, amount, count) {
    const origin = profile.origins[number];
    if (isWaiting(origin) || !running.admits(origin)) return;
    squares[Number(!origin.before)] += amount * amount / count;
    sums[Number(!origin.before)] += amount;
  }
  const { cell, time, count } = profile.samples;
  if (measure.isTimed) cell.forEach((own, i) => add(profile.cells.origin[own], time[i], count[i]));
  else for (const own of cells) add(own.origin, own.amount, own.count);
  const [before, after] = squares.map((square, side) => square / sums[side] || 0);
  return [before || after, after || before];
}

export class Comparison {
  #grains;
  #divisors;
  #hasShares;

  /**
   * @param {SampleSelection} selection
   * @param {string} wanted
   */
  constructor(selection, wanted) {
    const { profile: { recorded, basis }, measure, whole, hasOneUnit } = selection;
    const hasRate = (measure.isTimed || measure.unit) && recorded.before && recorded.after;
    const [hasBefore, hasAfter] = [true, false].map(
      (side) => selection.profile.sampledOrigins.some((origin) => origin.before === side));
    /** The side, if any, that has no samples because it was not recorded. It was not idle. */
    this.unrecorded = !hasBefore && !recorded.before ? "before"
      : !hasAfter && !recorded.after ? "after" : "";
    this.#hasShares = whole.before > 0 && whole.amount > whole.before;
    this.#grains = grainsOf(selection);
    this.measure = measure;
    /** Those that the two sides allow. */
    this.bases = /** @type {Basis[]} */ (
      [hasRate && "rate", hasOneUnit && !this.unrecorded && "total", "share"].filter(Boolean));
    this.basis = this.bases.find((one) => one === wanted) ??
      this.bases.find((one) => one === basis) ?? "share";
    // A rate of time is in CPUs or threads, and any other is of a second.
    const second = measure.isTimed ? 1 : 1e9;
    this.#divisors = {
      rate: [recorded.before / second, recorded.after / second],
      total: [1, 1],
      share: [whole.before || 1, whole.amount - whole.before || 1],
    };
  }

  /**
   * If nothing changed, both figures are counts of samples around one mean: Poisson's, or for
   * shares binomial.
   * @param {Tally} tally
   * @param {Basis} [basis]
   * @returns {Change}
   */
  change(tally, basis = this.basis) {
    const divisors = this.#divisors[basis];
    const before = tally.before / divisors[0];
    const after = (tally.amount - tally.before) / divisors[1];
    const [first, second] = this.#grains.map((grain, side) => grain / divisors[side]);
    let variance = before * second + after * first;
    if (basis === "share" && variance) variance *= 1 - variance / (first + second);
    const size = Math.abs(after - before) > 1e-9 * before ? after - before : 0;
    const isClear = (basis !== "share" || this.#hasShares) &&
      Math.abs(size) > CLEAR_DEVIATIONS * Math.sqrt(Math.max(variance, 0));
    return { before, after, size, isClear };
  }

  /**
   * What a box's width follows.
   * @param {Tally} tally
   */
  width({ amount, before }) {
    const divisors = this.#divisors[this.basis];
    return before / divisors[0] + (amount - before) / divisors[1];
  }
}
