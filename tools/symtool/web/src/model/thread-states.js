// What a thread can be doing, as docs/sampling.md lists it.
/** @import { Labels } from "./profile.js" */

/** @typedef {{name: string, color: string, meaning: string}} ThreadState */

/**
 * Neighbours differ in lightness as well as hue, for those who can't tell colours apart.
 * @type {ThreadState[]}
 */
export const THREAD_STATES = [
  { name: "running", color: "#3fb27f", meaning: "On a CPU" },
  { name: "runqueue", color: "#f5d04c", meaning: "Ready to run, but without a CPU" },
  { name: "lock", color: "#ee7468", meaning: "Waiting for a lock that another thread holds" },
  { name: "gil", color: "#f7b2cf", meaning: "Waiting for Python's global interpreter lock" },
  { name: "condition", color: "#c9d3a3", meaning: "Waiting to be notified, as an idle pool does" },
  { name: "file", color: "#b48ae8", meaning: "Waiting for a file, a pipe or a disk" },
  { name: "network", color: "#539ff0", meaning: "Waiting for a socket" },
  { name: "poll", color: "#a5dbe6", meaning: "Waiting in poll, select or epoll" },
  { name: "sleep", color: "#aab4c8", meaning: "Sleeping" },
  { name: "await", color: "#7d8fd6", meaning: "An async task that is suspended" },
  { name: "other", color: "#d6b696", meaning: "Waiting for something else" },
];

/**
 * Its place in THREAD_STATES.
 * @param {Labels} labels
 */
export function stateNumber({ state }) {
  const number = THREAD_STATES.findIndex(({ name }) => name === (state || "running"));
  return number < 0 ? THREAD_STATES.length - 1 : number;
}
