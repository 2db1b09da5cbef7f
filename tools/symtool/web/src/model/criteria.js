// What the reader can choose samples by: a measure, labels and a time range.
/** @import { Labels, Origin, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { isWaiting } from "./profile.js";
import { threadTitle, titleMeans } from "./thread-identity.js";

/**
 * What a sum of samples is given in: time, a unit, or with neither, their number.
 * @typedef {{isTimed: boolean, unit: string}} Scale
 *
 * Samples that may be added up. One measure is shown at a time.
 * @typedef {object} Measure
 * @property {string} name
 * @property {boolean} waits Whether it includes waiting. Then stacks are put under their states.
 * @property {boolean} [isMixed] Whether it includes running too.
 * @property {(origin: Origin) => boolean} admits
 * @property {boolean} isTimed Whether the time of every sample is known.
 * @property {string} unit Of every sample's weight, if they are not timed. Or empty.
 *
 * @typedef {object} Dimension
 * @property {"host" | "service" | "container" | "pod" | "process" | "thread"} key
 * @property {string} title
 * @property {"pid" | "tid"} [id] Tells apart those with the same name.
 */

/** @type {Dimension[]} */
export const DIMENSIONS = [
  { key: "host", title: "Host" },
  { key: "service", title: "Service" },
  { key: "container", title: "Container" },
  { key: "pod", title: "Pod" },
  { key: "process", title: "Process", id: "pid" },
  { key: "thread", title: "Thread", id: "tid" },
];

/**
 * The value of a filter that picks this one process or thread among its namesakes.
 * @param {Labels} labels
 * @param {Dimension} dimension
 */
export const exactChoice = (labels, { key, id }) =>
  id && labels[id] ? `${labels[key]} (${labels[id]})`.trimStart() : labels[key];

/**
 * An origin's value in a dimension, as the page shows it.
 * @param {Origin} origin
 * @param {Dimension} dimension
 */
export const exactValue = (origin, dimension) =>
  (dimension.key === "thread" ? threadTitle(origin.owner) : exactChoice(origin, dimension));

/**
 * Whether a choice in the thread filter is a name, which keeps the samples that were taken under
 * it. Any other choice is a thread's title, and keeps that thread under all its names.
 * @param {Profile} profile
 * @param {string} choice
 */
export const isThreadName = ({ origins }, choice) => origins.some((o) => o.thread === choice);

/**
 * Says whether an origin passes the filters.
 * @param {Profile} profile
 * @param {State} state
 * @param {string} [ignored] The key of a filter to leave out.
 * @returns {(origin: Origin) => boolean}
 */
export function filterOf(profile, state, ignored) {
  const used = DIMENSIONS.filter(({ key }) => state[key] && key !== ignored);
  const byTitle = state.thread && !isThreadName(profile, state.thread);
  return (origin) => used.every((dimension) => {
    const choice = state[dimension.key];
    if (dimension.key !== "thread") {
      return choice === origin[dimension.key] || choice === exactChoice(origin, dimension);
    }
    return byTitle ? titleMeans(choice, origin.owner) : choice === origin.thread;
  });
}

/**
 * The changes of state that keep one thread.
 * @param {Origin} origin
 */
export function threadChoice(origin) {
  const [process, thread] = DIMENSIONS.filter(({ id }) => id).map((d) => exactValue(origin, d));
  const keepsProcessName = origin.owner.origins.every((other) => other.process === origin.process);
  return { host: origin.host, process: keepsProcessName ? process : "", thread };
}

/**
 * @param {Origin[]} origins
 * @param {Omit<Measure, keyof Scale>} measure
 * @returns {Measure}
 */
function withScale(origins, measure) {
  const members = origins.filter(measure.admits);
  const isTimed = members.every((origin) => origin.isTimed);
  const { unit } = members[0];
  const hasUnit = !isTimed && members.every((origin) => origin.isWeighed && origin.unit === unit);
  return { ...measure, isTimed, unit: hasUnit ? unit : "" };
}

/**
 * @param {Profile} profile
 * @returns {Measure[]}
 */
export function measuresOf({ sampledOrigins: origins }) {
  const names = new Set(origins.filter((o) => !isWaiting(o)).map((origin) => origin.measure));
  const measures = [...names].map((name) => withScale(origins,
    { name, waits: false, admits: (origin) => origin.measure === name && !isWaiting(origin) }));
  if (!origins.some(isWaiting)) return measures;
  measures.push(withScale(origins, { name: "Waiting", waits: true, admits: isWaiting }));
  if (names.size === 1 && !measures[0].unit && !measures[1].unit) {
    measures.push(withScale(origins,
      { name: "CPU and waiting", waits: true, isMixed: true, admits: () => true }));
  }
  return measures;
}

/**
 * In microseconds. It includes `from`, and not `to`.
 * @param {Profile} profile
 * @param {State} state
 */
export function rangeOf({ duration }, state) {
  /** @type {(seconds: string, otherwise: number) => number} */
  const parse = (seconds, otherwise) => duration && seconds && Number.isFinite(Number(seconds))
    ? Math.round(Number(seconds) * 1e6) : otherwise;
  return { from: parse(state.from, -Infinity), to: parse(state.to, Infinity) };
}
