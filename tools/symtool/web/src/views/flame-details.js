// What there is to say about one box of a flame graph.
/** @import { Scene } from "../app.js" */
/** @import { Branch, CallTree } from "../model/call-tree.js" */
/** @import { Tally } from "../model/tally.js" */
import { formatChange, formatSamples, formatShare, formatTime, languageTitle } from "../format.js";
import { FRAME, sourceLine } from "../model/profile.js";
import { shareChange, shareOf } from "../model/tally.js";
import { describeShare } from "../parts/widgets.js";

/** @type {[number, string][]} */
const FLAG_REMARKS = [
  [FRAME.inlined, "inlined"],
  [FRAME.foldable, "runtime internal"],
  [FRAME.late, "read after the thread ran on"],
  [FRAME.guessed, "found by a heuristic"],
];

/**
 * The rows "Total" and "Own", and where waiting is counted, what the total is made of.
 * @param {Scene} scene
 * @param {CallTree} tree
 * @param {Branch} branch
 */
export function branchFigures(scene, tree, branch) {
  const { whole, isTimed, measure } = scene.selection;
  /** @param {Tally} tally */
  const values = (tally) => (scene.profile.isComparison
    ? [describeShare(scene, tally), `${formatChange(shareChange(tally, whole))} points`]
    : [formatShare(shareOf(tally, whole)), ...(isTimed ? [formatTime(tally.time)] : []),
      formatSamples(tally.count)]);
  const { total, own } = tree.figures(branch);
  const rows = [["Total", ...values(total)], ["Own", ...values(own)]];
  if (!measure.waits || !isTimed || scene.profile.isComparison) return rows;
  const parts = Object.entries({ CPU: total.time - total.waiting, Waiting: total.waiting });
  return [...rows, ...parts.filter(([, time]) => time > 0)
    .map(([name, time]) => [name, formatShare(time / whole.time), formatTime(time)])];
}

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
    func.remedy,
  ].filter(Boolean);
}
