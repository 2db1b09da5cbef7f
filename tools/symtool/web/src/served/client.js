// The routes of `symtool serve`, which docs/serve.md describes. Times are milliseconds since 1970.
/** @import { Period } from "./periods.js" */

/**
 * @typedef {object} ServerStatus
 * @property {string} host
 * @property {string} target
 * @property {"alive" | "exited" | "none"} target_state
 * @property {number} exited_ms
 * @property {string} mode
 * @property {number} frequency
 * @property {boolean} recording
 * @property {number} now_ms
 * @property {number} first_ms Of what is stored, or 0.
 * @property {number} last_ms
 * @property {number} bytes
 * @property {number} max_bytes
 * @property {string} error
 * @property {{waiting: number, dropped: number, error: string} | null} push
 *
 * @typedef {object} Overview
 * @property {number} from_ms
 * @property {number} to_ms
 * @property {number} step_ms
 * @property {number[]} cpu_ms Of each step.
 * @property {number[]} recorded_ms
 * @property {number[]} peak_cpus Of the step's busiest file.
 * @property {number[]} peak_at_ms
 */

export const HTTP = { unreachable: 0, unauthorized: 401, notFound: 404, busy: 503 };

const TOKEN_KEY = "symtool token";
/** A server that hangs still takes connections. A query has no such limit, since it may be long. */
const PATIENCE_MS = { looking: 6e3, steering: 15e3 };

export class ServerError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message.replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/(?<!\.)$/, "."));
    this.status = status;
  }
}

/** @param {() => string | null | void} use It fails where the browser allows no storage. */
function withStorage(use) {
  try {
    return use() ?? "";
  } catch {
    return "";
  }
}

export class ServerClient {
  #token = withStorage(() => sessionStorage.getItem(TOKEN_KEY));

  /** The server's time less performance.now(). */
  #clockOffset = 0;
  /** Called when a token is added to the address of an open page. */
  onToken = () => {};

  /** Its listener comes before the page's own, so that nothing else sees a token in the address. */
  constructor() {
    this.#takeToken();
    addEventListener("popstate", () => this.#takeToken());
  }

  /** Takes a token out of the address, so that a link that is copied from there holds none. */
  #takeToken() {
    const [, token] = (location.search + location.hash).match(/[?#&]token=([^#&]*)/) ?? [];
    if (token === undefined) return;
    // A token in base64 has plus signs, which are not spaces.
    this.token = new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "";
    const rest = location.hash.replace(/[?#&]token=[^#&]*/g, "").replace(/^[#&]/, "");
    history.replaceState(null, "", `${location.pathname}#${rest}`);
    this.onToken();
  }

  /** By the server's clock. */
  get now() {
    return Math.floor(performance.now() + this.#clockOffset);
  }

  get token() {
    return this.#token;
  }

  /** It lasts as long as the tab. */
  set token(token) {
    this.#token = token.trim().replace(/[^!-~]/g, "?"); // a header can't hold the others
    withStorage(() => sessionStorage.setItem(TOKEN_KEY, this.#token));
  }

  /**
   * @param {string} route With its query.
   * @param {RequestInit} [options]
   */
  async request(route, options) {
    const headers = new Headers(this.#token ? { Authorization: `Bearer ${this.#token}` } : {});
    const response = await fetch(`api/v1/${route}`, { ...options, headers }).catch(() => {
      throw new ServerError(HTTP.unreachable, "the server does not answer");
    });
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    throw new ServerError(response.status, String(error ?? `the answer was ${response.status}`));
  }

  /**
   * @param {string} route
   * @param {"GET" | "POST"} method
   */
  async #askBriefly(route, method) {
    const signal = AbortSignal.timeout(PATIENCE_MS[method === "GET" ? "looking" : "steering"]);
    return (await this.request(route, { method, signal })).json().catch(() => {
      throw new ServerError(HTTP.unreachable,
        signal.aborted ? "the server does not answer" : "the answer is not one of symtool's");
    });
  }

  /** @returns {Promise<ServerStatus>} */
  async status() {
    const status = await this.#askBriefly("status?watching=1", "GET");
    this.#clockOffset = status.now_ms - performance.now();
    return status;
  }

  /** @param {"start" | "stop"} route */
  steer(route) {
    return this.#askBriefly(route, "POST");
  }

  /**
   * @param {number} buckets
   * @param {Period} period
   * @returns {Promise<Overview>}
   */
  overview(buckets, { since, until }) {
    return this.#askBriefly(
      `overview?buckets=${buckets}&peaks=1&from=${since}&to=${until}`, "GET");
  }
}
