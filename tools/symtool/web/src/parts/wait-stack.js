// A wait's stack, which opens at the program's own frame.
/** @import { Doubts } from "../model/doubts.js" */
/** @import { Profile } from "../model/profile.js" */
import { element } from "../dom.js";
import { ownFrameOf } from "../model/own-frame.js";
import { frameList } from "./widgets.js";

/** @typedef {{frames: number[], doubts: Doubts[]}} ListedStack Leaf first. */

/**
 * @param {ListedStack} stack
 * @param {number} start
 * @param {number} [end]
 */
export const sliceStack = ({ frames, doubts }, start, end) =>
  ({ frames: frames.slice(start, end), doubts: doubts.slice(start, end) });

/**
 * As frameList(), but with the kernel's and the libraries' frames folded, if there are several.
 * @param {Profile} profile
 * @param {ListedStack} stack
 * @param {number} amount
 */
export function waitFrameList(profile, stack, amount) {
  const own = ownFrameOf(profile, stack.frames);
  if (own < 2) return [frameList(profile, stack, amount)];
  const called = profile.functions[profile.functionOf[stack.frames[own - 1]]];
  return [
    element("details", { class: "inner-frames" },
      element("summary", {}, `${own} inner frames: ${called.name}`),
      frameList(profile, sliceStack(stack, 0, own), amount)),
    frameList(profile, sliceStack(stack, own), amount),
  ];
}
