// The one box that explains what is under the pointer or the keyboard's cursor.
/** @import { Content } from "../dom.js" */
import { element, fill } from "../dom.js";

const TOOLTIP_DISTANCE = 14;
const tooltip = element("div", { id: "tooltip", role: "status", hidden: true });
document.body.append(tooltip);

/**
 * @param {{x: number, y: number}} point In the window.
 * @param {Content[]} [content] By default, what it shows already.
 */
export function showTooltip({ x, y }, content) {
  if (content) fill(tooltip, ...content);
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.min(x + TOOLTIP_DISTANCE, document.documentElement.clientWidth - width - 8);
  const below = y + TOOLTIP_DISTANCE;
  const top = below + height > innerHeight ? y - height - TOOLTIP_DISTANCE : below;
  tooltip.style.transform =
    `translate(${Math.round(Math.max(left, 0))}px, ${Math.round(Math.max(top, 0))}px)`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

// What it explains has moved away.
addEventListener("scroll", hideTooltip, { capture: true, passive: true });

/** @param {string[][]} rows Each begins with its heading. */
export const tooltipTable = (rows) => element("table", {}, ...rows.map(([heading, ...values]) =>
  element("tr", {}, element("th", {}, heading), ...values.map((text) => element("td", {}, text)))));
