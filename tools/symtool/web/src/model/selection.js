// The samples that pass the filters, and what views compute from them.
/** @import { Scale } from "./criteria.js" */
/** @import { FunctionFigures } from "./functions.js" */
/** @import { Grouping } from "./groups.js" */
/** @import { Language, Origin, Profile } from "./profile.js" */
/** @import { Span } from "./spans.js" */
/** @import { State } from "./state.js" */
/** @import { Tally } from "./tally.js" */
import { CallTree } from "./call-tree.js";
import { Comparison } from "./comparison.js";
import { DIMENSIONS, filterOf, measuresOf, rangeOf } from "./criteria.js";
import { functionFigures } from "./functions.js";
import { groupingOf } from "./groups.js";
import { chosenLanguages, flagsWithin } from "./languages.js";
import { getOrAdd, isWaiting, leafOf, NO_LANGUAGE, partWithin, walkStack } from "./profile.js";
import { findSpan, scopeCovers } from "./spans.js";
import { addTally, areFew, emptyTally, shareOf } from "./tally.js";

/**
 * The selected samples of one origin with one stack.
 * @typedef {Tally & {origin: number, stack: number}} Cell
 */

/**
 * Equal for states that select the same.
 * @param {State} state
 */
const selectionKey = (state) => JSON.stringify([state.measure, state.from, state.to, state.span,
  state.internals, state.languages, state.compare, DIMENSIONS.map(({ key }) => state[key])]);

/**
 * Whether the filters keep none of a span's threads, as when the reader asks who held the lock.
 * @param {Profile} profile
 * @param {State} state
 * @param {Span} span
 */
function choosesOthers(profile, state, { scope }) {
  const own = profile.sampledOrigins.filter((origin) => scopeCovers(scope, origin));
  return own.length ? !own.some(filterOf(profile, state)) : state.thread !== "";
}

/**
 * @param {Profile} profile
 * @param {{from: number, to: number} | false} range
 */
function sumCells({ samples, cells }, range) {
  const { cell, count, time, weight } = samples;
  const [counts, times, weights] = [0, 1, 2].map(() => new Float64Array(cells.stack.length));
  for (let i = 0; i < cell.length; i++) {
    const part = range ? partWithin(samples, i, range.from, range.to) : 1;
    if (!part) continue;
    const own = cell[i];
    counts[own] += count[i];
    times[own] += time[i] * part;
    if (weight.length) weights[own] += weight[i] * part;
  }
  return { counts, times, weights };
}

export class SampleSelection {
  /** @type {Map<boolean, CallTree>} */
  #trees = new Map();
  /** @type {Map<string, {grouping: Grouping, rows: FunctionFigures[]}>} */
  #tables = new Map();
  /** @type {{languages: [Language, Tally][], doubts: number} | undefined} */
  #legend;
  #key;

  /**
   * @param {Profile} profile
   * @param {State} state
   */
  constructor(profile, state) {
    this.#key = selectionKey(state);
    this.profile = profile;
    this.showInternal = state.internals ? state.internals === "1" : profile.showInternal;
    this.frameFlags = flagsWithin(profile, chosenLanguages(profile, state));
    this.measures = measuresOf(profile);
    const span = (this.span = findSpan(profile, state.span));
    // A span is slow for its waits as much as for its work.
    this.measure = this.measures.find(({ name }) => name === state.measure) ??
      this.measures.find(({ isMixed }) => span && isMixed) ?? this.measures[0];
    const { from, to } = rangeOf(profile, state);
    this.range = { from: Math.max(from, span?.from ?? from), to: Math.min(to, span?.to ?? to) };
    const passes = filterOf(profile, state);
    /** The open span's, unless the filters choose other threads: then only its time applies. */
    this.scope = span && !choosesOthers(profile, state, span) ? span.scope : undefined;
    /** Whether each origin passes the filters and belongs to that scope. */
    this.covered = profile.origins.map(
      (origin) => passes(origin) && (!this.scope || scopeCovers(this.scope, origin)));
    /** Whether it is of the measure too. */
    this.admitted = profile.origins.map((o, i) => this.covered[i] && this.measure.admits(o));
    /** The measure that stands for `running` in a view of all states. */
    this.running = this.measure.waits ? this.measures[0] : this.measure;
    /** Of each origin, in the time range, whatever the filters. */
    this.origins = profile.origins.map(emptyTally);
    /** Whether each has samples in the time range, of whatever measure. */
    this.present = profile.origins.map(() => false);
    this.whole = emptyTally();
    /** Whether a span or a time range leaves so few samples that their CPU time is an estimate. */
    this.hasFewSamples = false;
    /** Whether the amounts of all origins may be set against each other. */
    this.hasOneUnit = this.measure.isTimed || this.measure.unit !== "" ||
      profile.sampledOrigins.every(({ isTimed, isWeighed }) => !isTimed && !isWeighed);
    this.cells = this.#addUp();
    /** @type {Comparison | undefined} */
    this.comparison = profile.isComparison ? new Comparison(this, state.compare) : undefined;
  }

  /**
   * Gives the amount of a cell. Two profiles that are compared may have no scale in common: then it
   * is the cell's share of its own profile.
   * @param {Record<Origin["basis"], Float64Array>} sums Of each cell.
   * @returns {(cell: number) => number}
   */
  #weigher(sums) {
    const { cells, origins, isComparison } = this.profile;
    const { isTimed, unit, admits } = this.measure;
    if (this.hasOneUnit || !isComparison) {
      const amounts = isTimed ? sums.time : unit ? sums.weight : sums.count;
      return (cell) => amounts[cell];
    }
    /** @param {number} cell */
    const own = (cell) => sums[origins[cells.origin[cell]].basis][cell];
    const wholes = [0, 0];
    cells.origin.forEach((origin, cell) => {
      if (admits(origins[origin])) wholes[Number(origins[origin].before)] += own(cell);
    });
    // Whole numbers, so that the differences of running totals are exact.
    return (cell) =>
      Math.ceil(own(cell) / wholes[Number(origins[cells.origin[cell]].before)] * 1e12);
  }

  #addUp() {
    const { cells, origins } = this.profile;
    const measured = origins.map(this.measure.admits);
    const { counts, times, weights } = sumCells(this.profile, this.isNarrowed && this.range);
    const amountOf = this.#weigher({ count: counts, time: times, weight: weights });
    this.hasFewSamples = this.isNarrowed && this.measure.isTimed && areFew(counts.reduce(
      (sum, count, i) => (count && this.admitted[cells.origin[i]] &&
        !isWaiting(origins[cells.origin[i]]) ? sum + count : sum), 0));
    /** @type {Cell[]} */
    const selected = [];
    counts.forEach((count, i) => {
      const origin = cells.origin[i];
      if (count) this.present[origin] = true;
      if (!count || !measured[origin]) return;
      const { before, estimated } = origins[origin];
      const time = times[i];
      const weight = weights[i];
      const amount = amountOf(i);
      const waits = isWaiting(origins[origin]);
      const cell = {
        count, time, waiting: waits ? time : 0, weight, amount, before: before ? amount : 0,
        estimated: estimated || (this.hasFewSamples && !waits && this.admitted[origin]) ? count : 0,
        estimatedWaits: estimated && waits ? count : 0,
        origin, stack: cells.stack[i],
      };
      addTally(this.origins[origin], cell);
      if (!this.admitted[origin]) return;
      addTally(this.whole, cell);
      selected.push(cell);
    });
    return selected;
  }

  /**
   * @param {Profile} profile
   * @param {State} state
   */
  serves(profile, state) {
    return profile === this.profile && selectionKey(state) === this.#key;
  }

  /**
   * Whether an origin belongs beside the measure in a view of all states: it waits, or has the
   * same event.
   * @param {Origin} origin
   */
  accompanies(origin) {
    return isWaiting(origin) || this.running.admits(origin);
  }

  /**
   * What a view of all states gives a state's sum in. Running and waiting have the same scale,
   * unless running is counted in a unit of its own.
   * @param {boolean} waits
   * @returns {Scale}
   */
  stateScale(waits) {
    const { running } = this;
    const waiting = this.measures.find((measure) => measure.waits) ?? running;
    if (running.unit) return waits ? waiting : running;
    return { isTimed: running.isTimed && waiting.isTimed, unit: "" };
  }

  /** Whether a span or a time range is chosen. */
  get isNarrowed() {
    return Number.isFinite(this.range.from) || Number.isFinite(this.range.to);
  }

  /** The length of the time range in microseconds, or 0 if that is not known. */
  get duration() {
    const { from, to } = this.range;
    return Math.max(0, Math.min(to, this.profile.duration) - Math.max(from, 0));
  }

  /** @param {boolean} inverted */
  tree(inverted) {
    return getOrAdd(this.#trees, inverted, () => new CallTree(this, inverted));
  }

  /**
   * What a box's width follows.
   * @param {Tally} tally
   */
  widthOf(tally) {
    return this.comparison?.width(tally) ?? shareOf(tally, this.whole);
  }

  /** @param {string} by One of GROUPINGS. */
  table(by) {
    return getOrAdd(this.#tables, by, () => {
      const grouping = groupingOf(this.profile, by);
      return { grouping, rows: functionFigures(this, grouping) };
    });
  }

  /**
   * The language of a stack's innermost frame that is shown.
   * @param {number} stack
   */
  languageOf(stack) {
    const { functions, functionOf } = this.profile;
    const leaf = leafOf(this, stack);
    return functions[functionOf[leaf]]?.language ?? NO_LANGUAGE;
  }

  /** What the legend needs, which costs far less than each function's figures. */
  #survey() {
    const { functions, functionOf } = this.profile;
    const isSeen = new Uint8Array(functions.length);
    /** @type {Map<Language, Tally>} */
    const sums = new Map();
    let [leaf, doubts] = [-1, 0];
    /** @type {(frame: number, flags: number) => void} */
    const visit = (frame, flags) => {
      isSeen[(leaf = functionOf[frame])] = 1;
      doubts |= flags;
    };
    const owns = functions.map(({ language }) => getOrAdd(sums, language, emptyTally));
    for (const cell of this.cells) {
      leaf = -1;
      walkStack(this, cell.stack, visit);
      if (leaf >= 0) addTally(owns[leaf], cell);
    }
    const seen = new Set(functions.filter((_, i) => isSeen[i]).map(({ language }) => language));
    const languages = [...sums].filter(([language]) => seen.has(language));
    return { languages: languages.sort(([, a], [, b]) => b.amount - a.amount), doubts };
  }

  /** Each language on any stack, with the samples that end in it, the largest first. */
  get languages() {
    return (this.#legend ??= this.#survey()).languages;
  }

  /** The doubtful flags that any shown frame has. */
  get doubtFlags() {
    return (this.#legend ??= this.#survey()).doubts;
  }
}
