// Asks the server for what the state names: as the page's source, or as a file.
/** @import { Scene } from "../app.js" */
/** @import { Profile } from "../model/profile.js" */
/** @import { State } from "../model/state.js" */
/** @import { ServerClient, ServerStatus } from "./client.js" */
/** @import { Period } from "./periods.js" */
import { saveFile } from "../dom.js";
import { decodeProfile } from "../model/profile.js";
import { Absence } from "../model/source.js";
import { HTTP, ServerError } from "./client.js";
import { filterParameters, profileRoute, sceneParameters, selectedPeriod } from "./parameters.js";
import { chooseLatest, followsClock, MINUTE_MS, periodOf, periodUntilNow } from "./periods.js";

/**
 * @typedef {object} Load
 * @property {string} route
 * @property {AbortController} stopper
 * @property {Promise<Profile>} profile
 * @property {number} storedMs The end of what was stored when it was asked for.
 * @property {ServerError} [error]
 *
 * @typedef {(Load | undefined)[]} Loads That of the whole period, and one with filters.
 *
 * @typedef {object} Answer What the server says of a profile.
 * @property {Period} period
 * @property {Period | undefined} before
 * @property {number} thinning One sample in how many it holds.
 * @property {string} snapshot Names the samples that were stored by then.
 *
 * @typedef {object} Following Where a period that follows the clock stands.
 * @property {string} since
 * @property {Period} period
 * @property {number} storedMs
 * @property {number} restsUntil By performance.now().
 * @property {Loads} upcoming Those of the next period, while they are under way.
 */

/** The pause between two queries for a period that follows the clock, to spare the server. */
const REST = { leastMs: 900, ofLength: 1 / 120, ofQuery: 10 };

/** @param {Loads} loads */
function giveUp(loads, from = 0) {
  for (const load of loads.splice(from)) load?.stopper.abort();
}

export class ServedProfiles {
  #client;
  /** @type {Loads} */
  #loads = [];
  /** @type {Following | undefined} */
  #following;
  /** @type {WeakMap<Profile, Answer>} */
  answers = new WeakMap();
  /** The latest that is known. @type {ServerStatus | undefined} */
  status;
  /** Why it could not be had. @type {ServerError | undefined} */
  failure;

  /** @param {ServerClient} client */
  constructor(client) {
    this.#client = client;
  }

  /** Has the next request start afresh, and a period that follows the clock catch up. */
  forget() {
    giveUp(this.#loads);
    this.#stopFollowing();
  }

  #stopFollowing() {
    giveUp(this.#following?.upcoming ?? []);
    this.#following = undefined;
  }

  /**
   * @param {string} since
   * @param {ServerStatus} status
   * @returns {Following}
   */
  #follow(since, status) {
    const period = periodUntilNow(since, status, this.#client.now);
    const rest = Math.max(REST.leastMs, (period.until - period.since) * REST.ofLength);
    return {
      since, period, storedMs: status.last_ms, restsUntil: performance.now() + rest, upcoming: [],
    };
  }

  /**
   * The state's period, with fixed ends. One that follows the clock moves only in advance().
   * @param {State} state
   */
  periodFor(state) {
    const isFollowing = followsClock(state);
    if (!isFollowing || this.#following?.since !== state.since) this.#stopFollowing();
    if (!isFollowing || !this.status?.last_ms) return periodOf(state);
    return (this.#following ??= this.#follow(state.since, this.status)).period;
  }

  /**
   * Moves a period that follows the clock, once its new samples have come, so that the page is
   * never without any. Says whether it did.
   * @param {State} state
   * @param {() => boolean} isInUse Whether a change would disturb the reader just now.
   */
  async advance(state, isInUse) {
    const { status } = this;
    const last = this.#following;
    const began = performance.now();
    if (!last || !status || last.upcoming.length || status.last_ms === last.storedMs ||
      (status.recording && began < last.restsUntil) || isInUse()) return false;
    const next = this.#follow(last.since, status);
    const hasCome = await this.#gather(last.upcoming, state, next.period).then(() => true,
      (error) => error.status === HTTP.notFound);
    const loads = last.upcoming.splice(0);
    last.restsUntil = next.restsUntil =
      Math.max(next.restsUntil, began + REST.ofQuery * (performance.now() - began));
    if (!hasCome || last !== this.#following || isInUse()) return false;
    giveUp(this.#loads);
    [this.#loads, this.#following] = [loads, next];
    return true;
  }

  /**
   * Whether the period could not be had for a reason that may since have gone.
   * @param {State} state
   */
  isWorthRetrying(state) {
    const { error, storedMs = 0 } = this.#loads.find((load) => load?.error) ?? {};
    if (error?.status !== HTTP.notFound) {
      return [HTTP.unreachable, HTTP.unauthorized, HTTP.busy].includes(error?.status ?? NaN);
    }
    const until = periodOf(state)?.until ?? -Infinity; // a wait is written when it ends
    return storedMs < until + MINUTE_MS && storedMs !== this.status?.last_ms;
  }

  /**
   * Keeps the last answer, even a failure, and gives up a request that is no longer wanted.
   * @param {Loads} loads
   * @param {number} slot
   * @param {Pick<Answer, "period" | "before">} periods
   * @param {string[][]} filters
   */
  #load(loads, slot, { period, before }, filters) {
    const route = profileRoute(period, before, filters);
    if (loads[slot]?.route === route) return loads[slot].profile;
    giveUp(loads, slot);
    const stopper = new AbortController();
    const profile = this.#client.request(route, { signal: stopper.signal }).then(async (answer) => {
      const decoded = decodeProfile(await answer.json().catch(() => {
        throw new ServerError(HTTP.unreachable, "the server's answer was cut short");
      }), period);
      this.answers.set(decoded, {
        period, before, thinning: Number(answer.headers.get("Symtool-Thinning") ?? 1),
        snapshot: answer.headers.get("Symtool-Snapshot") ?? "",
      });
      return decoded;
    });
    /** @type {Load} */
    const load = (loads[slot] = { route, stopper, profile, storedMs: this.status?.last_ms ?? 0 });
    profile.catch((error) => (load.error = error));
    return profile;
  }

  /**
   * The page filters by itself, unless the server has had to leave samples out: then a second
   * request gets more of those that pass.
   * @param {Loads} loads
   * @param {State} state
   * @param {Period} period
   */
  async #gather(loads, state, period) {
    const periods = { period, before: periodOf(state, "before_") };
    const whole = await this.#load(loads, 0, periods, []);
    const filters = this.answers.get(whole)?.thinning === 1 ? [] : filterParameters(whole, state);
    return !filters.length ? whole : this.#load(loads, 1, periods, filters).catch((error) => {
      if (error.status === HTTP.notFound) return whole; // whose lists can undo the filters
      throw error;
    });
  }

  /** @param {ServerError} error */
  #absence({ status, message }) {
    const known = this.status;
    if (status === HTTP.unauthorized) return new Absence("This server needs its token.", false);
    if (status !== HTTP.notFound) {
      return new Absence(message, true, { title: "Try again", act: () => (this.forget(), {}) });
    }
    if (this.#following && known?.recording) {
      return new Absence(`${message} New ones will appear here.`, false);
    }
    return new Absence(message, false, known?.last_ms ? {
      title: "Show the latest samples", act: () => chooseLatest(this.status ?? known),
    } : undefined);
  }

  #whyNoPeriod() {
    const { status, failure } = this;
    if (failure) return this.#absence(failure);
    if (!status || status.last_ms) return new Absence("Loading…", false);
    if (status.target_state !== "alive") return new Absence("Nothing was recorded.", false);
    return new Absence(status.recording ? "Profiling has begun. The first samples will appear here."
      : "Nothing is recorded yet. Press “Start profiling”.", false);
  }

  /**
   * A Source.
   * @param {State} state
   */
  async profileFor(state) {
    const period = this.periodFor(state);
    if (!period) throw this.#whyNoPeriod();
    return this.#gather(this.#loads, state, period).catch((error) => {
      throw error instanceof ServerError ? this.#absence(error) : error;
    });
  }

  /**
   * Saves what the scene shows, without the samples that have reached the disk since.
   * @param {Scene} scene
   * @param {string} format
   */
  async download(scene, format) {
    const { period, before, snapshot } = /** @type {Answer} */ (this.answers.get(scene.profile));
    if (!scene.selection.duration && scene.selection.isNarrowed) {
      throw new Error("The selected time lies outside the period.");
    }
    const answer = await this.#client.request(profileRoute(selectedPeriod(scene) ?? period, before,
      [...sceneParameters(scene), ["snapshot", snapshot], ["format", format]]));
    const [, name] = answer.headers.get("Content-Disposition")?.match(/filename="([^"]+)"/) ?? [];
    saveFile(await answer.blob(), name ?? `profile.${format}`);
  }
}
