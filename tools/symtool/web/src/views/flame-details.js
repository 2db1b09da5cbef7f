// What there is to say about one box of a flame graph.
/** @import { Scene } from "../app.js" */
/** @import { Branch, CallTree } from "../model/call-tree.js" */
/** @import { Comparison } from "../model/comparison.js" */
/** @import { Tally } from "../model/tally.js" */
import {
  comparisonUnit, formatChange, formatSamples, formatShare, formatSum, formatTime, isInPercent,
  languageTitle, qualify,
} from "../format.js";
import { FRAME, sourceLine } from "../model/profile.js";
import { timeParts } from "../model/tally.js";
import { describeDoubts, describeShare } from "../parts/widgets.js";

/** @type {[number, string][]} */
const FLAG_REMARKS = [
  [FRAME.inlined, "inlined"],
  [FRAME.foldable, "runtime internal"],
];

/**
 * @param {Comparison} comparison
 * @param {Tally} tally
 */
function describeChange(comparison, tally) {
  const { size, isClear } = comparison.change(tally);
  const points = isInPercent(comparison) ? " points" : "";
  return [qualify(tally, formatChange(comparison, size) + points),
    [comparisonUnit(comparison), size && !isClear && "within noise"].filter(Boolean).join(", ")];
}

/**
 * The rows "Total" and "Own", and where waiting is counted, what the total is made of.
 * @param {Scene} scene
 * @param {CallTree} tree
 * @param {Branch} branch
 */
export function branchFigures(scene, tree, branch) {
  const { whole, measure, comparison } = scene.selection;
  /** @param {Tally} tally */
  const values = (tally) => [describeShare(scene, tally), ...(comparison
    ? describeChange(comparison, tally)
    : [formatSum(measure, tally),
      ...(measure.isTimed || measure.unit ? [formatSamples(tally.count)] : [])])];
  const { total, own } = tree.figures(branch);
  const rows = [["Total", ...values(total)], ["Own", ...values(own)]];
  if (!measure.waits || !measure.isTimed || comparison) return rows;
  const { cpu, waiting } = timeParts(total);
  return [...rows, ...Object.entries({ CPU: cpu, Waiting: waiting })
    .filter(([, { time }]) => time > 0)
    .map(([name, part]) => [name, ...[formatShare(part.time / whole.time), formatTime(part.time)]
      .map((figure) => qualify(part, figure))])];
}

/**
 * A sentence for each reason to doubt it.
 * @param {CallTree} tree
 * @param {Branch} branch
 */
export const branchDoubts = (tree, branch) => describeDoubts(tree.doubtsAt(branch),
  tree.figures(branch).total.amount).map(({ sentence }) => sentence);

/**
 * Its hottest line, its language and module, and why it may be doubted.
 * @param {CallTree} tree
 * @param {Branch} branch
 */
export function branchRemarks(tree, branch) {
  const func = tree.functionAt(branch);
  if (!func || func.kind === "group") return [];
  const { frames, strings } = tree.profile;
  /** @type {Map<string, number>} */
  const lines = new Map();
  const modules = new Set();
  let flags = 0;
  for (const [frame, { amount }] of tree.framesAt(branch)) {
    const line = sourceLine(tree.profile, frame);
    if (line) lines.set(line, (lines.get(line) ?? 0) + amount);
    modules.add(strings[frames.module[frame]]);
    flags |= frames.flags[frame];
  }
  const [hottest] = [...lines].sort(([, a], [, b]) => b - a);
  const traits = FLAG_REMARKS.filter(([flag]) => flags & flag).map(([, remark]) => remark);
  return [
    hottest && hottest[0] + (lines.size > 1 ? `, the hottest of ${lines.size} lines` : ""),
    [languageTitle(func.language), ...[...modules].slice(0, 3), ...traits]
      .filter(Boolean).join(" · "),
    ...branchDoubts(tree, branch),
    func.remedy,
  ].filter(Boolean);
}
