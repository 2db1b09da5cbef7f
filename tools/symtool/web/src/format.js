// Numbers and names as the page writes them.
/** @import { Basis, Comparison } from "./model/comparison.js" */
/** @import { Scale } from "./model/criteria.js" */
/** @import { Language } from "./model/profile.js" */
/** @import { Span } from "./model/spans.js" */
/** @import { Tally } from "./model/tally.js" */

/** @param {number} share */
export const formatShare = (share) =>
  (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

/** @param {number} count */
export const formatCount = (count) => Math.round(count).toLocaleString("en-US");

/** @param {number} count */
export const formatSamples = (count) => `${formatCount(count)} sample${count === 1 ? "" : "s"}`;

/**
 * @param {number} value
 * @param {[number, string][]} units The largest first.
 */
function formatScaled(value, units) {
  const [size, unit] = units.find(([least]) => value >= least * 0.9995) ?? units[units.length - 1];
  const scaled = value / size;
  return `${scaled.toFixed(scaled >= 99.95 || !value ? 0 : scaled >= 9.995 ? 1 : 2)} ${unit}`;
}

/** @param {number} nanoseconds */
export const formatTime = (nanoseconds) => (nanoseconds ? formatScaled(nanoseconds,
  [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]]) : "0 ms");

/**
 * Marks a figure as an estimate if the sum that it comes from is one.
 * @param {{estimated: number | boolean}} sum
 * @param {string} figure
 */
export const qualify = ({ estimated }, figure) => (estimated ? `~${figure}` : figure);

/**
 * What a sum stands for: "1.20 s", "900 page-faults", or failing those "12 samples".
 * @param {Scale} scale
 * @param {Tally} tally
 */
export const formatSum = ({ isTimed, unit }, tally) => qualify(tally, isTimed
  ? formatTime(tally.time)
  : unit ? `${formatCount(tally.weight)} ${unit}` : formatSamples(tally.count));

/**
 * The same for a column of a table, without the unit.
 * @param {Scale} scale
 * @param {Tally} tally
 */
export const formatBareSum = ({ isTimed, unit }, tally) =>
  qualify(tally, isTimed ? formatTime(tally.time) : formatCount(unit ? tally.weight : tally.count));

/**
 * Of a share of the profile, or of one CPU or thread.
 * @type {(comparison: Comparison, basis?: Basis) => boolean}
 */
export const isInPercent = ({ measure, basis: own }, basis = own) =>
  basis === "share" || (basis === "rate" && measure.isTimed);

/**
 * One side's figure in a comparison.
 * @type {(comparison: Comparison, figure: number, basis?: Basis) => string}
 */
export function formatFigure(comparison, figure, basis = comparison.basis) {
  if (isInPercent(comparison, basis)) return formatShare(figure);
  if (comparison.measure.isTimed) return formatTime(figure);
  if (basis === "total") return formatCount(figure);
  return `${figure < 100 ? figure.toFixed(1) : formatCount(figure)}/s`;
}

/**
 * The difference of two such figures. That of percentages is in points.
 * @type {(comparison: Comparison, size: number) => string}
 */
export function formatChange(comparison, size) {
  const text = isInPercent(comparison) ? Math.abs(100 * size).toFixed(1)
    : formatFigure(comparison, Math.abs(size));
  return /[1-9]/.test(text) ? `${size < 0 ? "−" : "+"}${text}` : text;
}

/**
 * What such figures are, as "of one CPU". Nothing if they say so themselves.
 * @type {(comparison: Comparison, basis?: Basis) => string}
 */
export function comparisonUnit({ measure, basis: own }, basis = own) {
  if (basis === "share") return "of each profile";
  if (!measure.isTimed) return measure.unit || "samples";
  return basis === "total" ? "" : `of one ${measure.waits ? "thread" : "CPU"}`;
}

/** @param {Span} span */
export const formatSpanLength = ({ from, to, isUnended }) =>
  `${isUnended ? "≥ " : ""}${formatTime((to - from) * 1e3)}`;

/**
 * A moment of a profile, in seconds from its start.
 * @param {number} microseconds
 */
export const formatOffset = (microseconds) => `${(microseconds / 1e6).toFixed(3)} s`;

/** @param {number} bytes */
export const formatBytes = (bytes) =>
  formatScaled(bytes, [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"]]);

/**
 * In the reader's time zone.
 * @param {number} milliseconds Since 1970.
 */
export const formatMoment = (milliseconds) =>
  new Date(milliseconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

const LANGUAGE_NAMES = new Map([
  ["c", ["C", "C"]], ["cpp", ["C++", "C++"]], ["dotnet", [".NET", "NET"]], ["gap", ["Gap", "!"]],
  ["go", ["Go", "Go"]], ["java", ["Java", "Jv"]], ["javascript", ["JavaScript", "JS"]],
  ["kernel", ["Kernel", "K"]], ["kotlin", ["Kotlin", "Kt"]], ["native", ["Native", "N"]],
  ["php", ["PHP", "PHP"]], ["python", ["Python", "Py"]], ["ruby", ["Ruby", "Rb"]],
  ["rust", ["Rust", "Rs"]], ["scala", ["Scala", "Sc"]],
]);

/** @param {Language} language */
export const languageTitle = ({ name }) => LANGUAGE_NAMES.get(name)?.[0] ?? name;

/**
 * The letters that stand beside the language's colour, for those who can't tell colours apart.
 * @param {Language} language
 */
export const languageTag = ({ name }) => LANGUAGE_NAMES.get(name)?.[1] ?? name.slice(0, 3);
