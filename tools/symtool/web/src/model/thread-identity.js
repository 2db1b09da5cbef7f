// Which origins are one thread. A thread is known by its IDs, since its name may change.
/** @import { Labels } from "./profile.js" */

/**
 * @typedef {object} Thread
 * @property {string} key The same in every profile.
 * @property {Labels[]} origins
 * @property {Labels} labels Of an origin with the name that most of its samples have.
 * @property {string[]} names The commonest first.
 * @property {string} address Its IDs in full, as "11 of 10 on web-1". Empty without a TID.
 * @property {boolean} sharesTid Whether a thread of another process or host has the same.
 */

/**
 * Each container may number its processes from 1.
 * @param {Labels} labels
 */
const threadKey = ({ host, container, pid, tid, process, thread }) => JSON.stringify(
  tid ? [host, container, pid, tid] : [host, container, pid, process, thread]);

/** @param {Labels} labels */
const threadAddress = ({ host, container, pid, tid }) => (!tid ? "" : [
  tid, pid && `of ${pid}`, container && `in ${container.slice(0, 12)}`, host && `on ${host}`,
].filter(Boolean).join(" "));

/**
 * @param {Labels[]} origins
 * @param {Float64Array} counts Of each origin's samples.
 * @returns {Thread[]} Of each origin.
 */
export function identifyThreads(origins, counts) {
  /** @type {Map<string, {thread: Thread, names: Map<string, number>}>} */
  const known = new Map();
  const threads = origins.map((labels, origin) => {
    const key = threadKey(labels);
    /** @type {{thread: Thread, names: Map<string, number>}} */
    const entry = known.get(key) ?? {
      thread: {
        key, origins: [], labels, names: [], address: threadAddress(labels), sharesTid: false,
      },
      names: new Map(),
    };
    known.set(key, entry);
    entry.thread.origins.push(labels);
    if (counts[origin]) {
      entry.names.set(labels.thread, (entry.names.get(labels.thread) ?? 0) + counts[origin]);
    }
    return entry.thread;
  });
  /** @type {Map<number, Thread>} */
  const byTid = new Map();
  for (const { thread, names } of known.values()) {
    const { tid } = thread.labels;
    thread.names = [...names].sort(([, a], [, b]) => b - a).map(([name]) => name).filter(Boolean);
    thread.labels = thread.origins.filter((o) => o.thread === thread.names[0]).pop() ??
      thread.labels;
    if (!tid || !names.size) continue;
    const other = byTid.get(tid);
    if (other) other.sharesTid = thread.sharesTid = true;
    byTid.set(tid, thread);
  }
  return threads;
}

/**
 * What the page calls a thread, which is also the value of the filter that picks it.
 * @param {Thread} thread
 */
export const threadTitle = ({ labels: { thread, tid }, address, sharesTid }) =>
  (tid ? `${thread} (${sharesTid ? address : tid})`.trimStart() : thread);

/**
 * Whether a threadTitle() of this profile or of another means this thread. The name in a title
 * counts only where the ID leaves a doubt, since in another period the thread may have another.
 * @param {string} title
 * @param {Thread} thread
 */
export function titleMeans(title, { labels: { tid }, names, address, sharesTid }) {
  if (!tid) return false;
  return title.endsWith(`(${address})`) || (title.endsWith(`(${tid})`) &&
    (!sharesTid || names.some((name) => title === `${name} (${tid})`)));
}
