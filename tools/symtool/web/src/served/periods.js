// The one or two periods of a server's recording that the state names. A period whose `until` is
// "now" follows the clock; its `since` is a fixed time, or such as "now-15m".
/** @import { State } from "../model/state.js" */
/** @import { ServerStatus } from "./client.js" */

/** @typedef {{since: number, until: number}} Period In milliseconds since 1970. */

export const MINUTE_MS = 60e3;
export const DEFAULT_LENGTH_MS = 15 * MINUTE_MS;

const LATEST_MS = 4e12;
const WRITING_DELAY_MS = 2000; // within which a sample reaches the disk
/** @type {Record<string, number>} */
const UNIT_MS = { s: 1e3, m: MINUTE_MS, h: 60 * MINUTE_MS, d: 1440 * MINUTE_MS };

/** What counts from the start of a period, and so ends with it. */
const RELATIVE_STATE = { from: "", to: "", sample: "", span: "", outer_from: "", outer_to: "" };
const RELATIVE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(RELATIVE_STATE));
const PERIOD_KEYS = /** @type {const} */ (["since", "until", ...RELATIVE_KEYS]);
const NO_COMPARISON = { before_since: "", before_until: "", uncompared: "" };

/**
 * @param {State} state
 * @param {"" | "before_"} [side]
 * @returns {Period | undefined} Nothing unless it has fixed ends, in order.
 */
export function periodOf(state, side = "") {
  const [since, until] = [Number(state[`${side}since`]), Number(state[`${side}until`])];
  return Number.isInteger(since) && Number.isInteger(until) && since > 0 && since < until &&
    until < LATEST_MS ? { since, until } : undefined;
}

/** @param {State} state */
export const followsClock = ({ since, until }) =>
  until === "now" && /^(\d{1,13}|now-[1-9]\d{0,8}[smhd])$/.test(since);

/**
 * @param {Period} period
 * @param {"" | "before_"} [side]
 * @returns {Partial<State>}
 */
export const fixedEnds = ({ since, until }, side = "") =>
  ({ [`${side}since`]: String(Math.floor(since)), [`${side}until`]: String(Math.ceil(until)) });

/**
 * @param {Period} period
 * @param {"" | "before_"} [side]
 * @returns {Partial<State>}
 */
export const choosePeriod = (period, side) => ({ ...RELATIVE_STATE, ...fixedEnds(period, side) });

/** @param {string} since */
export const followFrom = (since) => ({ ...RELATIVE_STATE, since, until: "now" });

/**
 * What a period that follows the clock is at the moment, without the time before the oldest sample.
 * Without a target, the clock stands at the end of what is stored.
 * @param {string} since
 * @param {ServerStatus} status
 * @param {number} now
 * @returns {Period}
 */
export function periodUntilNow(since, { target_state: target, recording, first_ms, last_ms }, now) {
  const until = target !== "alive" ? Math.min(last_ms + 1, now)
    : recording ? Math.min(Math.max(last_ms, now - WRITING_DELAY_MS), now) : now;
  const [, count, unit] = since.match(/^now-(\d+)([smhd])$/) ?? [];
  const start = unit ? until - Number(count) * UNIT_MS[unit] : Number(since);
  return { since: Math.min(Math.max(start, first_ms), until - 1), until };
}

/**
 * The end of what is stored, however long ago profiling stopped. While it goes on, this follows.
 * @param {ServerStatus} status
 * @returns {Partial<State>}
 */
export function chooseLatest({ recording, first_ms: first, last_ms: last }) {
  return { ...NO_COMPARISON, ...(recording ? followFrom("now-15m")
    : choosePeriod({ since: Math.max(last + 1 - DEFAULT_LENGTH_MS, first), until: last + 1 })) };
}

/**
 * The changes, if any, that give a state a sound period: one that does not run into the future,
 * and that stands still once something is picked within it.
 * @param {State} state
 * @param {Period | undefined} shown What its period is at the moment.
 * @param {ServerStatus} status
 * @param {number} now
 * @returns {Partial<State> | undefined}
 */
export function mendPeriod(state, shown, status, now) {
  const before = periodOf(state, "before_");
  // The page knows the server's clock only roughly. If that was set back, files end after now.
  const future = Math.max(now + 1000, status.last_ms + 1);
  if (!status.last_ms) return undefined;
  if (before && before.until > future) {
    return before.since < now ? { before_until: String(now) } : NO_COMPARISON;
  }
  if (!shown || shown.since >= Math.max(now, status.last_ms + 1)) {
    return !state.until && followsClock({ ...state, until: "now" })
      ? { until: "now" } : chooseLatest(status);
  }
  const isHeld = before || RELATIVE_KEYS.some((key) => state[key]);
  if (followsClock(state)) return isHeld ? fixedEnds(shown) : undefined;
  return shown.until > future ? { until: isHeld ? String(now) : "now" } : undefined;
}

/**
 * Compares a period with as long a one before it or, if that is mostly not stored, its two halves.
 * @param {Period} period
 * @param {State} state
 * @param {ServerStatus} status
 */
export function startComparing({ since, until }, state, { first_ms: first }) {
  const middle = since - first < (until - since) / 2 ? Math.round((since + until) / 2) : since;
  return {
    ...fixedEnds({ since: 2 * middle - until, until: middle }, "before_"),
    ...choosePeriod({ since: middle, until }),
    uncompared: String(new URLSearchParams(
      PERIOD_KEYS.filter((key) => state[key]).map((key) => [key, state[key]]))),
  };
}

/**
 * Brings back the period from before the comparison, and what was picked within it.
 * @param {State} state
 */
export function stopComparing(state) {
  const kept = new URLSearchParams(state.uncompared);
  return {
    ...NO_COMPARISON,
    ...(kept.has("since") &&
      Object.fromEntries(PERIOD_KEYS.map((key) => [key, kept.get(key) ?? ""]))),
  };
}
