// Picking a range by dragging across a picture.
import { svgElement } from "../dom.js";

export const LEAST_DRAG = 4; // pixels; a shorter one is a click

/**
 * @param {number} x
 * @param {number} y
 * @param {string} anchor
 * @param {string} text
 */
export const axisLabel = (x, y, anchor, text) =>
  svgElement("text", { x, y, "text-anchor": anchor }, text);

/**
 * All places are in pixels from the picture's left edge.
 * @param {SVGElement} picture
 * @param {object} actions
 * @param {(left: number, right: number) => void} actions.preview
 * @param {(left: number, right: number, isClick: boolean) => void} actions.pick
 * @param {() => void} actions.cancel
 * @param {(x: number, event: PointerEvent) => void} actions.hover
 */
export function watchRangeDrags(picture, { preview, pick, cancel, hover }) {
  /** @type {number | undefined} */
  let start;
  /** @param {PointerEvent} event */
  const xOf = (event) => event.clientX - picture.getBoundingClientRect().left;

  picture.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = xOf(event);
    picture.setPointerCapture(event.pointerId);
  });
  picture.addEventListener("pointermove", (event) => {
    const x = xOf(event);
    if (start !== undefined) preview(Math.min(start, x), Math.max(start, x));
    hover(x, event);
  });
  picture.addEventListener("pointerup", (event) => {
    if (start === undefined) return;
    const [left, right] = [start, xOf(event)].sort((a, b) => a - b);
    start = undefined;
    pick(left, right, right - left < LEAST_DRAG);
  });
  picture.addEventListener("pointercancel", () => {
    start = undefined;
    cancel();
  });
}
