// What the views that are tables share.
/** @import { Scene } from "../app.js" */
/** @import { Attributes, Content } from "../dom.js" */
/** @import { Comparison } from "../model/comparison.js" */
/** @import { Figures, Tally } from "../model/tally.js" */
import { button, element } from "../dom.js";
import {
  formatBareSum, formatChange, formatCount, formatFigure, formatTime, qualify,
} from "../format.js";
import { shareOf, timeParts } from "../model/tally.js";
import { meter, shareMeter } from "../parts/widgets.js";

export const ROWS_AT_ONCE = 100;

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {(figures: Figures) => number} rank The largest comes first.
 * @property {(figures: Figures) => Content[]} content
 */

/**
 * A change that sampling noise could explain has no colour, and ranks below all that are clear.
 * @param {Comparison} comparison
 * @param {Tally} whole
 * @returns {Column[]}
 */
function comparisonColumns(comparison, whole) {
  const ends = comparison.change(whole);
  const largest = Math.max(ends.before, ends.after);
  /** @type {(id: "own" | "total", title: string) => Column} */
  const change = (id, title) => ({
    id,
    title,
    rank(figures) {
      const { size, isClear } = comparison.change(figures[id]);
      return Number(isClear) + Math.abs(size) / largest;
    },
    content(figures) {
      const { size, isClear } = comparison.change(figures[id]);
      const bar = meter(size / largest, qualify(figures[id], formatChange(comparison, size)),
        !isClear ? "noise" : size > 0 ? "grew" : "shrank");
      if (size && !isClear) bar.title = "Within sampling noise";
      return [bar];
    },
  });
  /** @type {(id: "before" | "after", title: string) => Column} */
  const side = (id, title) => ({
    id,
    title,
    rank: ({ total }) => comparison.change(total)[id],
    content: ({ total }) =>
      [qualify(total, formatFigure(comparison, comparison.change(total)[id]))],
  });
  return [change("total", "Total change"), side("before", "Before"), side("after", "After"),
    change("own", "Own change")];
}

/**
 * The columns of numbers. The first is the one to sort functions by.
 * @param {Scene} scene
 * @returns {Column[]}
 */
export function figureColumns({ selection: { whole, measure, comparison } }) {
  if (comparison) return comparisonColumns(comparison, whole);
  /** @type {(id: "own" | "total", title: string) => Column} */
  const amount = (id, title) => ({
    id,
    title,
    rank: (figures) => figures[id].amount,
    content: ({ [id]: tally }) => [
      element("span", { class: "amount", title: `${formatCount(tally.count)} samples` },
        formatBareSum(measure, tally)),
      shareMeter(tally, shareOf(tally, whole)),
    ],
  });
  /** @type {(id: "cpu" | "waiting", title: string) => Column} */
  const part = (id, title) => ({
    id,
    title,
    rank: ({ total }) => timeParts(total)[id].time,
    content({ total }) {
      const sum = timeParts(total)[id];
      return [sum.time ? qualify(sum, formatTime(sum.time)) : "–"];
    },
  });
  const noun = measure.unit || (measure.waits && !measure.isMixed ? "waiting" : "");
  const suffix = noun && ` ${noun}`;
  const parts = [part("cpu", "Total CPU"), part("waiting", "Total waiting")];
  return [amount("own", `Own${suffix}`), amount("total", `Total${suffix}`),
    ...(measure.isMixed && measure.isTimed ? parts : [])];
}

/**
 * @param {Column[]} columns
 * @param {Figures} figures
 */
export const figureCells = (columns, figures) => columns.map(
  ({ content }) => element("td", { class: "figure" }, ...content(figures)));

/**
 * The button that opens and closes a row.
 * @param {string} key
 * @param {boolean | undefined} isOpen Nothing if there is nothing to open.
 * @param {() => void} toggle
 * @param {...Content} content
 */
export const rowOpener = (key, isOpen, toggle, ...content) => button(
  { "class": "opener", "data-key": key, "aria-expanded": isOpen?.toString() }, toggle, ...content);

/**
 * @param {Attributes} attributes
 * @param {...Content} content
 */
export const wideRow = (attributes, ...content) =>
  element("tr", attributes, element("td", { colspan: 99 }, ...content));

/**
 * Once the table is rebuilt, the focus goes to the first row that is new.
 * @param {HTMLTableRowElement} row The one that the new rows replace.
 */
function passFocusOn(row) {
  const [holder, place] = [row.closest(".table"), row.rowIndex];
  if (!holder) return;
  new MutationObserver((_, observer) => {
    observer.disconnect();
    const successor = holder.querySelector("table")?.rows[place];
    const control = successor?.querySelector(".opener") ?? successor?.querySelector("button");
    if (control instanceof HTMLElement) control.focus();
  }).observe(holder, { childList: true });
}

/**
 * @param {number} left How many rows are not shown.
 * @param {() => void} showMore
 */
export function moreRow(left, showMore) {
  if (left <= 0) return false;
  const row = wideRow({ class: "more" }, button({ class: "link" }, () => {
    passFocusOn(row);
    showMore();
  }, `Show more (${formatCount(left)} left)`));
  return row;
}

/**
 * Holds a table, in which the arrow keys move between rows, and open and close them.
 * @param {string} id
 */
export function tableHolder(id) {
  const holder = element("div", { id, class: "panel table" });
  holder.addEventListener("keydown", (event) => {
    const openers = [...holder.querySelectorAll("button")].filter((b) => b.matches(".opener"));
    const at = openers.findIndex((opener) => opener === event.target);
    if (at < 0 || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (event.key === "ArrowUp") openers[at - 1]?.focus();
    else if (event.key === "ArrowDown") openers[at + 1]?.focus();
    else if (openers[at].ariaExpanded === String(event.key === "ArrowLeft")) openers[at].click();
  });
  return holder;
}
