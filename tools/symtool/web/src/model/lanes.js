// Each thread's samples in order of time, as marks that have a start and an end.
/** @import { Profile } from "./profile.js" */
/** @import { Thread } from "./thread-identity.js" */
import { getOrAdd, hashText, isWaiting, partWithin } from "./profile.js";
import { emptyTally } from "./tally.js";
import { stateNumber, THREAD_STATES } from "./thread-states.js";

/**
 * @typedef {object} Lane The marks from `first` up to `last`.
 * @property {string} id The same in every profile.
 * @property {Thread} thread
 * @property {number} first
 * @property {number} last
 */

const ROUNDING = 2; // microseconds by which the pieces of one wait may fail to meet

/**
 * The samples' numbers, by lane and then by time, and where each lane's end.
 * @param {Profile["samples"]} samples
 * @param {Int32Array} laneOfCell
 * @param {number} laneCount
 */
function sortByLane({ cell, at }, laneOfCell, laneCount) {
  const ends = new Int32Array(laneCount + 1);
  for (let i = 0; i < cell.length; i++) ends[laneOfCell[cell[i]] + 1]++;
  for (let lane = 1; lane < laneCount; lane++) ends[lane] += ends[lane - 1];
  const order = new Int32Array(cell.length);
  for (let i = 0; i < cell.length; i++) order[ends[laneOfCell[cell[i]]]++] = i;
  for (let lane = 0; lane < laneCount; lane++) {
    const own = order.subarray(ends[lane - 1] ?? 0, ends[lane]);
    if (own.some((sample, i) => i && at[sample] < at[own[i - 1]])) {
      own.set([...own].sort((a, b) => at[a] - at[b]));
    }
  }
  return { order, ends };
}

/** Times are in microseconds. */
export class Lanes {
  /** @type {WeakMap<Profile, Lanes>} */
  static #known = new WeakMap();
  /** The latest end of a lane's marks up to each. Marks of an input with faults may overlap. */
  #reach;
  #used = 0;

  /** @param {Profile} profile */
  static of(profile) {
    return getOrAdd(Lanes.#known, profile, () => new Lanes(profile));
  }

  /** @param {Profile} profile */
  constructor(profile) {
    const { origins, cells, samples } = profile;
    this.profile = profile;
    /** What each origin's samples weigh in all. */
    this.amounts = new Float64Array(origins.length);
    /** Of each mark: its first sample and that one's cell, and the time that it stands for. */
    this.sample = new Int32Array(samples.at.length);
    this.cell = new Int32Array(samples.at.length);
    this.time = new Float64Array(samples.at.length);
    this.start = new Float64Array(samples.at.length);
    this.end = new Float64Array(samples.at.length);
    this.#reach = new Float64Array(samples.at.length);

    /** @type {Map<Thread, number>} */
    const numbers = new Map();
    this.laneOfOrigin = origins.map((o) => getOrAdd(numbers, o.owner, () => numbers.size));
    const laneOfCell = cells.origin.map((origin) => this.laneOfOrigin[origin]);
    const { order, ends } = sortByLane(samples, laneOfCell, numbers.size);
    const waits = Uint8Array.from(cells.origin, (origin) => Number(isWaiting(origins[origin])));
    const amounts = origins.map(({ basis }) => samples[basis]);
    for (let i = 0; i < samples.cell.length; i++) {
      const origin = cells.origin[samples.cell[i]];
      this.amounts[origin] += amounts[origin][i];
    }
    /** @type {Lane[]} */
    this.all = [...numbers].map(([thread, lane]) => {
      const first = this.#used;
      this.#addMarks(order.subarray(ends[lane - 1] ?? 0, ends[lane]), waits);
      const id = `${hashText(thread.key).toString(36)}-${thread.labels.tid}`;
      return { id, thread, first, last: this.#used };
    });
  }

  /**
   * A wait lies where it was measured, and its pieces are joined. A sample on a CPU is an instant:
   * it gets a period around that, or up to a neighbour that is about so near.
   * @param {Int32Array} own One lane's samples.
   * @param {Uint8Array} waits Of each cell.
   */
  #addMarks(own, waits) {
    const { at, cell, count, length, time } = this.profile.samples;
    let reach = -Infinity;
    for (let i = 0; i < own.length; i++) {
      const sample = own[i];
      const period = time[sample] / 1e3;
      let start = at[sample];
      let end = start + length[sample];
      if (!waits[cell[sample]]) {
        const room = i + 1 < own.length ? at[own[i + 1]] - start : Infinity;
        const share = i + 1 < own.length && waits[cell[own[i + 1]]] ? room : room / 2;
        end += share < period * 0.95 ? share : period / 2;
        start = start - reach < period * 0.95 ? Math.min(start, reach) : start - period / 2;
      } else if (i && cell[sample] === cell[own[i - 1]] && count[sample] === 1 &&
          count[own[i - 1]] === 1 && Math.abs(start - this.end[this.#used - 1]) <= ROUNDING) {
        const joined = this.#used - 1;
        this.time[joined] += period;
        this.end[joined] = end;
        this.#reach[joined] = reach = Math.max(reach, end);
        continue;
      }
      const mark = this.#used++;
      this.sample[mark] = sample;
      this.cell[mark] = cell[sample];
      this.time[mark] = period;
      this.start[mark] = start;
      this.end[mark] = end;
      this.#reach[mark] = reach = Math.max(reach, end);
    }
  }

  /**
   * No earlier mark of the lane lasts until `at`.
   * @param {Lane} lane
   * @param {number} at
   */
  firstReaching({ first, last }, at) {
    while (first < last) {
      const middle = (first + last) >>> 1;
      if (this.#reach[middle] < at) first = middle + 1;
      else last = middle;
    }
    return first;
  }

  /**
   * The wanted mark that is nearest to `at`, or -1 if there is none within `slack`.
   * @param {Lane} lane
   * @param {number} at
   * @param {number} slack
   * @param {(mark: number) => boolean} isWanted
   */
  nearest(lane, at, slack, isWanted) {
    let best = -1;
    for (let mark = this.firstReaching(lane, at - slack);
      mark < lane.last && this.start[mark] <= at + slack; mark++) {
      const distance = Math.max(0, this.start[mark] - at, at - this.end[mark]);
      if (distance <= slack && isWanted(mark)) [best, slack] = [mark, distance];
    }
    return best;
  }

  /**
   * The count, time and weight in each of THREAD_STATES within a range, and whether they are
   * estimates.
   * @param {{from: number, to: number}} range
   * @param {boolean[]} counted Whether each origin is.
   */
  stateSums({ from, to }, counted) {
    const { origins, cells, samples } = this.profile;
    const sums = THREAD_STATES.map(emptyTally);
    const lanes = new Set(this.laneOfOrigin.filter((_, origin) => counted[origin]));
    const states = origins.map((origin, i) => (counted[i] ? stateNumber(origin) : -1));
    const hasEstimates = origins.some((origin) => origin.estimated);
    for (const lane of [...lanes].map((number) => this.all[number])) {
      for (let i = this.firstReaching(lane, from); i < lane.last && this.start[i] <= to; i++) {
        const state = states[cells.origin[this.cell[i]]];
        const length = this.end[i] - this.start[i];
        if (state < 0) continue;
        const part = state && length
          ? Math.max(0, Math.min(to, this.end[i]) - Math.max(from, this.start[i])) / length
          : partWithin(samples, this.sample[i], from, to);
        const sum = sums[state];
        const count = part * samples.count[this.sample[i]];
        sum.count += count;
        sum.time += part * this.time[i] * 1e3;
        if (samples.weight.length) sum.weight += part * samples.weight[this.sample[i]];
        if (hasEstimates && this.originOf(i).estimated) sum.estimated += count;
      }
    }
    return sums;
  }

  /** @param {number} mark */
  originOf(mark) {
    return this.profile.origins[this.profile.cells.origin[this.cell[mark]]];
  }

  /**
   * When its sample was taken, or its wait began.
   * @param {number} mark
   */
  momentOf(mark) {
    return this.profile.samples.at[this.sample[mark]];
  }

  /**
   * A name for a mark that a link can hold.
   * @param {Lane} lane
   * @param {number} mark
   */
  keyOf(lane, mark) {
    return `${lane.id}.${this.momentOf(mark)}`;
  }

  /**
   * @param {string} key
   * @param {(mark: number) => boolean} isWanted
   */
  find(key, isWanted) {
    const [id, at] = key.split(".");
    const lane = this.all.find((other) => other.id === id);
    const mark = lane ? this.nearest(lane, Number(at), 0,
      (other) => isWanted(other) && this.momentOf(other) === Number(at)) : -1;
    return lane && mark >= 0 ? { lane, mark } : undefined;
  }
}
