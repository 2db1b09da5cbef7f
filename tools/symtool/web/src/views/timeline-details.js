// What there is to say about a mark or a span of the timeline, and its legend.
/** @import { Scene, Update } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Span } from "../model/spans.js" */
import { button, element } from "../dom.js";
import {
  formatCount, formatMoment, formatOffset, formatSamples, formatSpanLength, formatTime,
} from "../format.js";
import { DIMENSIONS, exactChoice } from "../model/criteria.js";
import { Lanes } from "../model/lanes.js";
import { isWaiting, walkStack } from "../model/profile.js";
import { stateNumber, THREAD_STATES } from "../model/thread-states.js";
import { tooltipTable } from "../parts/tooltip.js";
import { frameList, swatch } from "../parts/widgets.js";

const TOOLTIP_FRAMES = 5;

const TIMELINE_HELP = [
  ["Click", "Show the stack"],
  ["Drag", "Pan"],
  ["Shift + drag", "Zoom to a range"],
  ["Ctrl + wheel", "Zoom, as + and − do"],
  ["Arrow keys", "Go from sample to sample"],
  ["A blank", "No sample covers that time"],
];

export const timelineHelp = () => element("dl", {}, ...TIMELINE_HELP.flatMap(
  ([gesture, effect]) => [element("dt", {}, gesture), element("dd", {}, effect)]));

/**
 * @param {Scene} scene
 * @param {number} mark
 */
function markFacts({ profile, selection }, mark) {
  const lanes = Lanes.of(profile);
  const origin = lanes.originOf(mark);
  const { name, color } = THREAD_STATES[stateNumber(origin)];
  const count = profile.samples.count[lanes.sample[mark]];
  const time = formatTime(lanes.time[mark] * 1e3);
  const at = lanes.momentOf(mark);
  const waits = isWaiting(origin);
  const length = formatTime((lanes.end[mark] - lanes.start[mark]) * 1e3);
  const [process, thread] = DIMENSIONS.filter(({ id }) => id).map((d) => exactChoice(origin, d));
  /** @type {number[]} */
  const frames = [];
  walkStack(profile, profile.cells.stack[lanes.cell[mark]], selection.showInternal,
    (frame) => frames.push(frame));
  const amount = waits ? lanes.time[mark] && `waited ${length}`
    : formatSamples(count) + (lanes.time[mark] ? `, ${time} of CPU` : "");
  return {
    heading: element("h3", {}, swatch(color), origin.state || name,
      amount ? element("span", {}, amount) : ""),
    rows: [
      [waits ? "From" : "At", formatOffset(at)],
      ...(profile.started ? [["", formatMoment(profile.started + at / 1e3)]] : []),
      ...(waits && count > 1 ? [["Stands for", `${formatCount(count)} waits, ${time}`]] : []),
      ["Thread", thread],
      ["Process", process],
    ].filter(([, value]) => value),
    frames: frames.reverse(),
    filters: { host: origin.host, process, thread },
    measure: selection.measures.find(({ admits }) => admits(origin))?.name,
  };
}

/**
 * @param {Scene} scene
 * @param {number} mark
 */
export function markTooltip(scene, mark) {
  const { profile } = scene;
  const { heading, frames } = markFacts(scene, mark);
  // Every wait ends in the scheduler, so the frames that called the kernel say more.
  const own = frames.filter(
    (frame) => profile.functions[profile.functionOf[frame]].language.name !== "kernel");
  return [heading, frameList(profile, (own.length ? own : frames).slice(0, TOOLTIP_FRAMES))];
}

/**
 * @param {Scene} scene
 * @param {number} mark
 * @param {Update} update
 */
export function markDetails(scene, mark, update) {
  const { heading, rows, frames, filters, measure } = markFacts(scene, mark);
  return [
    heading,
    tooltipTable(rows),
    button({ class: "link" }, () => update({ ...filters, measure, view: "", zoom: "" }),
      "This thread's flame graph"),
    frameList(scene.profile, frames),
  ];
}

/** @param {Span} span */
export const spanTooltip = (span) => [
  element("h3", {}, element("span", { class: "name" }, span.name)),
  tooltipTable([["Lasted", formatSpanLength(span)], ["From", formatOffset(span.from)],
    ...(span.trace ? [["Trace", span.trace]] : [])]),
];

/**
 * Each state that the profile has, with its time in the selection. Pressing one picks it out.
 * @param {Scene} scene
 * @param {Update} update
 * @returns {Content[]}
 */
export function stateLegend({ profile, selection, state }, update) {
  const lanes = Lanes.of(profile);
  const sums = lanes.stateSums(selection.range,
    profile.origins.map((origin, i) => selection.covered[i] && selection.accompanies(origin)));
  const present = new Set(profile.sampledOrigins.map(stateNumber));
  return THREAD_STATES.map(({ name, color, meaning }, number) =>
    (present.has(number) || state.state === name) && button(
      { "data-key": `state ${name}`, "aria-pressed": `${state.state === name}`, "title": meaning },
      () => update({ state: state.state === name ? "" : name }), swatch(color), `${name} `,
      element("strong", {}, (lanes.isTimed ? formatTime : formatSamples)(sums[number]))));
}
