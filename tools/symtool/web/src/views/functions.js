// The table of functions, lines, files or modules. A row opens to its callers, callees, hottest
// lines and source code.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Detail, FunctionFigures } from "../model/functions.js" */
/** @import { Grouping } from "../model/groups.js" */
/** @import { Func } from "../model/profile.js" */
import { button, element, fill } from "../dom.js";
import { baseName, formatCount } from "../format.js";
import { functionDetails } from "../model/functions.js";
import { chosenGrouping, GROUPINGS } from "../model/groups.js";
import { lineFigures } from "../model/listing.js";
import { describeShare, doubtTags, functionLabel } from "../parts/widgets.js";
import { sourceSections } from "./functions-source.js";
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
  const size = ([, { total }]) => scene.selection.widthOf(total);
  const entries = [...sums].sort((a, b) => size(b) - size(a));
  const style = scene.profile.isComparison ? "amount pair" : "amount";
  const list = element("ol");
  /** @param {number} count */
  function extend(count) {
    const items = entries.splice(0, count).map(([key, { total, doubts }]) =>
      element("li", {}, element("span", { class: style }, describeShare(scene, total)), label(key),
        ...doubtTags(doubts, total.amount)));
    list.append(...items);
    more.textContent = `Show more (${formatCount(entries.length)} left)`;
    more.hidden = !entries.length;
    return items[0];
  }
  const more = button({ class: "link" }, () => {
    const first = extend(ROWS_AT_ONCE);
    first.tabIndex = -1;
    (first.querySelector("button") ?? first).focus();
  });
  return element("section", { class: id }, element("h3", {}, title), list, more,
    !extend(MOST_DETAILS) && element("p", {}, "None known"));
}

/**
 * What stands in a row's last column: a function's files or modules, or a group's functions.
 * @param {Grouping["functions"][number]} func
 */
function placeCell({ files, modules, members }) {
  const places = members
    ? [...members].map(({ name }) => name) : [...(files.size ? files : modules)];
  const only = members ? places[0] : baseName(places[0] ?? "");
  return element("td", { class: "place", title: places.slice(0, MOST_DETAILS).join("\n") },
    places.length > 1 ? `${places.length} ${members ? "functions" : "files"}` : only);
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
   * @param {Grouping} grouping
   * @param {Func} func
   */
  function detailsRow(scene, grouping, func) {
    const { callers, callees, lines } = functionDetails(scene.selection, grouping, func);
    /** @param {Func} other */
    const link = (other) => button({ "class": "function", "data-key": other.key },
      () => update({ function: other.key }), ...functionLabel(other));
    return wideRow({ class: "details" }, element("div", { class: "lists" },
      detailList(scene, "callers", "Callers", callers, link),
      detailList(scene, "callees", "Callees", callees, link),
      detailList(scene, "lines", "Hottest lines", lines,
        (line) => element("span", { class: "name", title: line }, baseName(line)))),
    func.remedy && element("p", {}, func.remedy),
    ...sourceSections(scene, lineFigures(scene.selection, grouping, func), () => update({})));
  }

  /** @param {string} by */
  function groupingList(by) {
    const select = element("select", { "id": "filter-by", "data-key": "by" },
      ...[...GROUPINGS].map(([value, title]) => element("option", { value }, title)));
    select.value = by;
    select.addEventListener("change", () => update({ by: select.value, function: "" }));
    return element("label", { class: "filter grouping" }, "By", select);
  }

  /** @param {Scene} scene */
  function render(scene) {
    const { profile, selection, state, highlight } = scene;
    const by = chosenGrouping(profile, state);
    const { grouping, rows: all } = selection.table(by);
    const columns = figureColumns(scene);
    const order = columns.find(({ id }) => id === state.sort) ?? columns[0];
    const tieBreaker = columns.find(({ id }) => id === (order.id === "total" ? "own" : "total")) ??
      order;
    /** @param {FunctionFigures} row */
    const isOpen = ({ func }) => state.function !== "" &&
      (func.key === state.function || `${func.language.name}:${func.name}` === state.function);
    const rows = all.filter((row) => !highlight || isOpen(row) ||
      [row.func, ...row.func.members ?? []].some(highlight.test));
    const sorted = state.sort === "name" ? "name" : order.id;
    const direction = sorted === "name" ? "ascending" : "descending";
    if (sorted !== "name") {
      rows.sort((a, b) => order.rank(b) - order.rank(a) || tieBreaker.rank(b) - tieBreaker.rank(a));
    }
    const shown = rows.filter((row, i) => i < limit || isOpen(row));

    /** @type {(id: string, title: string) => HTMLElement} */
    const sorter = (id, title) =>
      button({ "id": `sort-${id}`, "data-key": `sort ${id}` }, () => update({ sort: id }), title);
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        ...columns.map(({ id, title }) => element("th",
          { "class": "figure", "aria-sort": id === sorted && direction }, sorter(id, title))),
        element("th", { "class": "main", "aria-sort": sorted === "name" && direction },
          sorter("name", GROUPINGS.get(by) ?? ""), groupingList(by)),
        element("th", { class: "place" }, by === "function" ? "Source" : "Function"))),
      element("tbody", {},
        ...shown.flatMap((row) => {
          const { key } = row.func;
          return [
            element("tr", { class: isOpen(row) ? "row open" : "row" }, ...figureCells(columns, row),
              element("td", { class: "main" }, rowOpener(key, isOpen(row),
                () => update({ function: isOpen(row) ? "" : key }), ...functionLabel(row.func),
                ...doubtTags(row.doubts, row.total.amount))),
              placeCell(row.func)),
            isOpen(row) && detailsRow(scene, grouping, row.func),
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
