// What the reader can choose samples by: a measure, labels and a time range.
/** @import { Labels, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { isWaiting } from "./profile.js";

/**
 * Samples that may be added up. One measure is shown at a time.
 * @typedef {object} Measure
 * @property {string} name
 * @property {boolean} waits Whether it includes waiting. Then stacks are put under their states.
 * @property {boolean} [isMixed] Whether it includes running too.
 * @property {(labels: Labels) => boolean} admits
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
 * @param {Labels} labels
 * @param {State} state
 * @param {string} [ignored] The key of a filter to leave out.
 */
export const passesFilters = (labels, state, ignored) => DIMENSIONS.every((dimension) => {
  const choice = state[dimension.key];
  return !choice || dimension.key === ignored || choice === labels[dimension.key] ||
    choice === exactChoice(labels, dimension);
});

/**
 * @param {Profile} profile
 * @returns {Measure[]}
 */
export function measuresOf(profile) {
  const origins = profile.sampledOrigins;
  const events = new Set(origins.filter((o) => !isWaiting(o)).map((origin) => origin.event));
  /** @type {Measure[]} */
  const measures = [...events].map((event) => ({
    name: event || "CPU",
    waits: false,
    admits: (labels) => labels.event === event && !isWaiting(labels),
  }));
  if (origins.some(isWaiting)) {
    const [running] = measures;
    measures.push({ name: "Waiting", waits: true, admits: isWaiting });
    if (events.size === 1) {
      /** @param {Labels} labels */
      const admits = (labels) => isWaiting(labels) || running.admits(labels);
      measures.push({ name: "CPU and waiting", waits: true, isMixed: true, admits });
    }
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
