// What the views that are tables share.
/** @import { Scene } from "../app.js" */
/** @import { Attributes, Content } from "../dom.js" */
/** @import { Figures } from "../model/tally.js" */
import { button, element } from "../dom.js";
import {
  formatBareSum, formatChange, formatCount, formatShare, formatTime, qualify,
} from "../format.js";
import { shareAfter, shareBefore, shareChange, shareOf, timeParts } from "../model/tally.js";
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
 * The columns of numbers. The first is the one to sort functions by.
 * @param {Scene} scene
 * @returns {Column[]}
 */
export function figureColumns({ profile, selection }) {
  const { whole, measure } = selection;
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
  /** @type {(id: "own" | "total", title: string) => Column} */
  const change = (id, title) => ({
    id,
    title,
    rank: (figures) => Math.abs(shareChange(figures[id], whole)),
    content(figures) {
      const points = shareChange(figures[id], whole);
      const text = qualify(figures[id], formatChange(points));
      return [meter(points, text, points > 0 ? "grew" : "shrank")];
    },
  });
  /** @type {(id: string, title: string, share: typeof shareOf) => Column} */
  const side = (id, title, share) => ({
    id,
    title,
    rank: ({ total }) => share(total, whole),
    content: ({ total }) => [qualify(total, formatShare(share(total, whole)))],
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
  if (profile.isComparison) {
    return [change("total", "Total change"), side("before", "Before", shareBefore),
      side("after", "After", shareAfter), change("own", "Own change")];
  }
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
 * @param {number} left How many rows are not shown.
 * @param {() => void} showMore
 */
export const moreRow = (left, showMore) => left > 0 && wideRow({ class: "more" },
  button({ class: "link" }, showMore, `Show more (${formatCount(left)} left)`));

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
