// Each thread's use of a CPU, its names and its commonest stack.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Measure } from "../model/criteria.js" */
/** @import { ThreadFigures } from "../model/threads.js" */
import { button, element, fill, keepingFocus } from "../dom.js";
import { formatBareSum, formatCount, formatShare, formatSum, qualify } from "../format.js";
import { DIMENSIONS, exactValue, threadChoice } from "../model/criteria.js";
import { ownFrameOf } from "../model/own-frame.js";
import { shareOf, timeParts } from "../model/tally.js";
import { commonestStack, matchedPart, sortThreads, threadFigures } from "../model/threads.js";
import { describeMatches } from "../parts/toolbar.js";
import { sliceStack, waitFrameList } from "../parts/wait-stack.js";
import {
  describeDoubts, doubtTags, frameList, functionLabel, shareMeter,
} from "../parts/widgets.js";
import { moreRow, rowOpener, ROWS_AT_ONCE, tableHolder, wideRow } from "./table.js";

const MOST_NAMES = 50;

/** @param {Measure} measure */
const useColumns = ({ waits, isMixed }) => /** @type {const} */ ([
  { title: "CPU use", part: "cpu" }, { title: "Waiting", part: "waiting" },
]).filter((_, column) => isMixed || column === Number(waits));

/**
 * The first of a thread's names that the search matches.
 * @param {Scene} scene
 * @param {ThreadFigures} thread
 */
const matchingName = ({ highlight }, { names }) =>
  [...names.keys()].find((name) => name && highlight?.pattern?.test(name));

/** @param {Scene} scene */
function describeThreadMatches(scene) {
  const count = scene.highlight?.pattern
    ? threadFigures(scene.selection).filter((thread) => matchingName(scene, thread)).length : 0;
  return describeMatches(scene) +
    (count ? `, and ${formatCount(count)} thread${count > 1 ? "s" : ""}` : "");
}

/**
 * The names that a thread had, with their shares of it. Those that the search matches come first.
 * @param {Scene} scene
 * @param {ThreadFigures} thread
 */
function nameList({ selection, highlight }, { names, total }) {
  /** @param {string} name */
  const matches = (name) => Number(highlight?.pattern?.test(name) ?? 0);
  const sorted = [...names].sort(([a, sumA], [b, sumB]) =>
    matches(b) - matches(a) || sumB.amount - sumA.amount);
  return element("section", { class: "names" }, element("h3", {}, "Names"),
    element("ol", {}, ...sorted.slice(0, MOST_NAMES).map(([name, sum]) => element("li", {},
      element("span", { class: "amount", title: formatSum(selection.measure, sum) },
        qualify(sum, formatShare(shareOf(sum, total)))),
      element("span", { class: "name" }, name || "[unknown]")))),
    names.size > MOST_NAMES &&
      element("p", {}, `and ${formatCount(names.size - MOST_NAMES)} more`));
}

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
    const { origin, total, names } = thread;
    const { key } = origin.owner;
    const { measure, duration } = selection;
    const stack = commonestStack(selection, thread);
    const waits = stack.state !== "running";
    const { frames, doubts } = sliceStack(stack, waits ? ownFrameOf(profile, stack.frames) : 0);
    const functions = frames.map((frame) => profile.functions[profile.functionOf[frame]]);
    const callers = functions.slice(1, 6).map((func, i) => {
      const marks = describeDoubts(doubts[i + 1], stack.total.amount).map((d) => d.name);
      return ` ← ${func.name}${marks.length ? ` [${marks.join(", ")}]` : ""}`;
    });
    const [process, title] = DIMENSIONS.filter(({ id }) => id).map((d) => exactValue(origin, d));
    const match = matchingName(scene, thread);
    const others = [...names.keys()].filter((name) => name !== origin.owner.labels.thread);
    const alias = match && others.includes(match) ? match : others[0];
    const isOpen = opened.has(key);
    const matched = scene.highlight && matchedPart(selection, thread, scene.highlight.test);
    const classes = ["row", isOpen && "open", match && "named", matched?.count && "matched"];
    const toggle = () => {
      if (!opened.delete(key)) opened.add(key);
      keepingFocus(holder, () => render(scene));
    };
    return [
      element("tr", { class: classes.filter(Boolean).join(" ") },
        ...useColumns(measure).map(({ part }) => timeParts(total)[part]).map(
          (sum) => element("td", { class: "figure" },
            measure.isTimed && duration ? shareMeter(sum, sum.time / 1e3 / duration) : "–")),
        element("td", { class: "figure" },
          element("span", { class: "amount" },
            formatBareSum({ isTimed: false, unit: measure.unit }, total)),
          shareMeter(total, shareOf(total, selection.whole))),
        element("td", { class: "label" },
          button({ class: "link", title: "Show this thread's flame graph" },
            () => update({ view: "", zoom: "", ...threadChoice(origin) }), title || "[unknown]"),
          others.length > 0 && button(
            { "class": "aliases", "data-key": `names ${key}`, "title": "Show its names" }, toggle,
            `also ${alias || "unnamed"}`,
            others.length > 1 && ` +${formatCount(others.length - 1)}`)),
        element("td", { class: "label place", title: origin.host }, process),
        element("td", { class: "main" }, rowOpener(key, isOpen, toggle,
          element("span", { class: "amount" },
            qualify(stack.total, formatShare(shareOf(stack.total, total)))),
          measure.waits && element("span", { class: "name group" }, `[${stack.state}]`),
          ...(functions.length
            ? [...functionLabel(functions[0]), ...doubtTags(doubts[0], stack.total.amount)]
            : []),
          element("span", { class: "callers" }, callers.join("")),
          matched && matched.count > 0 && element("span", { class: "found" },
            `${qualify(matched, formatShare(shareOf(matched, total)))} matched`)))),
      isOpen && wideRow({ class: "details" }, others.length > 0 && nameList(scene, thread),
        ...(waits ? waitFrameList(profile, stack, stack.total.amount)
          : [frameList(profile, stack, stack.total.amount)])),
    ];
  }

  /** @param {Scene} scene */
  function render(scene) {
    const { measure } = scene.selection;
    const columns = useColumns(measure);
    const order = [...columns.map(({ part }) => part), "total", "thread", "process"]
      .find((id) => id === scene.state.thread_sort) ?? columns[0].part;
    const all = sortThreads(threadFigures(scene.selection), order, measure);
    const threads = [...new Set([...all.filter((thread) => matchingName(scene, thread)), ...all])];
    /** @type {(id: string, title: string, style: string, hint?: string) => HTMLElement} */
    const heading = (id, title, style, hint) => element("th",
      { "class": style, "title": hint,
        "aria-sort": id === order && (style === "figure" ? "descending" : "ascending") },
      button({ "id": `sort-${id}`, "data-key": `sort ${id}` }, () => update({ thread_sort: id }),
        title));
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        ...columns.map(({ title, part }) =>
          heading(part, title, "figure", "The thread's time, over the range's length")),
        heading("total", measure.unit || "Samples", "figure"),
        heading("thread", "Thread", ""),
        heading("process", "Process", "place"),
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
    search: {
      key: "search", placeholder: "Search functions and threads", describe: describeThreadMatches,
    },
    suits: (profile) => !profile.isComparison,
    element: holder,
    render,
  };
}
