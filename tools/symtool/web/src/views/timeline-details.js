// What there is to say about a mark or a span of the timeline, and its legend.
/** @import { Scene, Update } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Doubts } from "../model/doubts.js" */
/** @import { Span } from "../model/spans.js" */
/** @import { Thread } from "../model/thread-identity.js" */
import { button, element } from "../dom.js";
import {
  formatCount, formatMoment, formatOffset, formatSamples, formatSpanLength, formatSum, formatTime,
  qualify,
} from "../format.js";
import { DIMENSIONS, exactChoice, threadChoice } from "../model/criteria.js";
import { addDoubts, noDoubts } from "../model/doubts.js";
import { Lanes } from "../model/lanes.js";
import { ownFrameOf } from "../model/own-frame.js";
import { isWaiting, walkStack } from "../model/profile.js";
import { areFew } from "../model/tally.js";
import { threadTitle } from "../model/thread-identity.js";
import { stateNumber, THREAD_STATES } from "../model/thread-states.js";
import { tooltipTable } from "../parts/tooltip.js";
import { sliceStack, waitFrameList } from "../parts/wait-stack.js";
import { frameList, swatch } from "../parts/widgets.js";

const TOOLTIP_FRAMES = 5;
const TOOLTIP_NAMES = 8;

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
  const time = qualify(origin, formatTime(lanes.time[mark] * 1e3));
  const weight = profile.samples.weight[lanes.sample[mark]];
  const at = lanes.momentOf(mark);
  const waits = isWaiting(origin);
  const length = formatTime((lanes.end[mark] - lanes.start[mark]) * 1e3);
  const [process, thread] = DIMENSIONS.filter(({ id }) => id).map((d) => exactChoice(origin, d));
  /** @type {number[]} */
  const frames = [];
  /** @type {Doubts[]} */
  const doubts = [];
  walkStack(selection, profile.cells.stack[lanes.cell[mark]],
    (frame, flags) => {
      frames.push(frame);
      doubts.push(addDoubts(noDoubts(), flags, 1));
    });
  const sum = lanes.time[mark] ? `, ${time} of CPU`
    : weight && origin.unit ? `, ${qualify(origin, formatCount(weight))} ${origin.unit}` : "";
  // One wait that stands for several has its true length; a lone one may have been scaled up.
  const amount = !waits ? formatSamples(count) + sum
    : lanes.time[mark] && `waited ${count > 1 ? length : qualify(origin, length)}`;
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
    stack: { frames: frames.reverse(), doubts: doubts.reverse() },
    waits,
    filters: threadChoice(origin),
    measure: selection.measures.find(({ admits }) => admits(origin))?.name,
  };
}

/**
 * @param {Scene} scene
 * @param {number} mark
 */
export function markTooltip(scene, mark) {
  const { profile } = scene;
  const { heading, stack, waits } = markFacts(scene, mark);
  const first = waits ? ownFrameOf(profile, stack.frames) : Math.max(0, stack.frames.findIndex(
    (frame) => profile.functions[profile.functionOf[frame]].language.name !== "kernel"));
  return [heading, frameList(profile, sliceStack(stack, first, first + TOOLTIP_FRAMES), 1)];
}

/**
 * @param {Scene} scene
 * @param {number} mark
 * @param {Update} update
 */
export function markDetails(scene, mark, update) {
  const { heading, rows, stack, waits, filters, measure } = markFacts(scene, mark);
  return [
    heading,
    tooltipTable(rows),
    button({ class: "link" }, () => update({ ...filters, measure, view: "", zoom: "" }),
      "This thread's flame graph"),
    ...(waits ? waitFrameList(scene.profile, stack, 1) : [frameList(scene.profile, stack, 1)]),
  ];
}

/** @param {Thread} thread */
export function laneTooltip(thread) {
  const others = thread.names.slice(1, 1 + TOOLTIP_NAMES);
  const left = thread.names.length - 1 - others.length;
  return [tooltipTable([
    ...DIMENSIONS.map((dimension) => [dimension.title,
      dimension.key === "thread" ? threadTitle(thread) : exactChoice(thread.labels, dimension)]),
    ...others.map((name, i) => [i ? "" : "Also named", name]),
    ["", left > 0 ? `and ${formatCount(left)} more` : ""],
  ].filter(([, value]) => value))];
}

/** @param {Span} span */
export const spanTooltip = (span) => [
  element("h3", {}, element("span", { class: "name" }, span.name)),
  tooltipTable([["Lasted", formatSpanLength(span)], ["From", formatOffset(span.from)],
    ...(span.trace ? [["Trace", span.trace]] : [])]),
];

/**
 * Each state that the profile has, with its sum in the selection. Pressing one picks it out.
 * @param {Scene} scene
 * @param {Update} update
 * @returns {Content[]}
 */
export function stateLegend({ profile, selection, state }, update) {
  const lanes = Lanes.of(profile);
  const sums = lanes.stateSums(selection.range,
    profile.origins.map((origin, i) => selection.covered[i] && selection.accompanies(origin)));
  if (selection.isNarrowed && selection.stateScale(false).isTimed && areFew(sums[0].count)) {
    sums[0].estimated = sums[0].count;
  }
  const present = new Set(profile.sampledOrigins.map(stateNumber));
  return THREAD_STATES.map(({ name, color, meaning }, number) =>
    (present.has(number) || state.state === name) && button(
      { "data-key": `state ${name}`, "aria-pressed": `${state.state === name}`, "title": meaning },
      () => update({ state: state.state === name ? "" : name }), swatch(color), `${name} `,
      element("strong", {}, formatSum(selection.stateScale(number > 0), sums[number]))));
}
