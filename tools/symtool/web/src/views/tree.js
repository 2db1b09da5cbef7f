// The call tree as a table. Opening a row opens the hot path below it too.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Content } from "../dom.js" */
/** @import { Branch, CallTree } from "../model/call-tree.js" */
import { element, fill } from "../dom.js";
import { doubtTags, functionLabel } from "../parts/widgets.js";
import {
  figureCells, figureColumns, moreRow, rowOpener, ROWS_AT_ONCE, tableHolder,
} from "./table.js";

const TREE_INDENT = 12;
const FIRST_CHILDREN = 15;
const LONGEST_HOT_PATH = 200;

/** @param {Branch} branch */
const branchId = ({ start, depth }) => `${start} ${depth}`;

/**
 * @param {CallTree} tree
 * @param {Branch} branch
 */
const hottestFirst = (tree, branch) =>
  tree.children(branch).sort((a, b) => tree.width(b) - tree.width(a));

/**
 * @param {Update} update
 * @returns {View}
 */
export function createTreeView(update) {
  const holder = tableHolder("tree");
  /** How many children each open branch shows. @type {Map<string, number>} */
  const opened = new Map();
  /** @type {{tree: CallTree, zoom: string, highlight: Scene["highlight"]} | undefined} */
  let shown;

  /**
   * @param {CallTree} tree
   * @param {Branch} branch
   */
  function openHotPath(tree, branch) {
    for (let steps = 0; branch && steps < LONGEST_HOT_PATH; steps++) {
      opened.set(branchId(branch), opened.get(branchId(branch)) ?? FIRST_CHILDREN);
      [branch] = hottestFirst(tree, branch);
    }
  }

  /**
   * Opens all that is above a branch, so that its row shows.
   * @param {CallTree} tree
   * @param {Branch} branch
   */
  function reveal(tree, branch) {
    tree.lineage(branch).slice(0, -1).forEach((above) => {
      const place = hottestFirst(tree, above).findIndex(
        ({ start, end }) => start <= branch.start && branch.start < end);
      opened.set(branchId(above),
        Math.max(opened.get(branchId(above)) ?? FIRST_CHILDREN, place + 1));
    });
  }

  /** @param {Scene} scene */
  function render(scene) {
    const { selection, state, highlight } = scene;
    const tree = selection.tree(state.inverted !== "");
    const top = tree.find(state.zoom);
    if (shown?.tree !== tree || shown.zoom !== state.zoom) {
      const linked = tree.find(state.branch);
      const isBelow = top.start <= linked.start && linked.end <= top.end;
      opened.clear();
      reveal(tree, linked);
      openHotPath(tree, isBelow ? linked : top);
    }
    const matches = highlight && tree.matches(highlight.test);
    if (matches && (shown?.tree !== tree || shown.highlight !== highlight)) {
      reveal(tree, matches.best);
    }
    shown = { tree, zoom: state.zoom, highlight };

    const columns = figureColumns(scene);
    if (!scene.profile.isComparison) columns.unshift(...columns.splice(1, 1)); // the total first
    /** @type {Content[]} */
    const rows = [];
    /** @param {Branch} branch */
    function addRows(branch) {
      const id = branchId(branch);
      const func = tree.functionAt(branch);
      const children = hottestFirst(tree, branch);
      const figures = tree.figures(branch);
      const limit = opened.get(id) ?? 0;
      const opener = rowOpener(id, children.length ? limit > 0 : undefined, () => {
        if (limit) opened.delete(id);
        else openHotPath(tree, branch);
        update({ branch: limit ? "" : tree.keyOf(branch) }, { replace: true });
      }, ...functionLabel(func), ...doubtTags(tree.doubtsAt(branch), figures.total.amount));
      opener.style.paddingLeft = `${(branch.depth - top.depth) * TREE_INDENT}px`;
      // A closed row stands for all that is below it.
      const hidesMatch = !limit && children.length > 0 && matches?.touch(branch);
      const mark = func && highlight?.test(func) ? " matched" : hidesMatch ? " leads" : "";
      rows.push(element("tr", { class: `row${mark}` },
        ...figureCells(columns, figures), element("td", { class: "main" }, opener)));
      children.slice(0, limit).forEach(addRows);
      rows.push(limit > 0 && moreRow(children.length - limit, () => {
        opened.set(id, limit + ROWS_AT_ONCE);
        update({});
      }));
    }
    addRows(top);
    fill(holder, element("table", {},
      element("thead", {}, element("tr", {},
        ...columns.map(({ title }) => element("th", { class: "figure" }, title)),
        element("th", { class: "main" }, state.inverted ? "Function, then callers" : "Function"))),
      element("tbody", {}, ...rows)));
  }
  return { id: "tree", title: "Call tree", showsTree: true, element: holder, render };
}
