// The one or two periods of a server's recording that the state names.
/** @import { State } from "../model/state.js" */
/** @import { ServerStatus } from "./client.js" */

/** @typedef {{since: number, until: number}} Period In milliseconds since 1970. */

export const MINUTE_MS = 60e3;
export const DEFAULT_LENGTH_MS = 15 * MINUTE_MS;

const LATEST_MS = 4e12;
/** @type {Record<string, number>} */
const UNIT_MS = { s: 1e3, m: MINUTE_MS, h: 60 * MINUTE_MS, d: 1440 * MINUTE_MS };

/** What counts from the start of a period, and so ends with it. */
const RELATIVE_STATE = { from: "", to: "", sample: "", span: "" };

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

/**
 * @param {Period} period
 * @param {"" | "before_"} [side]
 * @returns {Partial<State>}
 */
export const choosePeriod = ({ since, until }, side = "") => ({
  ...RELATIVE_STATE,
  [`${side}since`]: String(Math.floor(since)),
  [`${side}until`]: String(Math.ceil(until)),
});

/**
 * By the server's clock, and without the time before its oldest sample.
 * @param {ServerStatus} status
 * @param {number} length
 * @returns {Period}
 */
export function lastPeriod({ now_ms: now, first_ms: first }, length) {
  return { since: Math.min(Math.max(now - length, first), now - 1), until: now };
}

/**
 * The end of what is stored, however long ago profiling stopped.
 * @param {ServerStatus} status
 */
export const latestPeriod = (status) =>
  lastPeriod({ ...status, now_ms: status.last_ms + 1 }, DEFAULT_LENGTH_MS);

/**
 * For a state with no fixed period. A bookmark may say `since=now-1h`.
 * @param {State} state
 * @param {ServerStatus} status
 */
export function firstPeriod({ since }, status) {
  const [, count, unit] = since.match(/^now-(\d+)([smhd])$/) ?? [];
  return unit ? lastPeriod(status, Number(count) * UNIT_MS[unit]) : latestPeriod(status);
}

/**
 * Compares a period with as long a one before it or, if that is mostly not stored, its two halves.
 * @param {Period} period
 * @param {ServerStatus} status
 */
export function compareWithEarlier({ since, until }, { first_ms: first }) {
  const middle = since - first < (until - since) / 2 ? Math.round((since + until) / 2) : since;
  return {
    ...choosePeriod({ since: 2 * middle - until, until: middle }, "before_"),
    ...choosePeriod({ since: middle, until }),
  };
}
