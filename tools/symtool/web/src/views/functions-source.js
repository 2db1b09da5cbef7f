// The source code under an open row of the table of functions.
/** @import { Scene } from "../app.js" */
/** @import { LineFigures, SourceFile } from "../model/listing.js" */
/** @import { Tally } from "../model/tally.js" */
import { element } from "../dom.js";
import { baseName, formatBareSum, formatFigure, formatShare, qualify } from "../format.js";
import { linesNear, readSourceFile } from "../model/listing.js";
import { shareOf } from "../model/tally.js";
import { doubtTags } from "../parts/widgets.js";

const MOST_LISTED_FILES = 3;

/** Those that the reader has opened. @type {Map<string, SourceFile>} */
const pickedFiles = new Map();

/**
 * @param {Scene} scene
 * @param {SourceFile} source
 * @param {LineFigures} figures
 */
function sourceTable({ selection: { measure, whole, comparison } }, source, figures) {
  /** @param {Tally | undefined} tally */
  const figure = (tally) => element("td", { class: "figure" }, !tally?.count ? "" : comparison
    ? qualify(tally, formatFigure(comparison, comparison.change(tally).after))
    : `${formatBareSum(measure, tally)} ${qualify(tally, formatShare(shareOf(tally, whole)))}`);
  const hottest = Math.max(...[...figures.values()].map(({ total }) => total.amount));
  const rows = linesNear(source, figures).map((line, i, lines) => {
    const sums = figures.get(line);
    const row = element("tr",
      { class: `${sums ? "sampled" : ""}${i && lines[i - 1] < line - 1 ? " skips" : ""}` },
      figure(sums?.own), figure(sums?.total), element("td", { class: "figure" }, String(line)),
      element("td", { class: "code" }, source.lines[line] ?? "",
        ...(sums ? doubtTags(sums.doubts, sums.total.amount) : [])));
    if (sums) row.style.setProperty("--heat", `${Math.ceil(30 * sums.total.amount / hottest)}%`);
    return row;
  });
  const titles = ["Own", "Total"].map((title) => (comparison ? `${title} after` : title));
  return element("table", {}, element("tr", {},
    ...[...titles, "Line"].map((title) => element("th", { class: "figure" }, title)),
    element("th")), ...rows);
}

/**
 * @param {Scene} scene
 * @param {string} file
 * @param {() => void} refresh
 */
function filePicker({ profile }, file, refresh) {
  const input = element("input", { "type": "file", "data-key": `open ${file}` });
  input.addEventListener("change", async () => {
    const [picked] = input.files ?? [];
    if (picked) pickedFiles.set(file, await readSourceFile(file, picked, profile.started));
    refresh();
  });
  return element("label", { class: "link" }, `Open ${baseName(file)} from this computer`, input);
}

/**
 * @param {Scene} scene
 * @param {[string, LineFigures][]} files
 * @param {() => void} refresh
 */
export const sourceSections = (scene, files, refresh) =>
  files.slice(0, MOST_LISTED_FILES).map(([file, figures]) => {
    const source = pickedFiles.get(file) ?? scene.profile.sources.find((one) => one.file === file);
    return element("section", { class: "source" }, element("h3", {}, file),
      source?.doubt && element("p", { class: "doubt" }, source.doubt),
      (!source || source.doubt) && element("p", {}, filePicker(scene, file, refresh),
        !source && " to see its lines. It stays in this browser."),
      source && sourceTable(scene, source, figures));
  });
