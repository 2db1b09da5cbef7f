// The table of functions. A row opens to its callers, callees and hottest lines.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Detail, FunctionFigures } from "../model/functions.js" */
/** @import { Func } from "../model/profile.js" */
import { button, element, fill } from "../dom.js";
import { baseName } from "../format.js";
import { functionDetails } from "../model/functions.js";
import { shareOfBoth } from "../model/tally.js";
import { describeShare, doubtTags, functionLabel } from "../parts/widgets.js";
import {
  figureCells, figureColumns, moreRow, rowOpener, ROWS_AT_ONCE, tableHolder, wideRow,
} from "./table.js";

const MOST_DETAILS = 10;

/**
 * @template Key
 * @param {Scene} scene
 * @param {string} id
 * @param {string} title
 * @param {Map<Key, Detail>} sums
 * @param {(key: Key) => Content} label
 */
function detailList(scene, id, title, sums, label) {
  /** @param {[Key, Detail]} entry */
  const size = ([, { total }]) => shareOfBoth(total, scene.selection.whole);
  const entries = [...sums].sort((a, b) => size(b) - size(a));
  const style = scene.profile.isComparison ? "amount pair" : "amount";
  const left = entries.length - MOST_DETAILS;
  return element("section", { class: id }, element("h3", {}, title),
    element("ol", {}, ...entries.slice(0, MOST_DETAILS).map(([key, { total, doubts }]) =>
      element("li", {}, element("span", { class: style }, describeShare(scene, total)), label(key),
        ...doubtTags(doubts, total.amount)))),
    left > 0 && element("p", {}, `and ${left} more`),
    !entries.length && element("p", {}, "None known"));
}

/**
 * @param {Update} update
 * @returns {View}
 */
export function createFunctionsView(update) {
  const holder = tableHolder("functions");
  let limit = ROWS_AT_ONCE;
  let opened = "";

  /**
   * @param {Scene} scene
   * @param {Func} func
   */
  function detailsRow(scene, func) {
    const { callers, callees, lines } = functionDetails(scene.selection, func);
    /** @param {Func} other */
    const link = (other) => button({ "class": "function", "data-key": other.key },
      () => update({ function: other.key }), ...functionLabel(other));
    return wideRow({ class: "details" }, element("div", { class: "lists" },
      detailList(scene, "callers", "Callers", callers, link),
      detailList(scene, "callees", "Callees", callees, link),
      detailList(scene, "lines", "Hottest lines", lines,
        (line) => element("span", { class: "name", title: line }, baseName(line)))),
    func.remedy && element("p", {}, func.remedy));
  }

  /** @param {Scene} scene */
  function render(scene) {
    const { selection, state, highlight } = scene;
    const columns = figureColumns(scene);
    const order = columns.find(({ id }) => id === state.sort) ?? columns[0];
    const tieBreaker = columns.find(({ id }) => id === (order.id === "total" ? "own" : "total")) ??
      order;
    /** @param {FunctionFigures} row */
    const isOpen = ({ func }) => state.function !== "" &&
      (func.key === state.function || `${func.language.name}:${func.name}` === state.function);
    const rows = selection.functions.filter((row) => !highlight || highlight.test(row.func) ||
      isOpen(row));
    const sorted = state.sort === "name" ? "name" : order.id;
    const direction = sorted === "name" ? "ascending" : "descending";
    if (sorted !== "name") {
      rows.sort((a, b) => order.rank(b) - order.rank(a) || tieBreaker.rank(b) - tieBreaker.rank(a));
    }
    const shown = rows.filter((row, i) => i < limit || isOpen(row));

    /** @type {(id: string, title: string, style: string) => HTMLElement} */
    const heading = (id, title, style) => element("th",
      { "class": style, "aria-sort": id === sorted && direction },
      button({ "id": `sort-${id}`, "data-key": `sort ${id}` }, () => update({ sort: id }), title));
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        ...columns.map(({ id, title }) => heading(id, title, "figure")),
        heading("name", "Function", "main"), element("th", { class: "place" }, "Source"))),
      element("tbody", {},
        ...shown.flatMap((row) => {
          const { key } = row.func;
          const places = [...(row.func.files.size ? row.func.files : row.func.modules)];
          return [
            element("tr", { class: isOpen(row) ? "row open" : "row" }, ...figureCells(columns, row),
              element("td", { class: "main" }, rowOpener(key, isOpen(row),
                () => update({ function: isOpen(row) ? "" : key }), ...functionLabel(row.func),
                ...doubtTags(row.doubts, row.total.amount))),
              element("td", { class: "place", title: places.slice(0, MOST_DETAILS).join("\n") },
                places.length > 1 ? `${places.length} files` : baseName(places[0] ?? ""))),
            isOpen(row) && detailsRow(scene, row.func),
          ];
        }),
        !rows.length && wideRow({ class: "more" }, "No function matches."),
        moreRow(rows.length - shown.length, () => {
          limit += 5 * ROWS_AT_ONCE;
          update({});
        }))));
    if (opened !== state.function) {
      holder.querySelector(".details")?.scrollIntoView({ block: "nearest" });
    }
    opened = state.function;
  }
  return { id: "functions", title: "Functions", element: holder, render };
}
