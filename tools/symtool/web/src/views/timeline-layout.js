// Which rows the timeline has, and what colours their marks.
/** @import { Scene } from "../app.js" */
/** @import { Lane } from "../model/lanes.js" */
/** @import { Span } from "../model/spans.js" */
import { filterOf } from "../model/criteria.js";
import { Lanes } from "../model/lanes.js";
import { getOrAdd, isWaiting, walkStack } from "../model/profile.js";
import { scopeCovers, spansOf } from "../model/spans.js";
import { stateNumber, THREAD_STATES } from "../model/thread-states.js";

/** A mark's tone is its state's number, or one of these. */
export const TONE = { muted: THREAD_STATES.length, hidden: THREAD_STATES.length + 1 };

const MOST_SPAN_ROWS = 4; // of one thread; the span list has those that don't fit

/**
 * A thread's marks, or spans that don't overlap, in order of time.
 * @typedef {object} Row
 * @property {Lane} [lane]
 * @property {Span[]} [spans]
 * @property {string} group What the first row of a process, or of the spans, is headed with.
 * @property {boolean} isCovered Whether it belongs to the open span, if there is one.
 */

/**
 * Of each cell. What a search or the legend doesn't pick out is muted.
 * @param {Scene} scene
 */
export function cellTones({ profile, selection, state, highlight }) {
  const only = THREAD_STATES.findIndex(({ name }) => name === state.state);
  const passes = filterOf(profile, state);
  const ofOrigins = profile.origins.map((origin) => {
    if (!selection.accompanies(origin) || !passes(origin)) return TONE.hidden;
    const number = stateNumber(origin);
    return only >= 0 && number !== only ? TONE.muted : number;
  });
  const matches = highlight && profile.functions.map(highlight.test);
  return Uint8Array.from(profile.cells.origin, (origin, cell) => {
    if (!matches || ofOrigins[origin] === TONE.hidden) return ofOrigins[origin];
    let tone = TONE.muted;
    walkStack(selection, profile.cells.stack[cell], (frame) => {
      if (matches[profile.functionOf[frame]]) tone = ofOrigins[origin];
    });
    return tone;
  });
}

/**
 * Puts each span in the first row that has room, so that one stands above those that it holds.
 * @param {Span[]} spans
 * @param {Span | undefined} open It always gets a place.
 */
function packSpans(spans, open) {
  /** @type {Span[][]} */
  const rows = [];
  for (const span of spans.sort((a, b) => a.from - b.from || b.to - a.to)) {
    const row = rows.find((others) => others[others.length - 1].to <= span.from);
    if (row) row.push(span);
    else if (rows.length < MOST_SPAN_ROWS || span === open) rows.push([span]);
  }
  return rows;
}

/** @param {Lane} lane */
const processOfLane = ({ thread: { labels } }) =>
  `${labels.pid || labels.process} ${labels.container} ${labels.host}`;

/** @type {(scope: Span["scope"], lane: Lane) => boolean} */
const coversLane = (scope, { thread }) => thread.origins.some((o) => scopeCovers(scope, o));

/**
 * The busiest process first, and in it the busiest thread. The open span's go before all others.
 * @param {Scene} scene
 * @param {Uint8Array} tones
 * @param {(lane: Lane) => boolean} isWanted
 * @param {{from: number, to: number}} range Of the spans.
 * @returns {Row[]}
 */
export function layOutRows({ profile, selection }, tones, isWanted, range) {
  const { all, laneOfOrigin, amounts } = Lanes.of(profile);
  const running = new Map(all.map((lane) => [lane, 0]));
  /** @param {Lane} lane */
  const busy = (lane) => running.get(lane) ?? 0;
  profile.origins.forEach((origin, i) => {
    const lane = all[laneOfOrigin[i]];
    if (isWaiting(origin) || !selection.accompanies(origin)) return;
    running.set(lane, busy(lane) + amounts[i]);
  });
  /** @type {Set<Lane>} */
  const passing = new Set();
  /** @type {Set<Lane>} */
  const covered = new Set();
  profile.cells.origin.forEach((origin, cell) => {
    if (tones[cell] !== TONE.hidden) passing.add(all[laneOfOrigin[origin]]);
    if (selection.covered[origin]) covered.add(all[laneOfOrigin[origin]]);
  });
  /** @type {Map<string, {lanes: Lane[], running: number, covered: number}>} */
  const processes = new Map();
  /** @type {Map<number, Lane[]>} */
  const byTid = new Map();
  for (const lane of [...passing].filter(isWanted)) {
    const process =
      getOrAdd(processes, processOfLane(lane), () => ({ lanes: [], running: 0, covered: 0 }));
    process.lanes.push(lane);
    process.running += busy(lane);
    process.covered |= Number(covered.has(lane));
    getOrAdd(byTid, lane.thread.labels.tid, () => []).push(lane);
  }

  /** @type {Map<Lane | undefined, Span[]>} */
  const owned = new Map();
  /** Whether a scope holds any thread that passes. @type {Map<Span["scope"], boolean>} */
  const concerns = new Map();
  for (const span of spansOf(profile)) {
    if (span.to < range.from || span.from > range.to) continue;
    const owner = byTid.get(span.scope.tid || NaN)?.find((lane) => coversLane(span.scope, lane));
    const isShared = !span.scope.tid && getOrAdd(concerns, span.scope,
      () => [...passing].some((lane) => coversLane(span.scope, lane)));
    if (owner || isShared || span === selection.span) {
      getOrAdd(owned, owner, () => []).push(span);
    }
  }
  /** @type {(owner?: Lane) => Row[]} */
  const spanRows = (owner) => packSpans(owned.get(owner) ?? [], selection.span).map((spans, i) =>
    ({ spans, group: owner || i ? "" : "Spans", isCovered: true }));
  return [
    ...spanRows(),
    ...[...processes.values()].sort((a, b) => b.covered - a.covered || b.running - a.running)
      .flatMap(({ lanes }) => lanes
        .sort((a, b) => Number(covered.has(b)) - Number(covered.has(a)) || busy(b) - busy(a) ||
          a.thread.labels.tid - b.thread.labels.tid)
        .flatMap((lane, i) => [
          { lane, group: i ? "" : lane.thread.labels.process, isCovered: covered.has(lane) },
          ...spanRows(lane),
        ])),
  ];
}
