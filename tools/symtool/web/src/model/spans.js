// Named periods, such as requests, and whose samples belong to them.
/** @import { Labels, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { decodeTable, getOrAdd, hashText } from "./profile.js";

/**
 * @typedef {object} Span
 * @property {string} name
 * @property {string} trace Or empty.
 * @property {Labels} scope
 * @property {number} from In microseconds, as `to` is. It may lie outside the profile.
 * @property {number} to
 * @property {boolean} isUnended Whether `to` is only where the recording stopped following it.
 */

const SCOPE_KEYS = /** @type {const} */ (
  ["host", "service", "container", "pod", "process", "thread", "virtualThread", "pid", "tid"]);

/** @type {WeakMap<Profile, Span[]>} */
const decodedSpans = new WeakMap();

/**
 * The slowest first. They are decoded only when asked for, so the page opens without them.
 * @param {Profile} profile
 */
export const spansOf = (profile) => getOrAdd(decodedSpans, profile, () => {
  const { strings, spans: { scopes, table, shift } } = profile;
  const { name, trace, scope, at, length, unended } = decodeTable(table, Float64Array);
  return Array.from(at, (from, i) => ({
    name: strings[name[i]],
    trace: strings[trace[i]],
    scope: scopes[scope[i]],
    from: from + shift,
    to: from + shift + length[i],
    isUnended: unended[i] !== 0,
  })).sort((a, b) => b.to - b.from - a.to + a.from || a.from - b.from);
});

/**
 * As scope_covers() in profile/sample.h.
 * @param {Labels} scope
 * @param {Labels} labels
 */
export const scopeCovers = (scope, labels) =>
  SCOPE_KEYS.every((key) => !scope[key] || scope[key] === labels[key]);

/** @param {Span} span */
const spanHash = ({ name, trace, scope, from, to }) =>
  hashText(JSON.stringify([name, trace, scope.pid, scope.tid, to - from])).toString(36);

/**
 * A name for a span that a link can hold, whatever range of a server's recording is loaded.
 * @param {Profile} profile
 * @param {Span} span
 */
export const spanKey = (profile, span) =>
  `${spanHash(span)}.${Math.round(profile.started * 1e3 + span.from)}`;

/**
 * @param {Profile} profile
 * @param {string} key
 */
export function findSpan(profile, key) {
  if (!key) return undefined;
  const [hash, moment] = key.split(".");
  const from = Number(moment) - profile.started * 1e3;
  /** @param {Span} span */
  const miss = (span) => Math.abs(span.from - from); // two documents may round it differently
  return spansOf(profile).filter((span) => miss(span) < 3 && spanHash(span) === hash)
    .sort((a, b) => miss(a) - miss(b))[0];
}

/**
 * The changes of state that open a span on the timeline. They keep the time range for later.
 * @param {Profile} profile
 * @param {Span} span
 * @param {State} state
 */
export const spanOpening = (profile, span, state) => ({
  view: "timeline", span: spanKey(profile, span), from: "", to: "", sample: "", zoom: "",
  ...(!state.span && { outer_from: state.from, outer_to: state.to }),
});

/**
 * The changes of state that close the span, and bring back the time range from before it.
 * @param {State} state
 */
export const spanClosing = (state) =>
  ({ span: "", from: state.outer_from, to: state.outer_to, outer_from: "", outer_to: "" });
