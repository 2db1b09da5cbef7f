// Two fingers on a touch screen. The element's `touch-action` must leave the gesture to the page.

/**
 * @param {HTMLElement} target
 * @param {(spread: number, middle: {clientX: number, clientY: number}) => void} onPinch Gets how
 *   many times as far apart the fingers are as at the last call.
 * @returns {() => boolean} Whether the latest touch was a pinch, and so no tap or drag.
 */
export function watchPinch(target, onPinch) {
  /** @type {Map<number, PointerEvent>} */
  const fingers = new Map();
  let isPinch = false;
  const distance = () => {
    const [a, b] = fingers.values();
    return Math.max(Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY), 1);
  };
  target.addEventListener("pointerdown", (event) => {
    if (event.isPrimary) fingers.clear();
    if (event.pointerType === "touch") fingers.set(event.pointerId, event);
    isPinch = fingers.size > 1;
  });
  target.addEventListener("pointermove", (event) => {
    if (!fingers.has(event.pointerId)) return;
    const before = fingers.size === 2 && distance();
    fingers.set(event.pointerId, event);
    if (!before) return;
    const [a, b] = fingers.values();
    onPinch(distance() / before,
      { clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 });
  });
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    target.addEventListener(type, (event) => fingers.delete(event.pointerId));
  }
  return () => isPinch;
}
