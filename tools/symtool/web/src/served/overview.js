// The CPU use of all that is stored, or of a part. Dragging across it picks a period.
/** @import { Overview, ServerStatus } from "./client.js" */
/** @import { Period } from "./periods.js" */
import { button, element, fill, svgElement } from "../dom.js";
import { formatMoment } from "../format.js";
import { clockTicks } from "../model/ticks.js";
import { axisLabel, watchRangeDrags } from "../parts/range-drag.js";
import { hideTooltip, showTooltip, tooltipTable } from "../parts/tooltip.js";

const OVERVIEW = { left: 62, right: 6, top: 6, bottom: 40, height: 58 };
const OVERVIEW_ZOOM = { step: 4, leastMs: 30e3, settlingMs: 150 };

/** @param {number} cpus */
const formatCpus = (cpus) => `${+(100 * cpus).toPrecision(cpus < 0.1 ? 2 : 3)}%`;

/**
 * Without a target, nothing follows the end of what is stored.
 * @param {ServerStatus} status
 * @returns {Period}
 */
const storedPeriod = ({ first_ms, last_ms, now_ms, target_state }) =>
  ({ since: first_ms, until: target_state === "alive" ? Math.max(now_ms, last_ms) : last_ms });

/**
 * @param {object} actions
 * @param {(period: Period) => void} actions.choose An `until` of Infinity is now.
 * @param {(length: number) => void} actions.chooseLast
 * @param {() => Period} actions.activePeriod A click moves it, and the buttons zoom around it.
 * @param {() => void} actions.reload Asks the server for wantedRange().
 */
export function createOverview({ choose, chooseLast, activePeriod, reload }) {
  /** @type {Overview} */
  let data;
  /** @type {Period} */
  let whole;
  /** An end of Infinity stays with that of the whole. @type {{length: number, end: number}} */
  let zoomed = { length: Infinity, end: Infinity };
  /** @type {{period: Period, style: string}[]} */
  let chosen = [];
  /** @type {typeof chosen} */
  let dragged = [];
  let timer = 0;
  const drawing = svgElement("g");
  const marks = svgElement("g");
  const picture = svgElement("svg",
    { "id": "overview", "role": "img", "aria-label": "CPU use of all that is stored",
      "height": OVERVIEW.height }, drawing, marks);

  /** @param {Period} all */
  function visible({ since, until } = whole) {
    const end = Math.max(Math.min(zoomed.end, until), since + 1);
    return { since: Math.max(end - zoomed.length, since), until: end };
  }
  const room = () => picture.clientWidth - OVERVIEW.left - OVERVIEW.right;
  /** @param {number} share */
  const within = (share) => Math.max(0, Math.min(1, share));
  /** @param {number} ms */
  const xOf = (ms, { since, until } = visible()) =>
    OVERVIEW.left + room() * within((ms - since) / (until - since));
  /** @param {number} x */
  const momentAt = (x, { since, until } = visible()) =>
    since + (until - since) * within((x - OVERVIEW.left) / room());
  /** @param {number} ms */
  const bucketAt = (ms) => Math.max(0,
    Math.min(Math.floor((ms - data.from_ms) / data.step_ms), data.cpu_ms.length - 1));
  /** @param {number} bucket */
  const cpusIn = (bucket) => (data.recorded_ms[bucket]
    ? Math.min(data.cpu_ms[bucket] / data.recorded_ms[bucket], data.peak_cpus[bucket]) : 0);

  /**
   * The busiest bucket within two pixels, since a spike is too narrow to hit.
   * @param {number} x
   */
  function bucketNear(x) {
    let best = bucketAt(momentAt(x));
    for (let bucket = bucketAt(momentAt(x - 2)); bucket <= bucketAt(momentAt(x + 2)); bucket++) {
      if (data.peak_cpus[bucket] > data.peak_cpus[best]) best = bucket;
    }
    return best;
  }

  function mark() {
    const { since, until } = visible();
    fill(marks, ...[...chosen, ...dragged]
      .filter(({ period }) => period.until >= since && period.since <= until)
      .map(({ period, style }) => svgElement("rect", {
        class: style, x: xOf(period.since), y: 1, rx: 2, height: OVERVIEW.bottom,
        width: Math.max(2, xOf(period.until) - xOf(period.since)),
      })));
  }

  function draw() {
    const { since, until } = visible();
    const peak = Math.max(...data.peak_cpus) || 1;
    const xs = [...data.cpu_ms, 0].map((_, i) => xOf(data.from_ms + i * data.step_ms));
    /** @type {(height: (bucket: number) => number) => string} */
    const bars = (height) => data.recorded_ms.map((recorded, i) => (!recorded ? ""
      : `M${xs[i]} ${OVERVIEW.bottom}v${-height(i)}H${xs[i + 1]}V${OVERVIEW.bottom}`)).join("");
    const full = OVERVIEW.bottom - OVERVIEW.top;
    const ticks = clockTicks(since, { from: 0, to: (until - since) * 1e3 }, room())
      .map(({ at, label }) => ({ x: xOf(since + at / 1e3), label }))
      .filter(({ x }) => x < picture.clientWidth - 32);
    fill(drawing,
      svgElement("path", { class: "recorded", d: bars(() => full) }),
      svgElement("path", { class: "peaks", d: bars((i) => full * data.peak_cpus[i] / peak) }),
      svgElement("path", { class: "load", d: bars((i) => full * cpusIn(i) / peak) }),
      axisLabel(OVERVIEW.left - 8, OVERVIEW.top + 8, "end", formatCpus(peak)),
      axisLabel(OVERVIEW.left - 8, OVERVIEW.bottom, "end", "CPU"),
      ...ticks.map(({ x, label }) => axisLabel(x, OVERVIEW.bottom + 14, "middle", label)));
    mark();
    zoomOut.ariaDisabled = String(zoomed.length === Infinity);
    zoomIn.ariaDisabled = String(until - since <= OVERVIEW_ZOOM.leastMs);
  }

  /**
   * @param {number} factor Of its length.
   * @param {number} at A moment,
   * @param {number} share and how far across it is then to be.
   */
  function zoom(factor, at, share) {
    if (!data) return;
    const { since, until } = visible();
    const length = Math.round(Math.max((until - since) * factor, OVERVIEW_ZOOM.leastMs));
    const end = Math.round(Math.max(at + (1 - share) * length, whole.since + length));
    zoomed = { length: length < whole.until - whole.since ? length : Infinity,
      end: end < whole.until ? end : Infinity };
    draw();
    clearTimeout(timer);
    timer = setTimeout(reload, OVERVIEW_ZOOM.settlingMs);
  }

  /** @type {(id: string, title: string, text: string, factor: number) => HTMLElement} */
  const zoomButton = (id, title, text, factor) => button({ id, title, "aria-label": title }, () => {
    const { since, until } = activePeriod();
    zoom(factor, (since + until) / 2, 0.5);
  }, text);
  const zoomOut = zoomButton("overview-out", "Zoom the overview out", "−", OVERVIEW_ZOOM.step);
  const zoomIn = zoomButton("overview-in",
    "Zoom the overview in on the period, or turn the wheel with Ctrl held", "+",
    1 / OVERVIEW_ZOOM.step);

  /**
   * Moves the period there. If it is shorter than a bar, it goes to that bar's peak.
   * @param {number} x
   */
  function click(x) {
    const { since, until } = activePeriod();
    const half = (until - since) / 2;
    const middle = (half < 2 * data.step_ms && data.peak_at_ms[bucketNear(x)]) || momentAt(x);
    if (middle + half >= whole.until) chooseLast(2 * half);
    else choose({ since: middle - half, until: middle + half });
  }

  watchRangeDrags(picture, {
    preview(left, right) {
      dragged = [{ period: { since: momentAt(left), until: momentAt(right) }, style: "dragged" }];
      mark();
    },
    pick(left, right, isClick) {
      const [since, until] = [momentAt(left), momentAt(right)];
      dragged = [];
      mark();
      if (isClick) click(left);
      else if (since < until) choose({ since, until: until < whole.until ? until : Infinity });
    },
    cancel() {
      dragged = [];
      mark();
    },
    hover(x, event) {
      const bucket = bucketNear(x);
      const peak = data.peak_cpus[bucket];
      const hasPeak = formatCpus(peak) !== formatCpus(cpusIn(bucket));
      showTooltip(event, [tooltipTable([["At", formatMoment(momentAt(x))],
        ["CPU", data.recorded_ms[bucket] ? formatCpus(cpusIn(bucket)) : "not recorded"],
        ...(hasPeak
          ? [["Peak", `${formatCpus(peak)} at ${formatMoment(data.peak_at_ms[bucket])}`]] : []),
      ])]);
    },
  });
  picture.addEventListener("pointerleave", hideTooltip);
  picture.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    hideTooltip();
    const x = event.clientX - picture.getBoundingClientRect().left;
    const turn = Math.max(-50, Math.min(50, event.deltaY * (event.deltaMode ? 20 : 1)));
    zoom(Math.exp(turn / 70), momentAt(x), within((x - OVERVIEW.left) / room()));
  }, { passive: false });

  return {
    element: picture,
    buttons: element("div", { class: "zoom" }, zoomOut, zoomIn),
    /** @param {ServerStatus} status */
    wantedRange: (status) => visible(storedPeriod(status)),
    /**
     * @param {Overview | undefined} overview
     * @param {ServerStatus | undefined} status
     * @param {typeof chosen} periods
     */
    render(overview, status, periods) {
      picture.toggleAttribute("hidden", !overview || !status);
      if (!overview || !status || room() <= 0) return;
      [data, whole, chosen] = [overview, storedPeriod(status), periods];
      draw();
    },
  };
}
