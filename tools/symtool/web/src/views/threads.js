// Each thread's use of a CPU, and its commonest stack.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Measure } from "../model/criteria.js" */
/** @import { Tally } from "../model/tally.js" */
/** @import { ThreadFigures } from "../model/threads.js" */
import { button, element, fill, keepingFocus } from "../dom.js";
import { formatCount, formatShare } from "../format.js";
import { DIMENSIONS, exactChoice } from "../model/criteria.js";
import { shareOf } from "../model/tally.js";
import { commonestStack, threadFigures } from "../model/threads.js";
import { frameList, functionLabel, meter } from "../parts/widgets.js";
import { moreRow, rowOpener, ROWS_AT_ONCE, tableHolder, wideRow } from "./table.js";

/**
 * @param {Measure} measure
 * @returns {{title: string, time: (total: Tally) => number}[]}
 */
const useColumns = ({ waits, isMixed }) => [
  { title: "CPU use", time: (/** @type {Tally} */ total) => total.time - total.waiting },
  { title: "Waiting", time: (/** @type {Tally} */ total) => total.waiting },
].filter((_, column) => isMixed || column === Number(waits));

/**
 * @param {Update} update
 * @returns {View}
 */
export function createThreadsView(update) {
  const holder = tableHolder("threads");
  /** @type {Set<string>} */
  const opened = new Set();
  let limit = ROWS_AT_ONCE;

  /**
   * @param {Scene} scene
   * @param {ThreadFigures} thread
   */
  function threadRows(scene, thread) {
    const { profile, selection } = scene;
    const { key, origin, total } = thread;
    const stack = commonestStack(selection, thread);
    const functions = stack.frames.map((frame) => profile.functions[profile.functionOf[frame]]);
    const [process, name] = DIMENSIONS.filter(({ id }) => id).map((d) => exactChoice(origin, d));
    const isOpen = opened.has(key);
    const toggle = () => {
      if (!opened.delete(key)) opened.add(key);
      keepingFocus(holder, () => render(scene));
    };
    return [
      element("tr", { class: isOpen ? "row open" : "row" },
        ...useColumns(selection.measure).map(({ time }) => element("td", { class: "figure" },
          selection.isTimed && selection.duration
            ? meter(time(total) / 1e3 / selection.duration) : "–")),
        element("td", { class: "figure" },
          element("span", { class: "amount" }, formatCount(total.count)),
          meter(shareOf(total, selection.whole))),
        element("td", { class: "label" }, button(
          { class: "link", title: "Show this thread's flame graph" },
          () => update({ view: "", zoom: "", host: origin.host, process, thread: name }),
          name || "[unknown]")),
        element("td", { class: "label place", title: origin.host }, process),
        element("td", { class: "main" }, rowOpener(key, isOpen, toggle,
          element("span", { class: "amount" }, formatShare(shareOf(stack.total, total))),
          selection.measure.waits && element("span", { class: "name group" }, `[${stack.state}]`),
          ...(functions.length ? functionLabel(functions[0]) : []),
          element("span", { class: "callers" },
            functions.slice(1, 6).map((func) => ` ← ${func.name}`).join(""))))),
      isOpen && wideRow({ class: "details" }, frameList(profile, stack.frames)),
    ];
  }

  /** @param {Scene} scene */
  function render(scene) {
    const threads = threadFigures(scene.selection);
    const { measure } = scene.selection;
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        ...useColumns(measure).map(({ title }) => element("th",
          { class: "figure", title: "The thread's time, over the range's length" }, title)),
        element("th", { class: "figure" }, "Samples"),
        element("th", {}, "Thread"),
        element("th", { class: "place" }, "Process"),
        element("th", { class: "main" }, "Commonest stack"))),
      element("tbody", {}, ...threads.slice(0, limit).flatMap((row) => threadRows(scene, row)),
        moreRow(threads.length - limit, () => {
          limit += 5 * ROWS_AT_ONCE;
          update({});
        }))));
  }
  return {
    id: "threads",
    title: "Threads",
    suits: (profile) => !profile.isComparison,
    element: holder,
    render,
  };
}
