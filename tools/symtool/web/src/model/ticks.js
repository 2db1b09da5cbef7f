// The labels of an axis of time.
import { roundStep } from "./series.js";

const TICK_ROOM = 110; // pixels
const LEAST_FOR_CLOCK = 120e6; // microseconds; shorter profiles are easier to read in seconds
const DAY_SECONDS = 86400;
const CLOCK_STEPS =
  [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/**
 * Round times of day in the reader's time zone. Midnight is given as its date.
 * @param {number} started In milliseconds since 1970.
 * @param {{from: number, to: number}} range In microseconds from then.
 * @param {number} width
 */
export function clockTicks(started, { from, to }, width) {
  const least = (to - from) / 1e6 / (width / TICK_ROOM);
  const seconds = least < 1 ? Math.max(roundStep(least), 0.001)
    : CLOCK_STEPS.find((step) => step >= least) ?? DAY_SECONDS * Math.ceil(least / DAY_SECONDS);
  const step = Math.round(seconds * 1e3);
  const [first, last] = [started + from / 1e3, started + to / 1e3];
  const zone = new Date(first).getTimezoneOffset() * 60e3;
  const ticks = [];
  for (let at = Math.ceil((first - zone) / step) * step + zone; at <= last; at += step) {
    const date = new Date(at);
    const time = date.toTimeString().slice(0, seconds < 60 ? 8 : 5) +
      (seconds < 1 ? `.${String(date.getMilliseconds()).padStart(3, "0")}` : "");
    const label = time === "00:00" || seconds >= DAY_SECONDS
      ? date.toLocaleDateString(undefined, { month: "short", day: "numeric" }) : time;
    ticks.push({ at: (at - started) * 1e3, label });
  }
  return ticks;
}

/**
 * @param {{started: number, duration: number}} profile
 * @param {{from: number, to: number}} range
 * @param {number} width
 */
export function timeTicks({ started, duration }, range, width) {
  if (started && duration >= LEAST_FOR_CLOCK) return clockTicks(started, range, width);
  const step = Math.max(1, roundStep((range.to - range.from) / (width / TICK_ROOM)));
  const ticks = [];
  for (let at = Math.ceil(range.from / step) * step; at <= range.to; at += step) {
    ticks.push({ at, label: `${+(at / 1e6).toFixed(6)} s` });
  }
  return ticks;
}
