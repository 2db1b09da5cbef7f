// The CPU use of all that is stored. Dragging across it picks a period.
/** @import { Overview } from "./client.js" */
/** @import { Period } from "./periods.js" */
import { fill, svgElement } from "../dom.js";
import { formatMoment } from "../format.js";
import { clockTicks } from "../model/ticks.js";
import { axisLabel, watchRangeDrags } from "../parts/range-drag.js";
import { hideTooltip, showTooltip, tooltipTable } from "../parts/tooltip.js";

const OVERVIEW = { left: 62, right: 6, top: 6, bottom: 40, height: 58 };

/** @param {number} cpus */
const formatCpus = (cpus) => `${+(100 * cpus).toPrecision(2)}%`;

/**
 * @param {(period: Period) => void} choose
 * @param {() => number} clickLength That of the period that a click puts around itself.
 */
export function createOverview(choose, clickLength) {
  /** @type {Overview} */
  let data;
  /** @type {{period: Period, style: string}[]} */
  let chosen = [];
  const drawing = svgElement("g");
  const marks = svgElement("g");
  const picture = svgElement("svg",
    { "id": "overview", "role": "img", "aria-label": "CPU use of all that is stored",
      "height": OVERVIEW.height }, drawing, marks);

  const room = () => picture.clientWidth - OVERVIEW.left - OVERVIEW.right;
  /** @param {number} share */
  const within = (share) => Math.max(0, Math.min(1, share));
  /** @param {number} ms */
  const xOf = (ms) =>
    OVERVIEW.left + room() * within((ms - data.from_ms) / (data.to_ms - data.from_ms));
  /** @param {number} x */
  const momentAt = (x) =>
    data.from_ms + (data.to_ms - data.from_ms) * within((x - OVERVIEW.left) / room());
  /** @param {number} bucket */
  const cpusIn = (bucket) => data.cpu_ms[bucket] / data.recorded_ms[bucket] || 0;

  /** @param {typeof chosen} periods */
  function mark(periods) {
    fill(marks, ...periods.map(({ period, style }) => svgElement("rect", {
      class: style, x: xOf(period.since), y: 1, rx: 2, height: OVERVIEW.bottom,
      width: Math.max(2, xOf(period.until) - xOf(period.since)),
    })));
  }

  function draw() {
    const loads = data.cpu_ms.map((_, bucket) => (data.recorded_ms[bucket] ? cpusIn(bucket) : 0));
    const peak = Math.max(...loads) || 1;
    /** @type {(height: (bucket: number) => number) => string} */
    const bars = (height) => loads.map((_, bucket) => {
      const [left, right] =
        [0, 1].map((edge) => xOf(data.from_ms + (bucket + edge) * data.step_ms));
      return data.recorded_ms[bucket]
        ? `M${left} ${OVERVIEW.bottom}v${-height(bucket)}H${right}V${OVERVIEW.bottom}` : "";
    }).join("");
    const full = OVERVIEW.bottom - OVERVIEW.top;
    const whole = { from: 0, to: (data.to_ms - data.from_ms) * 1e3 };
    const ticks = clockTicks(data.from_ms, whole, room())
      .map(({ at, label }) => ({ x: xOf(data.from_ms + at / 1e3), label }))
      .filter(({ x }) => x < picture.clientWidth - 32);
    fill(drawing,
      svgElement("path", { class: "recorded", d: bars(() => full) }),
      svgElement("path", { class: "load", d: bars((bucket) => full * loads[bucket] / peak) }),
      axisLabel(OVERVIEW.left - 8, OVERVIEW.top + 8, "end", formatCpus(peak)),
      axisLabel(OVERVIEW.left - 8, OVERVIEW.bottom, "end", "CPU"),
      ...ticks.map(({ x, label }) => axisLabel(x, OVERVIEW.bottom + 14, "middle", label)));
  }

  watchRangeDrags(picture, {
    preview: (left, right) => mark([...chosen,
      { period: { since: momentAt(left), until: momentAt(right) }, style: "dragged" }]),
    pick(left, right, isClick) {
      const half = isClick ? clickLength() / 2 : 0;
      const [since, until] = [momentAt(left) - half, momentAt(right) + half];
      mark(chosen);
      if (since < until) choose({ since, until });
    },
    cancel: () => mark(chosen),
    hover(x, event) {
      const bucket = Math.min(Math.floor((momentAt(x) - data.from_ms) / data.step_ms),
        data.cpu_ms.length - 1);
      showTooltip(event, [tooltipTable([["At", formatMoment(momentAt(x))],
        ["CPU", data.recorded_ms[bucket] ? formatCpus(cpusIn(bucket)) : "not recorded"]])]);
    },
  });
  picture.addEventListener("pointerleave", hideTooltip);

  return {
    element: picture,
    /**
     * @param {Overview | undefined} overview
     * @param {typeof chosen} periods
     */
    render(overview, periods) {
      const isEmpty = !overview || overview.to_ms <= overview.from_ms;
      picture.toggleAttribute("hidden", isEmpty);
      if (isEmpty || room() <= 0) return;
      [data, chosen] = [overview, periods];
      draw();
      mark(chosen);
    },
  };
}
