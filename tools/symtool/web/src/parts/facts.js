// The totals, and how far the profile can be trusted.
/** @import { Part, Scene } from "../app.js" */
/** @import { Shortfall } from "../model/profile.js" */
import { element, fill } from "../dom.js";
import { formatMoment, formatSamples, formatShare, formatTime } from "../format.js";

const WORRYING_SHARE = 0.01;

/** @param {Shortfall} shortfall */
const shortfallShare = ({ name, samples, whole }) => element("span",
  { class: samples / whole >= WORRYING_SHARE ? "shortfall worrying" : "shortfall" },
  `${samples ? formatShare(samples / whole) : "0%"} ${name}`);

/** @param {Shortfall[]} quality */
function qualityContent(quality) {
  const faults = quality.filter(({ samples }) => samples);
  return [
    element("summary", {}, ...quality.map(shortfallShare),
      element("span", { class: "link" }, faults.length ? "Remedies" : "Details")),
    element("ul", {},
      !faults.length && element("li", {}, "Every sample was kept, reached its root and is named."),
      ...faults.map(({ name, samples, cause, remedy }) => element("li", {},
        element("strong", {}, `${formatSamples(samples)} ${name}`),
        `${cause ? `, most often ${cause}. ` : ": "}${remedy}`))),
  ];
}

/**
 * What is selected, in a line.
 * @param {Scene} scene
 */
export function describeTotals({ profile, selection }) {
  const { whole, measure, isTimed, duration } = selection;
  if (profile.isComparison) {
    const format = profile.byTime ? formatTime : formatSamples;
    const after = whole.amount - whole.before;
    return `${measure.name}: ${format(whole.before)} before, ${format(after)} after`;
  }
  const time = measure.isMixed
    ? `${formatTime(whole.time - whole.waiting)} CPU and ${formatTime(whole.waiting)} waiting`
    : formatTime(whole.time);
  return `${measure.name}: ${formatSamples(whole.count)}${isTimed ? `, ${time}` : ""}` +
    (duration ? ` over ${formatTime(duration * 1e3)}` : "");
}

/** @returns {Part} */
export function createFacts() {
  /** @type {Scene["profile"] | undefined} */
  let shown;
  const totals = element("p", { id: "totals" });
  const started = element("p", { id: "started" });
  const quality = element("details", { id: "quality" });
  return {
    element: element("div", { class: "facts" }, totals, started, quality),
    render(scene) {
      totals.textContent = describeTotals(scene);
      if (scene.profile === shown) return;
      shown = scene.profile;
      started.hidden = !shown.started;
      started.textContent = formatMoment(shown.started);
      fill(quality, ...qualityContent(shown.quality));
    },
  };
}
