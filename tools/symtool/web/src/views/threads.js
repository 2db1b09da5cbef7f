// Each thread's use of a CPU, and its commonest stack.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { ThreadFigures } from "../model/threads.js" */
import { button, element, fill, keepingFocus } from "../dom.js";
import { baseName, formatCount, formatShare } from "../format.js";
import { DIMENSIONS, exactChoice } from "../model/criteria.js";
import { sourceLine } from "../model/profile.js";
import { shareOf } from "../model/tally.js";
import { commonestStack, threadFigures } from "../model/threads.js";
import { functionLabel, meter } from "../parts/widgets.js";
import { moreRow, rowOpener, ROWS_AT_ONCE, tableHolder, wideRow } from "./table.js";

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
    const use = total.time / 1e3 / selection.duration;
    return [
      element("tr", { class: isOpen ? "row open" : "row" },
        element("td", { class: "figure" },
          selection.isTimed && selection.duration ? meter(use) : "–"),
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
          ...(functions.length ? functionLabel(functions[0]) : []),
          element("span", { class: "callers" },
            functions.slice(1, 6).map((func) => ` ← ${func.name}`).join(""))))),
      isOpen && wideRow({ class: "details" }, element("ol", { class: "stack" },
        ...stack.frames.map((frame, i) => element("li", {}, ...functionLabel(functions[i]),
          element("span", { class: "place" }, baseName(sourceLine(profile, frame))))))),
    ];
  }

  /** @param {Scene} scene */
  function render(scene) {
    const threads = threadFigures(scene.selection);
    const { measure } = scene.selection;
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        element("th", { class: "figure", title: "The thread's time, over the range's length" },
          measure.waits ? measure.name : "CPU use"),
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
