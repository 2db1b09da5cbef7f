// The part of a profile that the timeline shows, in microseconds, as it is zoomed and panned.
/** @import { Scene } from "../app.js" */
import { rangeOf } from "../model/criteria.js";

const LEAST_RANGE = 20;
const SPAN_MARGIN = 0.08;

export class TimelineRange {
  /**
   * The state's range. Without one, all there is, or the open span and a margin.
   * @param {Scene} scene
   */
  constructor({ profile, selection: { span }, state }) {
    const margin = span ? Math.max((span.to - span.from) * SPAN_MARGIN, LEAST_RANGE) : 0;
    const home = span
      ? { from: span.from - margin, to: span.to + margin } : { from: 0, to: profile.duration };
    const { from, to } = rangeOf(profile, state);
    this.limits = { from: Math.min(0, home.from), to: Math.max(profile.duration, home.to) };
    this.hasSpan = span !== undefined;
    const around = state.from || state.to ? this.limits : home;
    this.from = Math.max(from, around.from);
    this.to = Math.min(to, around.to);
    this.set(this.from, this.length);
  }

  get length() {
    return this.to - this.from;
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  set(from, length) {
    const { limits } = this;
    const kept = Math.min(Math.max(length, LEAST_RANGE), limits.to - limits.from);
    this.from = Math.max(limits.from, Math.min(from, limits.to - kept));
    this.to = this.from + kept;
  }

  /**
   * @param {number} factor Of its length.
   * @param {number} [at] The moment that stays in its place.
   */
  zoom(factor, at = this.from + this.length / 2) {
    const length = Math.max(this.length * factor, LEAST_RANGE);
    this.set(at - (at - this.from) * length / this.length, length);
  }

  /** @param {number} share Of its length. */
  pan(share) {
    this.set(this.from + share * this.length, this.length);
  }

  /** As the state holds it. An end that is the profile's is left open, so its sample counts. */
  get asState() {
    const digits = Math.max(0, Math.min(6, 9 - Math.floor(Math.log10(this.length))));
    /** @type {(at: number, limit: number) => string} */
    const seconds = (at, limit) =>
      (Math.abs(at - limit) < 1 && !this.hasSpan ? "" : String(+(at / 1e6).toFixed(digits)));
    return { from: seconds(this.from, this.limits.from), to: seconds(this.to, this.limits.to) };
  }
}
