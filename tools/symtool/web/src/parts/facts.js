// The totals, and how far the profile can be trusted.
/** @import { Part, Scene } from "../app.js" */
/** @import { Profile, Shortfall } from "../model/profile.js" */
import { element, fill } from "../dom.js";
import {
  comparisonUnit, formatCount, formatFigure, formatMoment, formatSamples, formatShare, formatSum,
  formatTime, qualify,
} from "../format.js";
import { addTally, emptyTally, timeParts } from "../model/tally.js";

const WORRYING_SHARE = 0.01;

/** @param {Shortfall} shortfall */
const shortfallShare = ({ name, samples, whole }) => element("span",
  { class: samples / whole >= WORRYING_SHARE ? "shortfall worrying" : "shortfall" },
  `${samples ? formatShare(samples / whole) : "0%"} ${name}`);

/** @param {Profile} profile */
function qualityContent({ quality, lostSpans, sampledOrigins }) {
  const faults = quality.filter(({ samples }) => samples);
  const spans = lostSpans > 0 && `${formatCount(lostSpans)} span${lostSpans > 1 ? "s" : ""} lost`;
  const hasEstimates = sampledOrigins.some(({ estimated }) => estimated);
  const isFaulty = faults.length || spans;
  return [
    element("summary", {}, ...quality.map(shortfallShare),
      spans && element("span", { class: "shortfall worrying" }, spans),
      hasEstimates && element("span", { class: "shortfall" }, "~ marks an estimate"),
      element("span", { class: "link" }, isFaulty ? "Remedies" : "Details")),
    element("ul", {},
      !isFaulty && !hasEstimates &&
        element("li", {}, "Every sample was kept, reached its root and is named."),
      ...faults.map(({ name, samples, cause, remedy }) => element("li", {},
        element("strong", {}, `${formatSamples(samples)} ${name}`),
        `${cause ? `, most often ${cause}. ` : ": "}${remedy}`)),
      spans && element("li", {}, element("strong", {}, spans),
        ": they came faster than they could be kept. Send fewer."),
      hasEstimates && element("li", {}, element("strong", {}, "Estimates"),
        ": a figure with ~ includes samples that were drawn from many and scaled up.")),
  ];
}

/**
 * One side of a comparison, in what its shares are of.
 * @param {Scene} scene
 * @param {boolean} before
 */
function describeSide({ profile, selection }, before) {
  const { measure, admitted, origins } = selection;
  const sum = emptyTally();
  const scale = { isTimed: false, unit: "" };
  profile.origins.forEach(({ basis, unit, before: isBefore }, i) => {
    if (isBefore !== before || !admitted[i] || !origins[i].count) return;
    addTally(sum, origins[i]);
    Object.assign(scale, { isTimed: basis === "time", unit: basis === "weight" ? unit : "" });
  });
  if (!sum.count) return formatSamples(0);
  const isWeighed = measure.unit ||
    (measure.isTimed && profile.sampledOrigins.some(({ basis }) => basis === "time"));
  return formatSum(isWeighed ? measure : scale, sum);
}

/**
 * The change of the whole in a comparison, if its sides have a unit in common.
 * @param {Scene} scene
 */
export function describeWholeChange({ profile: { recorded }, selection }) {
  const { comparison, measure, whole } = selection;
  if (comparison?.unrecorded) {
    return `Nothing was recorded ${comparison.unrecorded}, so no change is known.`;
  }
  if (!comparison || comparison.bases[0] === "share") return "";
  const basis = comparison.basis === "share" ? comparison.bases[0] : comparison.basis;
  const { before, after, size, isClear } = comparison.change(whole, basis);
  const figures = [before, after]
    .map((one) => qualify(whole, formatFigure(comparison, one, basis)));
  const ratio = `(${size < 0 ? "−" : "+"}${formatShare(Math.abs(size) / before)})`;
  return [`${measure.name}: ${figures.join(" → ")}`, comparisonUnit(comparison, basis),
    isClear ? before && ratio : "(no clear change)"].filter(Boolean).join(" ") +
    (comparison.bases[0] === "rate"
      ? `, recorded for ${formatTime(recorded.before)} and ${formatTime(recorded.after)}` : "");
}

/**
 * What is selected, in a line.
 * @param {Scene} scene
 */
export function describeTotals(scene) {
  const { whole, measure, duration } = scene.selection;
  if (scene.profile.isComparison) {
    const [before, after] = [true, false].map((side) => describeSide(scene, side));
    return `${measure.name}: ${before} before, ${after} after`;
  }
  const [cpu, waiting] =
    Object.values(timeParts(whole)).map((part) => qualify(part, formatTime(part.time)));
  const sum = measure.isMixed ? `${cpu} CPU and ${waiting} waiting` : formatSum(measure, whole);
  const samples = formatSamples(whole.count);
  return `${measure.name}: ${measure.isTimed || measure.unit ? `${samples}, ${sum}`
    : qualify(whole, samples)}` +
    (duration ? ` over ${formatTime(duration * 1e3)}` : "") +
    (scene.selection.hasFewSamples ? " (too few CPU samples to be exact)" : "");
}

/** @returns {Part} */
export function createFacts() {
  /** @type {Scene["profile"] | undefined} */
  let shown;
  const change = element("p", { id: "change" });
  const totals = element("p", { id: "totals" });
  const started = element("p", { id: "started" });
  const quality = element("details", { id: "quality" });
  return {
    element: element("div", { class: "facts" }, change, totals, started, quality),
    render(scene) {
      change.textContent = describeWholeChange(scene);
      change.hidden = !change.textContent;
      totals.textContent = describeTotals(scene);
      if (scene.profile === shown) return;
      shown = scene.profile;
      started.hidden = !shown.started;
      started.textContent = formatMoment(shown.started);
      fill(quality, ...qualityContent(shown));
    },
  };
}
