// The title, the totals, how far the profile can be trusted, and the page-wide buttons.
/** @import { Part, Scene, Update } from "../app.js" */
/** @import { Shortfall } from "../model/profile.js" */
import { button, element, fill } from "../dom.js";
import { formatMoment, formatSamples, formatShare, formatTime } from "../format.js";
import { downloadFlameGraph } from "../views/flame-svg.js";
import { withShortcut } from "./widgets.js";

const WORRYING_SHARE = 0.01;

const KEY_HELP = [
  ["1 2 3 4", "Choose a view"],
  ["/", "Search"],
  ["← → ↑ ↓", "Move in the flame graph or a table, once it has the focus"],
  ["Enter", "Zoom to the box, or open the row"],
  ["Esc", "Reset the zoom, or leave the search"],
  ["i", "Invert"],
  ["r", "Show or fold runtime internals"],
  ["s", "Download the flame graph as SVG"],
  ["t", "Light or dark"],
];

function createHelp() {
  const dialog = element("dialog", { "aria-label": "Keys" },
    element("h2", {}, "Keys"),
    element("dl", {}, ...KEY_HELP.flatMap(([keys, meaning]) => [
      element("dt", {}, ...keys.split(" ").map((key) => element("kbd", {}, key))),
      element("dd", {}, meaning),
    ])),
    element("p", {}, "The address bar holds the whole view: share it along with this file."),
    button({}, () => dialog.close(), "Close"));
  return dialog;
}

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
function describeTotals({ profile, selection }) {
  const { whole, measure, isTimed, duration } = selection;
  if (profile.isComparison) {
    const format = profile.byTime ? formatTime : formatSamples;
    const after = whole.amount - whole.before;
    return `${measure.name}: ${format(whole.before)} before, ${format(after)} after`;
  }
  return `${measure.name}: ${formatSamples(whole.count)}` +
    (isTimed ? `, ${formatTime(whole.time)}` : "") +
    (duration ? ` over ${formatTime(duration * 1e3)}` : "");
}

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createHeader(update) {
  /** @type {Scene} */
  let scene;
  const title = element("h1");
  const totals = element("p", { id: "totals" });
  const started = element("p", { id: "started" });
  const quality = element("details", { id: "quality" });
  const help = createHelp();
  const download = button({ id: "download", title: "Download the flame graph as it is shown" },
    () => downloadFlameGraph(scene, describeTotals(scene)), "Download SVG");
  const theme = button({ id: "theme" },
    () => update({ theme: scene.theme === "dark" ? "light" : "dark" }, { replace: true }));
  return {
    element: element("header", {},
      element("div", { class: "heading" }, title,
        element("div", { class: "actions" },
          withShortcut("s", download),
          withShortcut("t", theme),
          withShortcut("?", button({ id: "help" }, () => help.showModal(), "Keys")))),
      element("div", { class: "facts" }, totals, started, quality),
      help),
    render(next) {
      if (next.profile !== scene?.profile) {
        title.textContent = title.title = next.profile.title;
        document.title = `${next.profile.title} – symtool`;
        started.hidden = !next.profile.started;
        started.textContent = formatMoment(next.profile.started);
        fill(quality, ...qualityContent(next.profile.quality));
      }
      scene = next;
      totals.textContent = describeTotals(scene);
      theme.textContent = scene.theme === "dark" ? "Light" : "Dark";
      download.disabled = !scene.selection.whole.count;
    },
  };
}
