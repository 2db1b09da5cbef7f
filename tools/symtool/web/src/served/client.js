// The routes of `symtool serve`, which docs/serve.md describes. Times are milliseconds since 1970.

/**
 * @typedef {object} ServerStatus
 * @property {string} host
 * @property {string} target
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
 */

export const HTTP = { unreachable: 0, unauthorized: 401, notFound: 404 };

const TOKEN_KEY = "symtool token";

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

  /** Takes a token out of the address, so that a link that is copied from there holds none. */
  constructor() {
    const [, token] = location.hash.match(/[#&]token=([^&]*)/) ?? [];
    if (token === undefined) return;
    // A token in base64 has plus signs, which are not spaces.
    this.token = new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "";
    history.replaceState(null, "", location.hash.replace(/(?<=[#&])token=[^&]*&?/, ""));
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
   * @param {"status" | "start" | "stop"} route
   * @returns {Promise<ServerStatus>}
   */
  async status(route = "status") {
    return (await this.request(route, { method: route === "status" ? "GET" : "POST" })).json();
  }

  /**
   * @param {number} buckets
   * @returns {Promise<Overview>}
   */
  async overview(buckets) {
    return (await this.request(`overview?buckets=${buckets}`)).json();
  }
}
