// A lane for each thread, coloured by state. Zooming and panning change the page's time range.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Lane } from "../model/lanes.js" */
/** @import { Picture } from "./timeline-paint.js" */
import { button, element, fill } from "../dom.js";
import { Lanes } from "../model/lanes.js";
import { spanOpening } from "../model/spans.js";
import { watchPinch } from "../parts/pinch.js";
import { LEAST_DRAG } from "../parts/range-drag.js";
import { hideTooltip, showTooltip } from "../parts/tooltip.js";
import { withShortcut } from "../parts/widgets.js";
import {
  laneTooltip, markDetails, markTooltip, spanTooltip, stateLegend, timelineHelp,
} from "./timeline-details.js";
import { cellTones, layOutRows, TONE } from "./timeline-layout.js";
import { paintTimeline, TIMELINE, timelineColumns, timelineX } from "./timeline-paint.js";
import { TimelineRange } from "./timeline-range.js";

const SETTLING_MS = 200; // the rest of the page follows a gesture once that has paused so long
const POINTER_SLACK = 4; // pixels
const LEAST_HEIGHT = 340;

/** @param {Scene["state"]} state */
const rangeKey = ({ from, to, span }) => JSON.stringify([from, to, span]);

/**
 * Whether the rows and their colours are the same, as when only another mark was picked.
 * @type {(a: Scene, b: Scene) => boolean}
 */
const looksAlike = (a, b) => a.selection === b.selection && a.state.search === b.state.search &&
  a.state.language === b.state.language && a.state.state === b.state.state;

/** @typedef {Picture & {scene: Scene, range: TimelineRange}} Shown */

class Timeline {
  #canvas = element("canvas");
  #cursor = element("div", { class: "cursor", hidden: true });
  #band = element("div", { class: "band", hidden: true });
  #sheet = element("div", { class: "sheet" }, this.#canvas, this.#cursor, this.#band);
  #holder = element("div", {
    "id": "lanes", "tabindex": 0, "role": "application",
    "aria-label": "Timeline. The arrow keys go from sample to sample, and plus and minus zoom.",
  }, this.#sheet);
  #legend = element("div", { "id": "states", "class": "legend", "aria-label": "States" });
  #details = element("aside", { "id": "sample", "aria-live": "polite" });
  #update;
  /** @type {Shown} */
  #shown = /** @type {never} */ (undefined);
  /** @type {{lane: Lane, mark: number} | undefined} */
  #picked;
  /** @type {{x: number, from: number, picks: boolean, moved: boolean} | undefined} */
  #drag;
  /** The range that the last gesture here gave to the state. */
  #settled = "";
  #timer = 0;
  #frame = 0;

  /** @param {Update} update */
  constructor(update) {
    this.#update = update;
    /** @type {(id: string, title: string, text: string, action: () => void) => HTMLElement} */
    const control = (id, title, text, action) =>
      button({ id, title, "aria-label": title }, action, text);
    const zoomIn = control("zoom-in", "Zoom in", "+", () => this.#zoom(0.5));
    withShortcut("=", zoomIn);
    this.element = element("div", { id: "timeline" },
      element("div", { class: "bar" }, this.#legend, element("div", { class: "actions" },
        withShortcut("-", control("zoom-out", "Zoom out", "−", () => this.#zoom(2))),
        withShortcut("+", zoomIn),
        withShortcut("0", control("zoom-all", "Show all of it", "Fit", () => this.#fit())))),
      element("div", { class: "panel" }, this.#holder, this.#details));
    this.#holder.addEventListener("scroll", () => this.#paintSoon(), { passive: true });
    this.#holder.addEventListener("keydown", (event) => this.#press(event));
    this.#canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    watchPinch(this.#canvas, (spread, middle) => {
      this.#endDrag();
      this.#shown.range.zoom(1 / spread, Math.max(this.#shown.range.from, this.#locate(middle).at));
      this.#rangeMoved();
    });
    this.#canvas.addEventListener("pointerdown", (event) => this.#grab(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#move(event));
    this.#canvas.addEventListener("pointerup", (event) => this.#release(event));
    this.#canvas.addEventListener("pointercancel", () => this.#endDrag());
    this.#canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {number} mark */
  #isShown = (mark) => this.#shown.tones[this.#shown.lanes.cell[mark]] !== TONE.hidden;

  /**
   * @param {Scene} scene
   * @param {Shown | undefined} before
   */
  #layOut(scene, before) {
    const { profile, selection: { span }, state } = scene;
    const lanes = Lanes.of(profile);
    const isSteady = before?.lanes === lanes &&
      [this.#settled, rangeKey(before.scene.state)].includes(rangeKey(state));
    const range = isSteady ? before.range : new TimelineRange(scene);
    if (!isSteady) clearTimeout(this.#timer);
    this.#settled = "";
    // A lane that a gesture empties stays, so that the others don't move under the pointer.
    const kept = new Set(isSteady ? before.rows.map(({ lane }) => lane) : []);
    const tones = cellTones(scene);
    const rows = layOutRows(scene, tones, (lane) => {
      const mark = lanes.firstReaching(lane, range.from);
      return kept.has(lane) || (mark < lane.last && lanes.start[mark] <= range.to);
    }, state.from || state.to ? range.limits : range);
    const columns = timelineColumns(lanes, this.#holder.clientWidth);
    this.#shown = { scene, lanes, rows, tones, range, span, top: 0, ...columns };
    fill(this.#legend, ...stateLegend(scene, this.#update));
  }

  /** @param {Scene} scene */
  render(scene) {
    const before = /** @type {Shown | undefined} */ (this.#shown);
    if (before && looksAlike(before.scene, scene)) this.#shown = { ...before, scene };
    else this.#layOut(scene, before);
    const { lanes, rows } = this.#shown;
    this.#picked = lanes.find(scene.state.sample, this.#isShown);
    this.#describePick();
    const room = innerHeight - this.#holder.getBoundingClientRect().top - scrollY - 26;
    this.element.style.setProperty("--height", `${Math.max(Math.floor(room), LEAST_HEIGHT)}px`);
    this.#sheet.style.height = `${TIMELINE.axis + rows.length * TIMELINE.row + 4}px`;
    if (before?.scene.state.span !== scene.state.span) this.#holder.scrollTop = 0;
    if (before?.scene.state.sample !== scene.state.sample) this.#scrollToPick();
    this.#paint();
    if (scene.state.span || before?.scene.state.span) queueMicrotask(() => this.#catchFocus());
  }

  /** The button that opens a span, or closes it, is gone once it has been pressed. */
  #catchFocus() {
    if (document.activeElement === document.body) this.#holder.focus({ preventScroll: true });
  }

  #describePick() {
    const { scene, rows } = this.#shown;
    fill(this.#details, ...(this.#picked ? markDetails(scene, this.#picked.mark, this.#update)
      : [rows.length ? timelineHelp() : element("p", {}, "No samples pass these filters.")]));
  }

  #pickedRow() {
    return this.#shown.rows.findIndex(({ lane }) => lane && lane === this.#picked?.lane);
  }

  #scrollToPick() {
    const holder = this.#holder;
    const top = this.#pickedRow() * TIMELINE.row;
    const least = top + TIMELINE.axis + TIMELINE.row - holder.clientHeight;
    if (top >= 0) holder.scrollTop = Math.min(top, Math.max(holder.scrollTop, least));
  }

  #paint() {
    const shown = this.#shown;
    const { clientWidth, clientHeight, scrollTop } = this.#holder;
    Object.assign(shown, timelineColumns(shown.lanes, clientWidth));
    shown.top = Math.max(0, Math.round(scrollTop));
    this.#canvas.style.height = `${clientHeight}px`;
    this.#canvas.dataset.left = String(shown.left); // for what drives the page from outside
    paintTimeline(this.#canvas, shown);

    const row = this.#pickedRow();
    const mark = this.#picked?.mark ?? 0;
    const [start, end] = [shown.lanes.start[mark], shown.lanes.end[mark]];
    this.#cursor.hidden = row < 0 || end < shown.range.from || start > shown.range.to ||
      row * TIMELINE.row + TIMELINE.inset < shown.top;
    Object.assign(this.#cursor.style, {
      left: `${timelineX(shown, start)}px`,
      width: `${Math.max(2, timelineX(shown, end) - timelineX(shown, start))}px`,
      top: `${TIMELINE.axis + row * TIMELINE.row + TIMELINE.inset}px`,
      height: `${TIMELINE.row - 2 * TIMELINE.inset}px`,
    });
  }

  #paintSoon() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.element.isConnected && this.#paint());
  }

  /** Gives the range to the state. Back skips all but the first of a series of gestures. */
  #settle(changes = {}) {
    const { range, scene: { state } } = this.#shown;
    clearTimeout(this.#timer);
    this.#settled = rangeKey({ ...state, ...range.asState });
    this.#update({ ...range.asState, ...changes }, { replace: Boolean(state.from || state.to) });
  }

  #rangeMoved() {
    hideTooltip();
    this.#paintSoon();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#settle(), SETTLING_MS);
  }

  /**
   * Around the picked mark, if that is in sight.
   * @param {number} factor
   */
  #zoom(factor) {
    const { range, lanes } = this.#shown;
    const at = this.#picked ? lanes.momentOf(this.#picked.mark) : NaN;
    range.zoom(factor, range.from <= at && at <= range.to ? at : undefined);
    this.#paintSoon();
    this.#settle();
  }

  #fit() {
    const { scene } = this.#shown;
    clearTimeout(this.#timer);
    const whole = { from: "", to: "" };
    this.#settled = "";
    this.#shown.range = new TimelineRange({ ...scene, state: { ...scene.state, ...whole } });
    this.#update(whole);
  }

  /** @param {{clientX: number, clientY: number}} point */
  #locate({ clientX, clientY }) {
    const { range, rows, left, width, top } = this.#shown;
    const corner = this.#canvas.getBoundingClientRect();
    const [x, y] = [clientX - corner.left, clientY - corner.top - TIMELINE.axis];
    const at = range.from + (x - left) / width * range.length;
    return { x, at, row: y < 0 ? undefined : rows[Math.floor((y + top) / TIMELINE.row)] };
  }

  /** @param {MouseEvent} event */
  #under(event) {
    const { lanes, range, left, width } = this.#shown;
    const { x, at, row } = this.#locate(event);
    const lane = row?.lane;
    if (x < left) return { lane, mark: -1, isLabel: true };
    const slack = POINTER_SLACK * range.length / width;
    /** @param {number} room */
    const spanWithin = (room) =>
      row?.spans?.find(({ from, to }) => from - room <= at && at <= to + room);
    const mark = lane ? lanes.nearest(lane, at, slack, this.#isShown) : -1;
    return { lane, mark, span: spanWithin(0) ?? spanWithin(slack) };
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const { range, width } = this.#shown;
    const unit = event.deltaMode ? TIMELINE.row : 1;
    const sideways = event.shiftKey ? event.deltaX || event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      const turn = Math.max(-50, Math.min(50, event.deltaY * unit)); // a pinch's steps are small
      range.zoom(Math.exp(turn / 100), Math.max(range.from, this.#locate(event).at));
    } else if (sideways) {
      range.pan(sideways * unit / width);
    } else {
      return;
    }
    event.preventDefault();
    this.#rangeMoved();
  }

  /** @param {PointerEvent} event */
  #grab(event) {
    if (event.button) return;
    const { x, row } = this.#locate(event);
    this.#drag = { x, from: this.#shown.range.from, picks: event.shiftKey || !row, moved: false };
    this.#canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const { range, left, width } = this.#shown;
    const { x } = this.#locate(event);
    const drag = this.#drag;
    if (!drag || !(drag.moved ||= Math.abs(x - drag.x) >= LEAST_DRAG)) {
      this.#hover(event);
    } else if (drag.picks) {
      const from = Math.max(left, Math.min(x, drag.x));
      const to = Math.min(left + width, Math.max(x, drag.x));
      hideTooltip();
      this.#band.hidden = false;
      Object.assign(this.#band.style, { left: `${from}px`, width: `${Math.max(to - from, 0)}px` });
    } else {
      range.set(drag.from + (drag.x - x) / width * range.length, range.length);
      this.#rangeMoved();
    }
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const { lane, mark, span, isLabel } = this.#under(event);
    this.#canvas.style.cursor = span || mark >= 0 ? "pointer" : "";
    if (span) {
      showTooltip(event, spanTooltip(span));
    } else if (mark >= 0) {
      showTooltip(event, markTooltip(this.#shown.scene, mark));
    } else if (lane && isLabel) {
      showTooltip(event, laneTooltip(lane.thread));
    } else {
      hideTooltip();
    }
  }

  #endDrag() {
    this.#drag = undefined;
    this.#band.hidden = true;
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const { scene, lanes, range, left, width } = this.#shown;
    const { offsetLeft, offsetWidth } = this.#band;
    const drag = this.#drag;
    this.#endDrag();
    if (!drag) return;
    if (drag.moved) {
      const scale = range.length / width;
      if (offsetWidth) range.set(range.from + (offsetLeft - left) * scale, offsetWidth * scale);
      this.#settle();
      return;
    }
    const { lane, mark, span } = this.#under(event);
    hideTooltip();
    const sample = lane && mark >= 0 ? lanes.keyOf(lane, mark) : "";
    this.#update(span ? spanOpening(scene.profile, span, scene.state) : { sample },
      { replace: !span });
  }

  /**
   * The mark that an arrow key leads to. With none picked yet, the first in sight.
   * @param {string} key
   */
  #neighbour(key) {
    const { lanes, rows, range } = this.#shown;
    const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
    const picked = this.#pickedRow() < 0 ? undefined : this.#picked;
    if (picked && (key === "ArrowLeft" || key === "ArrowRight")) {
      const { lane } = picked;
      for (let mark = picked.mark + step; lane.first <= mark && mark < lane.last; mark += step) {
        if (this.#isShown(mark)) return { lane, mark };
      }
      return undefined;
    }
    const at = picked ? (Math.max(lanes.start[picked.mark], range.from) +
      Math.min(lanes.end[picked.mark], range.to)) / 2 : range.from;
    const direction = picked ? step : 1;
    for (let row = this.#pickedRow() + direction; rows[row]; row += direction) {
      const { lane } = rows[row];
      const mark = lane ? lanes.nearest(lane, at, range.length, (other) => this.#isShown(other) &&
        lanes.end[other] >= range.from && lanes.start[other] <= range.to) : -1;
      if (lane && mark >= 0) return { lane, mark };
    }
    return undefined;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { lanes, range } = this.#shown;
    const { key, shiftKey } = event;
    if (event.altKey || event.metaKey || event.ctrlKey) return;
    if (shiftKey && (key === "ArrowLeft" || key === "ArrowRight")) {
      range.pan(key === "ArrowLeft" ? -0.2 : 0.2);
      this.#settle();
    } else if (key.startsWith("Arrow")) {
      const next = this.#neighbour(key);
      if (next) this.#goTo(next.lane, next.mark);
    } else if (key === "Enter" && this.#picked) {
      const length = lanes.end[this.#picked.mark] - lanes.start[this.#picked.mark];
      const shownLength = 3 * length || range.length / 10;
      range.set(lanes.start[this.#picked.mark] - (shownLength - length) / 2, shownLength);
      this.#settle();
    } else if (key === "Escape") {
      this.#update({ sample: "" }, { replace: true });
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * Picks a mark, and pans to it if it is out of sight.
   * @param {Lane} lane
   * @param {number} mark
   */
  #goTo(lane, mark) {
    const { lanes, range } = this.#shown;
    const sample = lanes.keyOf(lane, mark);
    if (lanes.end[mark] > range.from && lanes.start[mark] < range.to) {
      this.#update({ sample }, { replace: true });
      return;
    }
    const edge = lanes.start[mark] >= range.to ? lanes.start[mark] : lanes.end[mark];
    range.set(edge - range.length / 2, range.length);
    this.#settle({ sample });
  }
}

/**
 * @param {Update} update
 * @returns {View}
 */
export function createTimelineView(update) {
  const timeline = new Timeline(update);
  return {
    id: "timeline",
    title: "Timeline",
    showsAllStates: true,
    suits: (profile) => profile.duration > 0,
    element: timeline.element,
    render: (scene) => timeline.render(scene),
  };
}
