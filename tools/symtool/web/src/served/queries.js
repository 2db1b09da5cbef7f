// Asks the server for what the state names: as the page's source, or as a file.
/** @import { Scene } from "../app.js" */
/** @import { Profile } from "../model/profile.js" */
/** @import { State } from "../model/state.js" */
/** @import { ServerClient, ServerStatus } from "./client.js" */
import { saveFile } from "../dom.js";
import { DIMENSIONS, exactChoice, filterOf, isThreadName } from "../model/criteria.js";
import { decodeProfile } from "../model/profile.js";
import { Absence } from "../model/source.js";
import { titleMeans } from "../model/thread-identity.js";
import { HTTP, ServerError } from "./client.js";
import { choosePeriod, latestPeriod, periodOf } from "./periods.js";

/**
 * The state's filters as the server takes them: an ID for one among namesakes, and a pod as its
 * containers.
 * @param {Profile} profile
 * @param {State} state
 */
function filterParameters(profile, state) {
  const { sampledOrigins } = profile;
  return DIMENSIONS.filter(({ key }) => state[key]).flatMap((dimension) => {
    const { key, id } = dimension;
    if (key === "pod") {
      const members = sampledOrigins.filter(filterOf(profile, state));
      return [...new Set(members.map(({ container }) => container))].map((c) => ["container", c]);
    }
    if (key === "thread") {
      const titled = !isThreadName(profile, state.thread) &&
        sampledOrigins.find(({ owner }) => titleMeans(state.thread, owner));
      if (!titled) return [[key, state.thread]];
      const needsProcess = titled.owner.sharesTid && titled.pid && !state.process;
      return [[key, String(titled.tid)],
        ...(needsProcess ? [["process", String(titled.pid)]] : [])];
    }
    const one = id && sampledOrigins.find((o) => o[id] && exactChoice(o, dimension) === state[key]);
    return [[key, one ? String(one[id]) : state[key]]];
  });
}

/**
 * @param {State} state
 * @param {string[][]} [more]
 */
function profileRoute(state, more = []) {
  const before = periodOf(state, "before_");
  return `${before ? "diff" : "profile"}?${new URLSearchParams([
    ...(before ? [["before_from", state.before_since], ["before_to", state.before_until]] : []),
    ["from", state.since], ["to", state.until], ...more])}`;
}

/**
 * The part of the period that the chart, the timeline or a span has narrowed the views to.
 * @param {Scene} scene
 */
export function selectedPeriod({ profile: { started, duration }, selection: { range } }) {
  const [from, to] = [Math.max(range.from, 0), Math.min(range.to, duration)];
  return started && from < to && to - from < duration
    ? { since: started + from / 1e3, until: started + to / 1e3 } : undefined;
}

/** @typedef {{route: string, stopper: AbortController, profile: Promise<Profile>}} Load */

export class ServedProfiles {
  #client;
  /** That of the whole period, and one with filters. @type {(Load | undefined)[]} */
  #loads = [];
  /** One sample in how many a profile holds. @type {WeakMap<Profile, number>} */
  thinning = new WeakMap();
  /** The latest that is known. @type {ServerStatus | undefined} */
  status;
  /** Why it could not be had. @type {ServerError | undefined} */
  failure;

  /** @param {ServerClient} client */
  constructor(client) {
    this.#client = client;
  }

  forget() {
    for (const load of this.#loads.splice(0)) load?.stopper.abort();
  }

  /**
   * Keeps the last answer, even a failure, and gives up a request that is no longer wanted.
   * @param {number} slot
   * @param {State} state
   * @param {string[][]} [filters]
   */
  #load(slot, state, filters) {
    const route = profileRoute(state, filters);
    const last = this.#loads[slot];
    if (last?.route === route) return last.profile;
    for (const load of this.#loads.splice(slot)) load?.stopper.abort();
    const stopper = new AbortController();
    const profile = this.#client.request(route, { signal: stopper.signal }).then(async (answer) => {
      const decoded = decodeProfile(await answer.json().catch(() => {
        throw new ServerError(HTTP.unreachable, "the server's answer was cut short");
      }), periodOf(state));
      this.thinning.set(decoded, Number(answer.headers.get("Symtool-Thinning") ?? 1));
      return decoded;
    });
    this.#loads[slot] = { route, stopper, profile };
    return profile;
  }

  /** @param {ServerError} error */
  #absence({ status, message }) {
    const known = this.status;
    if (status === HTTP.unauthorized) return new Absence("This server needs its token.", false);
    if (status === HTTP.notFound) {
      return new Absence(message, false, known?.last_ms ? {
        title: "Show the latest samples",
        act: () => ({
          ...choosePeriod(latestPeriod(this.status ?? known)), before_since: "", before_until: "",
        }),
      } : undefined);
    }
    return new Absence(message, true, { title: "Try again", act: () => (this.forget(), {}) });
  }

  #whyNoPeriod() {
    const { status, failure } = this;
    if (failure) return this.#absence(failure);
    if (!status || status.last_ms) return new Absence("Loading…", false);
    return new Absence(status.recording ? "Profiling has begun. The first samples will appear here."
      : "Nothing is recorded yet. Press “Start profiling”.", false);
  }

  /**
   * A Source. The page filters by itself, unless the server has had to leave samples out: then a
   * second request gets more of those that pass.
   * @param {State} state
   */
  async profileFor(state) {
    if (!periodOf(state)) throw this.#whyNoPeriod();
    try {
      const whole = await this.#load(0, state);
      const filters = this.thinning.get(whole) === 1 ? [] : filterParameters(whole, state);
      return !filters.length ? whole : await this.#load(1, state, filters).catch((error) => {
        if (error.status === HTTP.notFound) return whole; // whose lists can undo the filters
        throw error;
      });
    } catch (error) {
      throw error instanceof ServerError ? this.#absence(error) : error;
    }
  }

  /**
   * Saves what is selected.
   * @param {Scene} scene
   * @param {string} format
   */
  async download(scene, format) {
    const { profile, selection: { span, showInternal }, state } = scene;
    const period = selectedPeriod(scene);
    const answer = await this.#client.request(profileRoute(
      { ...state, ...(period && choosePeriod(period)) },
      [...filterParameters(profile, state), ["format", format],
        ...(span ? [["span", span.name]] : []),
        ...(span?.trace ? [["trace", span.trace]] : []),
        ...(span?.scope.tid && !state.thread ? [["thread", String(span.scope.tid)]] : []),
        ...(span?.scope.pid && !state.process ? [["process", String(span.scope.pid)]] : []),
        ...(showInternal ? [["internals", "1"]] : [])]));
    const [, name] = answer.headers.get("Content-Disposition")?.match(/filename="([^"]+)"/) ?? [];
    saveFile(await answer.blob(), name ?? `profile.${format}`);
  }
}
