// The spans, slowest first, and what their threads did meanwhile.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Labels, Profile } from "../model/profile.js" */
/** @import { SampleSelection } from "../model/selection.js" */
/** @import { Span } from "../model/spans.js" */
/** @import { Tally } from "../model/tally.js" */
import { element, fill } from "../dom.js";
import {
  formatCount, formatOffset, formatSamples, formatSpanLength, formatSum, qualify,
} from "../format.js";
import { DIMENSIONS, exactChoice, exactValue, filterOf, rangeOf } from "../model/criteria.js";
import { Lanes } from "../model/lanes.js";
import { getOrAdd, isWaiting } from "../model/profile.js";
import { scopeCovers, spanOpening, spansOf } from "../model/spans.js";
import { addTally, areFew, emptyTally } from "../model/tally.js";
import { THREAD_STATES } from "../model/thread-states.js";
import { meter, swatch } from "../parts/widgets.js";
import { moreRow, rowOpener, ROWS_AT_ONCE, tableHolder, wideRow } from "./table.js";

const WAITED_THROUGHOUT = 0.99; // of a span's length

/**
 * Those in the time range, of threads that pass the filters, whose name or trace holds the text.
 * @param {Scene} scene
 */
function listedSpans({ profile, state }) {
  const { from, to } = rangeOf(profile, state);
  const text = state.spans.trim().toLowerCase();
  const isFiltered = DIMENSIONS.some(({ key }) => state[key]);
  const passing = profile.sampledOrigins.filter(filterOf(profile, state));
  /** @type {Map<Labels, boolean>} */
  const scopes = new Map();
  return spansOf(profile).filter((span) => span.to >= from && span.from < to &&
    (!text || span.name.toLowerCase().includes(text) || span.trace.toLowerCase().includes(text)) &&
    (!isFiltered || getOrAdd(scopes, span.scope,
      () => passing.some((origin) => scopeCovers(span.scope, origin)))));
}

/** @param {Scene} scene */
function countSpans(scene) {
  const [listed, all] = [listedSpans(scene).length, spansOf(scene.profile).length];
  return `${listed < all ? `${formatCount(listed)} of ` : ""}${formatCount(all)}`;
}

/**
 * @param {Profile} profile
 * @param {Labels} scope
 */
function describeScope(profile, scope) {
  const named = profile.sampledOrigins.find((origin) => scopeCovers(scope, origin));
  const dimension =
    [...DIMENSIONS].reverse().find(({ key, id }) => scope[key] || (id && scope[id]));
  if (!dimension) return "All threads";
  const name = named && dimension.id && scope[dimension.id]
    ? exactValue(named, dimension) : exactChoice(scope, dimension);
  return dimension.key === "thread" ? name : `All of ${name}`;
}

/**
 * A bar of the states' shares, and the largest in words. Running is left out if it is counted in a
 * unit of its own.
 * @param {SampleSelection} selection
 * @param {Tally[]} tallies
 */
function stateBar(selection, tallies) {
  const scale = selection.stateScale(true);
  const parts = THREAD_STATES.map((state, i) => (
    { ...state, tally: tallies[i], sum: scale.isTimed ? tallies[i].time : tallies[i].count }))
    .filter(({ sum }, i) => sum && (i || !selection.running.unit));
  const whole = parts.reduce((total, { sum }) => total + sum, 0);
  const title = parts.map(({ name, tally }) => `${name}: ${formatSum(scale, tally)}`).join("\n");
  const [most] = [...parts].sort((a, b) => b.sum - a.sum);
  const estimated = parts.some(({ tally }) => tally.estimated);
  return most && element("span", { class: "states", title },
    element("b", {}, ...parts.map(({ color, sum }) => {
      const part = swatch(color);
      part.style.width = `${100 * sum / whole}%`;
      return part;
    })), `${most.name} ${qualify({ estimated }, `${Math.round(100 * most.sum / whole)}%`)}`);
}

/**
 * @param {Update} update
 * @returns {View}
 */
export function createSpansView(update) {
  const holder = tableHolder("spans");
  let limit = ROWS_AT_ONCE;

  /**
   * @param {Scene} scene
   * @param {Span} span
   * @param {number} longest
   * @param {boolean} hasWaits
   */
  function spanRow({ profile, selection, state }, span, longest, hasWaits) {
    const passes = filterOf(profile, state);
    const sums = Lanes.of(profile).stateSums(span, profile.origins.map((origin) =>
      scopeCovers(span.scope, origin) && selection.accompanies(origin) && passes(origin)));
    const length = span.to - span.from;
    const waiting = emptyTally();
    for (const sum of sums.slice(1)) addTally(waiting, sum);
    const opening = spanOpening(profile, span, state);
    const [running] = sums;
    // No sample shows that a thread did not run. Only waits that fill its span do.
    const isRough = selection.stateScale(false).isTimed && (areFew(running.count) ||
      (!running.count && !(span.scope.tid && waiting.time >= WAITED_THROUGHOUT * length * 1e3)));
    if (isRough) running.estimated ||= running.count || 1;
    const row = element("tr", { class: span === selection.span ? "row open" : "row" },
      element("td", { class: "figure", title: span.isUnended && "It had not ended" },
        meter(length / longest || 0, formatSpanLength(span))),
      element("td", { class: "main" }, rowOpener(opening.span, undefined, () => {},
        element("span", { class: "name", title: span.name }, span.name))),
      element("td", { class: "figure" }, formatSum(selection.stateScale(false), running),
        isRough && element("span", { class: "few" }, ` (${formatSamples(running.count)})`)),
      hasWaits && element("td", { class: "figure" },
        formatSum(selection.stateScale(true), waiting)),
      hasWaits && element("td", {}, stateBar(selection, sums)),
      element("td", { class: "figure place" }, formatOffset(span.from)),
      element("td", { class: "place" }, describeScope(profile, span.scope)),
      element("td", { class: "place trace", title: span.trace }, span.trace));
    // Selecting a trace ID to copy it ends in a click too.
    row.addEventListener("click", ({ detail }) =>
      (!detail || getSelection()?.isCollapsed) && update(opening));
    return row;
  }

  /** @param {Scene} scene */
  function render(scene) {
    const spans = listedSpans(scene);
    const hasWaits = scene.profile.sampledOrigins.some(isWaiting);
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        element("th", { "class": "figure", "aria-sort": "descending" }, "Duration"),
        element("th", { class: "main" }, "Span"),
        element("th", { class: "figure" }, scene.selection.running.unit || "CPU"),
        hasWaits && element("th", { class: "figure" }, "Waiting"),
        hasWaits && element("th", {}, "States"),
        element("th", { class: "figure place" }, "Start"),
        element("th", { class: "place" }, "Thread"),
        element("th", { class: "place" }, "Trace"))),
      element("tbody", {},
        ...spans.slice(0, limit).map(
          (span) => spanRow(scene, span, spans[0].to - spans[0].from, hasWaits)),
        !spans.length && wideRow({ class: "more" }, "No span matches."),
        moreRow(spans.length - limit, () => {
          limit += 5 * ROWS_AT_ONCE;
          update({});
        }))));
  }
  return {
    id: "spans",
    title: "Spans",
    showsAllStates: true,
    suits: (profile) => profile.spans.scopes.length > 0 && profile.duration > 0,
    search: { key: "spans", placeholder: "Filter by name or trace ID", describe: countSpans },
    element: holder,
    render,
  };
}
