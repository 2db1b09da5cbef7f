// What the page shows, as the parameters of a query.
/** @import { Scene } from "../app.js" */
/** @import { Labels, Profile } from "../model/profile.js" */
/** @import { State } from "../model/state.js" */
/** @import { Period } from "./periods.js" */
import { DIMENSIONS, exactChoice, isThreadName } from "../model/criteria.js";
import { chosenGrouping } from "../model/groups.js";
import { ALL_LANGUAGES, chosenLanguages } from "../model/languages.js";
import { titleMeans } from "../model/thread-identity.js";

/**
 * @param {Partial<Labels>} labels
 * @param {(keyof Labels)[]} keys
 */
const exactly = (labels, keys) => keys.map((key) => ["exact", `${key}:${labels[key]}`]);

/**
 * The state's filters, as filterOf() applies them.
 * @param {Profile} profile
 * @param {State} state
 */
export function filterParameters(profile, state) {
  const { sampledOrigins } = profile;
  return DIMENSIONS.filter(({ key }) => state[key]).flatMap((dimension) => {
    const { key, id } = dimension;
    if (key === "thread" && !isThreadName(profile, state.thread)) {
      const titled = sampledOrigins.find(({ owner }) => titleMeans(state.thread, owner));
      if (titled) {
        return exactly(titled,
          titled.owner.sharesTid ? ["tid", "pid", "container", "host"] : ["tid"]);
      }
    }
    const one = id && sampledOrigins.find((o) => o[id] && exactChoice(o, dimension) === state[key]);
    return one ? exactly(one, [key, id]) : exactly({ [key]: state[key] }, [key]);
  });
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

/**
 * The timeline and the list of spans show every state, whatever the measure.
 * @param {Scene} scene
 */
function measureParameters({ selection: { measure, measures }, view }) {
  if (view.showsAllStates || measure.isMixed || measures.length === 1) return [];
  if (measure.waits) return [["measure", "waiting"]];
  const hasEvents = measures.filter(({ waits }) => !waits).length > 1;
  return [["measure", "cpu"],
    ...(hasEvents ? [["exact", `event:${measure.name === "CPU" ? "" : measure.name}`]] : [])];
}

/**
 * All but the time.
 * @param {Scene} scene
 */
export function sceneParameters(scene) {
  const { profile, selection: { scope, showInternal, comparison }, state } = scene;
  const languages = chosenLanguages(profile, state);
  const scoped = DIMENSIONS.flatMap(({ key, id }) => (id ? [key, id] : [key]));
  return [
    ...filterParameters(profile, state),
    ...(scope ? exactly(scope, scoped.filter((key) => scope[key])) : []),
    ...measureParameters(scene),
    ...(showInternal ? [["internals", "1"]] : []),
    ...(languages === ALL_LANGUAGES ? [] : languages.split(",").map((one) => ["language", one])),
    ["by", chosenGrouping(profile, state)],
    ...(comparison ? [["compare", comparison.basis]] : []),
  ];
}

/**
 * @param {Period} period
 * @param {Period | undefined} before
 * @param {string[][]} more
 */
export function profileRoute(period, before, more) {
  /** @type {(ends: Period, side: string) => string[][]} */
  const times = ({ since, until }, side) =>
    [[`${side}from`, since.toFixed(3)], [`${side}to`, until.toFixed(3)]];
  return `${before ? "diff" : "profile"}?${new URLSearchParams(
    [...(before ? times(before, "before_") : []), ...times(period, ""), ...more])}`;
}
