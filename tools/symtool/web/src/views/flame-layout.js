// Where a flame graph's boxes lie and how they look, for the canvas and for SVG alike.
/** @import { Scene } from "../app.js" */
/** @import { Branch, CallTree } from "../model/call-tree.js" */
import { formatChange, formatShare, languageTag, qualify } from "../format.js";
import { DOUBT_KINDS } from "../model/doubts.js";
import { FRAME, NO_LANGUAGE } from "../model/profile.js";

export const FLAME = {
  row: 20,
  padding: 5,
  characterWidth: 6.93, // of the font below
  font: '11.5px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace',
  ink: "#1c2128",
  gapColor: "#f6cfc8",
  gapStripe: "#e0968a",
  doubtColor: "#b3261e",
  doubtHeight: 2,
};

const QUALIFIER = /^…?[\w$]+(\.|::)(?=[A-Za-z_$~]\w{3})/;

const FLAME_GREYS = {
  light: { group: NO_LANGUAGE.color, groupInk: FLAME.ink, muted: "#eceef1", mutedInk: "#565e69" },
  dark: { group: "#3b424d", groupInk: "#e6e9ee", muted: "#262b33", mutedInk: "#aeb6c1" },
};

// formats/write/svg.c has the same scale.
const [UNCHANGED, GREW, SHRANK] = ["#e4e4e2", "#f07060", "#60a0eb"];
const TINT = 0.22;
const LEAST_DOUBT_WIDTH = 4;

/**
 * @param {string} near
 * @param {string} far
 * @param {number} part From 0 for `near` to 1 for `far`.
 */
function blend(near, far, part) {
  return `#${[1, 3, 5].map((at) => {
    const [from, to] = [near, far].map((color) => parseInt(color.slice(at, at + 2), 16));
    return Math.round(from + (to - from) * part).toString(16).padStart(2, "0");
  }).join("")}`;
}

/** @param {number} ratio From -1 for a box that vanished to 1 for a new one. */
const changeColor = (ratio) => blend(UNCHANGED, ratio > 0 ? GREW : SHRANK, Math.abs(ratio));

export const CHANGE_KEY = [
  { color: changeColor(-1), text: "− shrank" },
  { color: changeColor(0), text: "no clear change" },
  { color: changeColor(1), text: "+ grew" },
];

/**
 * The legend's entry for the line under doubtful boxes, if there are any.
 * @param {Scene} scene
 */
export function doubtKey({ selection }) {
  const names = DOUBT_KINDS.map(({ name }) => name)
    .filter((name) => selection.doubtFlags & FRAME[name]);
  return names.length > 0 && { color: FLAME.doubtColor, text: `underlined: ${names.join(" or ")}` };
}

/** @typedef {{branch: Branch, left: number, right: number}} Box */

/**
 * The boxes at each depth, from left to right. Edges snap to a grid, and a branch that lies between
 * two of its lines is left out: so the work follows the pixels, not the stacks.
 * @param {CallTree} tree
 * @param {Branch} zoom
 * @param {number} width
 * @param {number} grid
 */
export function layOutFlame(tree, zoom, width, grid) {
  const origin = tree.offset(zoom.start);
  const scale = width / tree.width(zoom) / grid;
  /** @param {number} path */
  const x = (path) => Math.min(width, Math.round((tree.offset(path) - origin) * scale) * grid);
  /** @type {Box[][]} */
  const rows = tree.lineage(zoom).map((branch) => [{ branch, left: 0, right: x(zoom.end) }]);
  for (;;) {
    const row = [];
    for (const parent of rows[rows.length - 1]) {
      for (const branch of tree.children(parent.branch)) {
        const left = x(branch.start);
        const right = x(branch.end);
        if (right > left) row.push({ branch, left, right });
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/**
 * @param {string} text
 * @param {number} room In characters. East Asian ones take two.
 */
export function clipLabel(text, room) {
  if (room < 1) return "";
  // Qualifiers give way first, since "…filterSlow" says more than "WordFilter.f…".
  while (text.length > room && room > 6 && QUALIFIER.test(text)) {
    text = text.replace(QUALIFIER, "…");
  }
  let kept = "";
  let used = 0;
  for (const character of text) {
    used += character >= "\u2e80" ? 2 : 1;
    if (used > room) return room < 3 ? "" : `${kept}…`;
    if (used < room) kept += character;
  }
  return text;
}

/**
 * @param {Scene} scene
 * @param {CallTree} tree
 * @param {Branch} zoom
 * @param {Box} box
 */
export function boxLook({ selection: { comparison }, highlight, theme }, tree, zoom, box) {
  const func = tree.functionAt(box.branch);
  const greys = FLAME_GREYS[theme];
  const isGroup = !func || func.kind === "group";
  const isMuted = !isGroup && highlight !== undefined && !highlight.test(func);
  let color = isGroup ? greys.group : func.kind === "gap" ? FLAME.gapColor : func.language.color;
  let note = isGroup ? "" : languageTag(func.language);
  if (func?.kind === "group" && !comparison) {
    note = qualify(tree.figures(box.branch).total, formatShare(tree.width(box.branch)));
  }
  if (comparison && func) {
    const { total } = tree.figures(box.branch);
    const { before, after, size, isClear } = comparison.change(total);
    color = changeColor(isClear ? size / (before + after) : 0);
    note = qualify(total, formatChange(comparison, size));
  }
  const room = Math.floor((box.right - box.left - 2 * FLAME.padding) / FLAME.characterWidth);
  const name = func?.name ?? "all";
  const doubts = tree.doubtsAt(box.branch);
  const doubted = Math.max(...Object.values(doubts));
  if (doubted) {
    const marked = `[${DOUBT_KINDS.map((kind) => kind.name).filter((kind) => doubts[kind])
      .join(", ")}] ${note}`;
    if (room > marked.length + Math.min(name.length, 18)) note = marked;
  }
  const width = box.right - box.left;
  if (room < note.length + 1 + Math.min(name.length, 18)) note = "";
  // A box whose stacks hold a match keeps a tint, which leads to matches that are out of sight.
  if (isMuted) {
    color = blend(greys.muted, color, tree.matches(highlight.test).touch(box.branch) ? TINT : 0);
  }
  return {
    color,
    ink: isMuted ? greys.mutedInk : color === greys.group ? greys.groupInk : FLAME.ink,
    isHatched: func?.kind === "gap" && !isMuted,
    isItalic: func?.kind === "unnamed",
    /** Of the line under the box, which is as long as the share of its total in doubt. */
    doubtWidth: doubted && Math.min(width,
      Math.max(LEAST_DOUBT_WIDTH, width * doubted / tree.figures(box.branch).total.amount)),
    isAboveZoom: box.branch.depth < zoom.depth,
    label: clipLabel(name, note ? room - note.length - 1 : room),
    note,
  };
}
