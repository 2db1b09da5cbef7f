// CPU and memory over time. Dragging across it picks the time range.
/** @import { Part, Scene, Update } from "../app.js" */
/** @import { SampleSelection } from "../model/selection.js" */
import { element, fill, svgElement } from "../dom.js";
import { formatBytes, formatMoment, formatTime, qualify } from "../format.js";
import { loadSeries, roundStep, usageSeries } from "../model/series.js";
import { THREAD_STATES } from "../model/thread-states.js";
import { timeTicks } from "../model/ticks.js";
import { axisLabel, watchRangeDrags } from "./range-drag.js";
import { hideTooltip, showTooltip, tooltipTable } from "./tooltip.js";
import { swatch } from "./widgets.js";

const CHART = { left: 62, right: 6, top: 7, load: 56, gap: 12, memory: 26, axis: 18 };
const RATE_FORMAT = new Intl.NumberFormat("en-US",
  { notation: "compact", maximumSignificantDigits: 3 });

/**
 * @param {SampleSelection} selection
 * @returns {{title: string, format: (load: number) => string}}
 */
function loadUnit({ measure }) {
  if (!measure.isTimed) {
    const title = measure.unit || `${measure.name} samples`;
    return { title, format: (load) => `${RATE_FORMAT.format(load)}/s` };
  }
  if (measure.waits) return { title: `${measure.name}: threads`, format: (n) => n.toFixed(1) };
  return { title: measure.name, format: (load) => `${+(100 * load).toPrecision(3)}%` };
}

/** The drawing for one selection at one width. */
class Plot {
  /**
   * @param {Scene} scene
   * @param {number} width
   */
  constructor({ profile, selection, state }, width) {
    this.selection = selection;
    this.width = width;
    this.duration = profile.duration;
    this.unit = loadUnit(selection);
    this.load = loadSeries(selection);
    this.usage = usageSeries(selection, state);
    this.hasMemory = this.usage.points.length > 0;
    this.hasCpu = this.hasMemory && selection.measure.isTimed && !selection.measure.waits;
    this.bottom = CHART.top + CHART.load + (this.hasMemory ? CHART.gap + CHART.memory : 0);
  }

  /**
   * Whether it would look the same, as it does when only the time range has changed.
   * @param {SampleSelection} other
   * @param {number} width
   */
  suits(other, width) {
    const { profile, measure, showInternal, covered } = this.selection;
    return width === this.width && profile === other.profile &&
      measure.name === other.measure.name && showInternal === other.showInternal &&
      covered.every((is, origin) => is === other.covered[origin]);
  }

  /** @param {number} at */
  x(at) {
    const share = Math.max(0, Math.min(1, at / this.duration));
    return CHART.left + share * (this.width - CHART.left - CHART.right);
  }

  /** @param {number} x */
  at(x) {
    const share = (x - CHART.left) / (this.width - CHART.left - CHART.right);
    return Math.max(0, Math.min(1, share)) * this.duration;
  }

  /**
   * @param {number} y
   * @param {string} label
   */
  #rule(y, label) {
    return [
      svgElement("path", { class: "rule", d: `M${CHART.left} ${y + 0.5}H${this.x(Infinity)}` }),
      axisLabel(CHART.left - 8, y + 4, "end", label),
    ];
  }

  /**
   * A line through the measurements. With `floor`, an area above that.
   * @param {(point: {cpu: number, memory: number}) => number} y
   * @param {number} [floor]
   */
  #steps(y, floor) {
    const { points, step } = this.usage;
    return points.map((point, i) => {
      const [left, right] = [this.x(point.at), this.x(point.at + step)];
      const start = points[i - 1] ? "" : `M${left} ${floor ?? y(point)}`;
      return `${start}V${y(point)}H${right}${floor && !points[i + 1] ? `V${floor}` : ""}`;
    }).join("");
  }

  #loadLane() {
    const { step, edge, layers, totals } = this.load;
    const measured = this.hasCpu ? this.usage.points.flatMap((point) => point.cpu) : [];
    const peak = Math.max(...totals, ...measured) || 1;
    const mark = roundStep(peak / 2.6);
    const floor = CHART.top + CHART.load;
    /** @param {number} load */
    const y = (load) => floor - load / peak * CHART.load;
    const stacked = new Float64Array(totals.length);
    const gap = this.x(step) - this.x(0) > 4 ? 1 : 0;
    /** @param {Float64Array} layer */
    const sum = (layer) => layer.reduce((a, b) => a + b);
    const bars = [...layers].sort(([, a], [, b]) => sum(b) - sum(a)).map(([language, layer]) => {
      const d = Array.from(layer, (load, bin) => {
        const [left, right] = [bin, bin + 1].map((side) => Math.round(this.x(edge(side))));
        const base = y(stacked[bin]);
        return load ? `M${left} ${base}V${y(stacked[bin] += load)}H${right - gap}V${base}` : "";
      });
      return svgElement("path", { d: d.join(""), fill: language.color });
    });
    const marks = [0, mark, 2 * mark].filter((load) => load <= peak * 1.001);
    return [
      ...marks.flatMap((load) => this.#rule(Math.round(y(load)), this.unit.format(load))),
      ...bars,
      this.hasCpu && svgElement("path", { class: "measured", d: this.#steps(({ cpu }) => y(cpu)) }),
    ];
  }

  #memoryLane() {
    const peak = Math.max(...this.usage.points.flatMap((point) => point.memory)) || 1;
    /** @param {{memory: number}} point */
    const y = ({ memory }) => this.bottom - memory / peak * CHART.memory;
    return [
      ...this.#rule(this.bottom - CHART.memory, formatBytes(peak)),
      svgElement("path", { class: "memory-area", d: this.#steps(y, this.bottom) }),
      svgElement("path", { class: "memory", d: this.#steps(y) }),
    ];
  }

  shapes() {
    const ticks = timeTicks(this.selection.profile, { from: 0, to: this.duration }, this.width)
      .filter(({ at }) => this.x(at) < this.width - 24);
    return [
      ...this.#loadLane(),
      ...(this.hasMemory ? this.#memoryLane() : []),
      ...ticks.map(({ at, label }) => axisLabel(this.x(at), this.bottom + 14, "middle", label)),
    ];
  }

  /** @param {number} at */
  describe(at) {
    const { totals, estimated, step } = this.load;
    const { started } = this.selection.profile;
    const point = this.usage.points[Math.floor(at / this.usage.step)];
    const bin = Math.min(Math.floor(at / step), totals.length - 1);
    return tooltipTable([
      ["At", formatTime(at * 1e3)],
      ...(started ? [["", formatMoment(started + at / 1e3)]] : []),
      [this.unit.title, qualify({ estimated: estimated[bin] }, this.unit.format(totals[bin]))],
      ...(point && this.hasCpu ? [["Measured CPU", this.unit.format(point.cpu)]] : []),
      ...(point ? [["Memory", formatBytes(point.memory)]] : []),
    ]);
  }
}

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createChart(update) {
  /** @type {Plot} */
  let plot;
  const drawing = svgElement("g");
  const curtains = svgElement("path", { class: "curtains" });
  const edges = svgElement("path", { class: "edges" });
  const picture = svgElement("svg", { "role": "img", "aria-label": "Load over time" },
    drawing, curtains, edges);
  const key = element("div", { class: "key" });
  const [fromField, toField] = ["from", "to"].map((id) => {
    const field = element("input", { id, type: "number", min: 0, step: "any" });
    field.addEventListener("change", () => update({ [id]: field.value }));
    return field;
  });
  const panel = element("section", { id: "chart", class: "panel" },
    element("div", { class: "caption" }, key,
      element("div", { class: "range" }, element("span", { class: "hint" }, "Drag to pick a range"),
        element("label", {}, "From", fromField), element("label", {}, "to", toField, "s"))),
    picture);

  /** @param {{from: number, to: number}} range */
  function markRange({ from, to }) {
    const ends = [[from, -Infinity], [to, Infinity]].filter(([at]) => Number.isFinite(at));
    curtains.setAttribute("d",
      ends.map(([at, end]) => `M${plot.x(at)} 0H${plot.x(end)}V${plot.bottom}H${plot.x(at)}`)
        .join(""));
    edges.setAttribute("d", ends.map(([at]) => `M${plot.x(at)} 0V${plot.bottom}`).join(""));
  }

  watchRangeDrags(picture, {
    preview: (left, right) => markRange({ from: plot.at(left), to: plot.at(right) }),
    pick(left, right, isClick) {
      const pixel = roundStep(plot.duration / plot.width);
      /** @param {number} at */
      const seconds = (at) => (isClick || at <= 0 || at >= plot.duration
        ? "" : String(+(Math.round(at / pixel) * pixel / 1e6).toFixed(6)));
      update({ from: seconds(plot.at(left)), to: seconds(plot.at(right)) });
    },
    cancel: () => markRange(plot.selection.range),
    hover: (x, event) => showTooltip(event, [plot.describe(plot.at(x))]),
  });
  picture.addEventListener("pointerleave", hideTooltip);

  /** @param {Scene} scene */
  function render(scene) {
    const { profile, selection, state } = scene;
    panel.hidden = !profile.duration;
    if (panel.hidden) return;
    if (plot?.suits(selection, picture.clientWidth)) {
      plot.selection = selection;
    } else {
      plot = new Plot(scene, picture.clientWidth);
      picture.setAttribute("height", String(plot.bottom + CHART.axis));
      fill(drawing, ...plot.shapes());
      const { waits } = selection.measure;
      const remark = plot.load.estimated.includes(1) ? " (estimated)" : "";
      fill(key,
        element("strong", {}, `${plot.unit.title} by ${waits ? "state" : "language"}${remark}`),
        ...THREAD_STATES.filter((layer) => plot.load.layers.has(layer)).map(
          ({ name, color }) => element("span", { class: "layer" }, swatch(color), name)),
        plot.hasCpu && element("span", { class: "measured" }, "Measured CPU of the processes"),
        plot.hasMemory && element("span", { class: "memory" }, "Memory"));
    }
    markRange(selection.range);
    Object.assign(fromField, { value: state.from, placeholder: "0" });
    Object.assign(toField, { value: state.to, placeholder: (profile.duration / 1e6).toFixed(2) });
  }
  return { element: panel, render };
}
