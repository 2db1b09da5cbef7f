// The flame graph that the page shows, as a file with no script.
/** @import { Scene } from "../app.js" */
/** @import { Branch, CallTree } from "../model/call-tree.js" */
/** @import { Box } from "./flame-layout.js" */
import { saveFile, svgElement } from "../dom.js";
import { languageTag, languageTitle } from "../format.js";
import { DIMENSIONS } from "../model/criteria.js";
import { describeWholeChange } from "../parts/facts.js";
import { describeShare } from "../parts/widgets.js";
import { branchDoubts, branchFigures } from "./flame-details.js";
import { boxLook, CHANGE_KEY, clipLabel, doubtKey, FLAME, layOutFlame } from "./flame-layout.js";

const SHEET = { width: 1200, margin: 16, legendTop: 64, legendRow: 22, grid: 0.5 };
const SHEET_COLORS = {
  light: { paper: "#ffffff", ink: FLAME.ink },
  dark: { paper: "#15181d", ink: "#e6e9ee" },
};

/**
 * @param {Scene} scene
 * @param {CallTree} tree
 * @param {Branch} zoom
 * @param {Box} box
 */
function svgBox(scene, tree, zoom, box) {
  const look = boxLook(scene, tree, zoom, box);
  const width = box.right - box.left;
  const painted = width > 2 ? width - 1 : width;
  const top = box.branch.depth * FLAME.row;
  const text = { y: top + 13.5, fill: look.ink };
  const figures = branchFigures(scene, tree, box.branch)
    .map(([heading, ...values]) => `${heading}: ${values.filter(Boolean).join(", ")}`);
  return svgElement("g", { class: "frame" },
    svgElement("title", {}, [tree.functionAt(box.branch)?.name ?? "all", ...figures,
      ...branchDoubts(tree, box.branch)].join("\n")),
    svgElement("rect", {
      "x": box.left, "y": top, "width": painted, "height": FLAME.row - 1,
      "rx": 2, "fill": look.color, "opacity": look.isAboveZoom && 0.6,
      "stroke": look.isHatched && FLAME.gapStripe, "stroke-dasharray": look.isHatched && 3,
    }),
    look.doubtWidth > 0 && svgElement("rect", {
      class: "doubt", x: box.left, y: top + FLAME.row - 1 - FLAME.doubtHeight,
      width: Math.min(look.doubtWidth, painted), height: FLAME.doubtHeight, fill: FLAME.doubtColor,
    }),
    look.label && svgElement("text",
      { ...text, "x": box.left + FLAME.padding, "font-style": look.isItalic && "italic" },
      look.label),
    look.note && svgElement("text",
      { ...text, "x": box.right - FLAME.padding, "text-anchor": "end", "opacity": 0.72 },
      look.note));
}

/** @param {Scene} scene */
function svgLegend(scene) {
  const entries = scene.profile.isComparison ? CHANGE_KEY : scene.selection.languages.map(
    ([language, own]) => ({
      color: language.color,
      text: [...new Set([languageTag(language), languageTitle(language)])].join(": ") +
        ` ${describeShare(scene, own)}`,
    }));
  let [x, y] = [SHEET.margin, SHEET.legendTop];
  const doubts = doubtKey(scene);
  const items = [...entries, ...(doubts ? [doubts] : [])].map(({ color, text }) => {
    const width = 34 + text.length * FLAME.characterWidth;
    if (x + width > SHEET.width) [x, y] = [SHEET.margin, y + SHEET.legendRow];
    const item = svgElement("g", { class: "legend" },
      svgElement("rect", { x, y, width: 13, height: 13, rx: 2, fill: color }),
      svgElement("text", { x: x + 18, y: y + 11 }, text));
    x += width;
    return item;
  });
  return { items, bottom: y + SHEET.legendRow + 6 };
}

/**
 * @param {Scene} scene
 * @param {string} totals
 */
function flameGraphSvg(scene, totals) {
  const { profile, selection, state } = scene;
  const tree = selection.tree(state.inverted !== "");
  const zoom = tree.find(state.zoom);
  const rows = layOutFlame(tree, zoom, SHEET.width - 2 * SHEET.margin, SHEET.grid);
  const legend = svgLegend(scene);
  const height = legend.bottom + rows.length * FLAME.row + SHEET.margin;
  const choices = [...DIMENSIONS.map(({ key }) => key), "from", "to", "search", "language",
    "languages", "compare"];
  const caption = [
    ...[describeWholeChange(scene), totals].filter(Boolean),
    ...Object.entries(state).filter(([key, value]) => value && choices.includes(key))
      .map((choice) => choice.join(" ")),
    ...(selection.span ? [`span ${selection.span.name}`] : []),
    ...(state.inverted ? ["inverted"] : []),
  ].join(" · ").replace(/\p{Cc}/gu, "\ufffd");
  const { paper, ink } = SHEET_COLORS[scene.theme];
  const heading = { "x": SHEET.margin, "font-family": "system-ui, sans-serif" };
  const boxes = svgElement("g", { transform: `translate(${SHEET.margin} ${legend.bottom})` });
  for (const box of rows.flat()) boxes.append(svgBox(scene, tree, zoom, box));
  const sheet = svgElement("svg",
    { width: SHEET.width, height, viewBox: `0 0 ${SHEET.width} ${height}`, fill: ink },
    svgElement("rect", { width: "100%", height: "100%", fill: paper }),
    svgElement("text", { ...heading, "y": 30, "font-size": 17, "font-weight": 600 },
      clipLabel(profile.title, 110)),
    svgElement("text", { ...heading, "y": 50, "font-size": 12 }, clipLabel(caption, 170)),
    ...legend.items, boxes);
  sheet.style.font = FLAME.font;
  return new XMLSerializer().serializeToString(sheet);
}

/**
 * @param {Scene} scene
 * @param {string} totals A line for under the title.
 */
export function downloadFlameGraph(scene, totals) {
  saveFile(new Blob([flameGraphSvg(scene, totals)], { type: "image/svg+xml" }), "flame-graph.svg");
}
