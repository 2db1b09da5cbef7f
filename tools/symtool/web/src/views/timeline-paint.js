// Paints the rows of the timeline that are in sight. The work follows the marks in them, and a
// column of pixels is shared among the states by their time in it.
/** @import { Lane, Lanes } from "../model/lanes.js" */
/** @import { Span } from "../model/spans.js" */
/** @import { Row } from "./timeline-layout.js" */
import { formatSpanLength } from "../format.js";
import { THREAD_STATES } from "../model/thread-states.js";
import { timeTicks } from "../model/ticks.js";
import { FLAME } from "./flame-layout.js";
import { TONE } from "./timeline-layout.js";

export const TIMELINE = { axis: 26, row: 22, inset: 3, margin: 10 };

const LEAST_FOR_EDGE = 5; // pixels that a mark needs to be set off from the next
const CHARACTER_WIDTH = 7;
const BOLD = 1.2; // times as wide
const LONGEST_LABEL = 20;
const ID_ROOM = 64;
const NAMES_ROOM = 20; // for the number of a thread's other names
const TONES = TONE.hidden;

/**
 * @typedef {object} Picture
 * @property {Lanes} lanes
 * @property {Row[]} rows
 * @property {Uint8Array} tones
 * @property {{from: number, to: number}} range
 * @property {Span | undefined} span The open one.
 * @property {number} indent Where the names of threads begin.
 * @property {number} left Where the labels end and the marks begin.
 * @property {number} width Of the marks.
 * @property {number} top How far the rows are scrolled.
 */

/**
 * @param {Picture} picture
 * @param {number} at
 */
export const timelineX = ({ range, left, width }, at) =>
  left + width * Math.max(0, Math.min(1, (at - range.from) / (range.to - range.from)));

/**
 * Gives the names of processes and threads the room that they need, up to a third of the width.
 * @param {Lanes} lanes
 * @param {number} whole
 */
export function timelineColumns({ all }, whole) {
  /** @type {(key: "process" | "thread", least: number) => number} */
  const room = (key, least) => CHARACTER_WIDTH * Math.min(LONGEST_LABEL,
    all.reduce((most, lane) => Math.max(most, lane.thread.labels[key].length), least));
  const [process, thread] = [room("process", 6) * BOLD + 2 * TIMELINE.margin,
    room("thread", 6) + ID_ROOM + (all.some((lane) => lane.thread.names[1]) ? NAMES_ROOM : 0)];
  const left = Math.round(Math.min(process + thread, whole / 3));
  const indent = Math.round(left * process / (process + thread));
  return { indent, left, width: whole - left - TIMELINE.margin };
}

/**
 * How much of each column each tone fills. A mark that stands for more than its own length, as in a
 * storm of waits, adds all of that: so shares stay right when marks are narrower than a column.
 * @param {Picture} picture
 * @param {Lane} lane
 * @param {number} columns
 */
function fillColumns({ lanes, tones, range, width }, lane, columns) {
  const { start, end, time, cell, sample } = lanes;
  const { weight } = lanes.profile.samples;
  const scale = columns / (range.to - range.from);
  const shares = new Float32Array(columns * TONES);
  const wide = [];
  for (let i = lanes.firstReaching(lane, range.from); i < lane.last && start[i] <= range.to; i++) {
    const tone = tones[cell[i]];
    const left = (start[i] - range.from) * scale;
    const right = (end[i] - range.from) * scale;
    if (tone === TONE.hidden || right < 0) continue;
    if (right - left < 1) {
      const column = Math.min(columns - 1, Math.max(0, Math.floor((left + right) / 2)));
      const next = right > column + 1 ? column + 1 : left < column ? column - 1 : column;
      const amount = time[i] * scale || weight[sample[i]] || 1;
      const spill = next === column || next < 0 || next >= columns ? 0
        : amount * (next > column ? right - next : column - left) / (right - left);
      shares[column * TONES + tone] += amount - spill;
      if (spill) shares[next * TONES + tone] += spill;
      continue;
    }
    const density = Math.max(1, time[i] * scale / (right - left));
    for (let column = Math.max(0, Math.floor(left)); column < Math.min(right, columns); column++) {
      const part = Math.min(right, column + 1) - Math.max(left, column);
      shares[column * TONES + tone] += density * part;
    }
    if (right - left >= LEAST_FOR_EDGE * columns / width) wide.push(i);
  }
  return { shares, wide };
}

/**
 * Stacks each column's tones from the bottom up. Whatever is there gets at least a pixel, and a
 * lone sample in a long range enough to be seen.
 * @param {Float32Array} shares
 * @param {ImageData} image
 * @param {Uint32Array} palette
 */
function stackColumns(shares, { data, width, height }, palette) {
  const pixels = new Uint32Array(data.buffer).fill(palette[TONES]);
  for (let column = 0; column < width; column++) {
    let sum = 0;
    for (let tone = 0; tone < TONES; tone++) sum += shares[column * TONES + tone];
    let stacked = 0;
    for (let tone = 0, y = 0; sum && tone < TONES; tone++) {
      if (!shares[column * TONES + tone]) continue;
      stacked += shares[column * TONES + tone];
      const level = Math.round(stacked / Math.max(sum, 1) * height);
      const until = Math.min(height, Math.max(level, y + 1, sum < 0.5 ? height / 5 : 0));
      while (y < until) pixels[(height - ++y) * width + column] = palette[tone];
    }
  }
}

/** @param {string[]} colors Each as #rgb or #rrggbb. */
const paletteOf = (colors) => new Uint32Array(Uint8Array.from(colors.flatMap((color) => {
  const digits = color.length === 4 ? color.replace(/\w/g, "$&$&") : color;
  return [...[1, 3, 5].map((at) => parseInt(digits.slice(at, at + 2), 16)), 255];
})).buffer);

class TimelinePainter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Picture} picture
   */
  constructor(context, picture) {
    const style = getComputedStyle(context.canvas);
    /** @param {string} name */
    this.value = (name) => style.getPropertyValue(`--${name}`).trim();
    this.context = context;
    this.picture = picture;
    this.font = `12px ${this.value("sans")}`;
    this.palette = paletteOf(
      [...THREAD_STATES.map(({ color }) => color), this.value("line"), this.value("panel")]);
    this.image = context.createImageData(Math.round(picture.width * devicePixelRatio),
      Math.round((TIMELINE.row - 2 * TIMELINE.inset) * devicePixelRatio));
  }

  /** @type {(color: string, x: number, y: number, width: number, height: number) => void} */
  box(color, x, y, width, height) {
    this.context.fillStyle = color;
    this.context.fillRect(x, y, width, height);
  }

  /**
   * Writes as much as fits on the row at `top`, and says how wide that was.
   * @type {(color: string, text: string, x: number, top: number, room: number) => number}
   */
  write(color, text, x, top, room) {
    const { context } = this;
    let shown = text;
    for (let kept = Math.min(text.length, room / 4); context.measureText(shown).width > room;) {
      if ((kept = Math.floor(kept * 0.93)) < 2) return 0;
      shown = `${text.slice(0, kept)}…`;
    }
    context.fillStyle = color;
    context.fillText(shown, x, top + 15);
    return context.measureText(shown).width;
  }

  /** @type {(lane: Lane, top: number) => void} */
  marks(lane, top) {
    const { context, picture, image } = this;
    const { lanes, tones, left, width } = picture;
    const { shares, wide } = fillColumns(picture, lane, image.width);
    const [y, height] = [top + TIMELINE.inset, TIMELINE.row - 2 * TIMELINE.inset];
    stackColumns(shares, image, this.palette);
    context.putImageData(image, Math.round(left * devicePixelRatio),
      Math.round(y * devicePixelRatio));
    for (const mark of wide) {
      const [from, to] = [lanes.start, lanes.end].map((times) => timelineX(picture, times[mark]));
      const name = THREAD_STATES[tones[lanes.cell[mark]]]?.name ?? "";
      if (to < left + width) this.box(this.value("paper"), Math.round(to) - 0.5, y, 0.5, height);
      if (to - from > CHARACTER_WIDTH * name.length + 10) {
        this.write(FLAME.ink, name, from + 5, top, to - from);
      }
    }
  }

  /** @type {(spans: Span[], top: number) => void} */
  spans(spans, top) {
    const { picture } = this;
    let painted = -Infinity;
    for (const span of spans) {
      if (span.to < picture.range.from || span.from > picture.range.to) continue;
      const from = Math.floor(timelineX(picture, span.from));
      const to = Math.max(from + 1, Math.floor(timelineX(picture, span.to)) - 1);
      const isOpen = span === picture.span;
      if (to <= painted && !isOpen) continue;
      painted = to;
      this.box(this.value(isOpen ? "accent" : "span"), from, top + TIMELINE.inset, to - from,
        TIMELINE.row - 2 * TIMELINE.inset);
      if (to - from < 36) continue;
      const ink = this.value(isOpen ? "paper" : "ink");
      const used = this.write(ink, span.name, from + 5, top, to - from - 8) + 13;
      if (to - from - used > 64) this.write(ink, formatSpanLength(span), from + used, top, 64);
    }
  }

  /** @type {(row: Row, top: number, heading: string) => void} */
  label({ lane, group, isCovered }, top, heading) {
    const { context, picture: { indent, left } } = this;
    const ink = this.value(isCovered ? "ink" : "faint");
    if (group) this.box(this.value("line"), 0, top, context.canvas.clientWidth, 1);
    if (heading) {
      context.font = `600 ${this.font}`;
      this.write(ink, heading, TIMELINE.margin, top, indent - TIMELINE.margin - 6);
      context.font = this.font;
    }
    if (!lane) return;
    const { labels: { thread, tid }, names } = lane.thread;
    const id = tid && (left - indent > 100 || !thread) ? String(tid) : "";
    const idLeft = left - 8 - context.measureText(id).width;
    this.write(this.value("faint"), id, idLeft, top, Infinity);
    this.write(ink, names.length > 1 ? `${thread} +${names.length - 1}` : thread, indent, top,
      idLeft - indent - 6);
  }

  /** @param {number} height */
  curtains(height) {
    const { picture, context } = this;
    if (!picture.span) return;
    const [from, to] = [picture.span.from, picture.span.to].map((at) => timelineX(picture, at));
    const end = picture.left + picture.width;
    context.globalAlpha = 0.55;
    this.box(this.value("paper"), picture.left, 0, from - picture.left, height);
    this.box(this.value("paper"), to, 0, end - to, height);
    context.globalAlpha = 1;
    for (const x of [from, to].filter((edge) => edge > picture.left && edge < end)) {
      this.box(this.value("accent"), Math.round(x) - 1, 0, 1, height);
    }
  }

  axis() {
    const { picture, context } = this;
    const whole = context.canvas.clientWidth;
    this.box(this.value("panel"), 0, 0, whole, TIMELINE.axis);
    this.box(this.value("line"), 0, TIMELINE.axis, whole, 1);
    const threads = picture.rows.filter(({ lane }) => lane).length;
    this.write(this.value("faint"), `${threads.toLocaleString("en-US")} thread${
      threads === 1 ? "" : "s"}`, TIMELINE.margin, 2, picture.left);
    context.font = `10.5px ${this.value("sans")}`;
    for (const { at, label } of timeTicks(picture.lanes.profile, picture.range, picture.width)) {
      const x = Math.round(timelineX(picture, at));
      this.box(this.value("off"), x, TIMELINE.axis - 16, 1, 16);
      if (x + 6 + context.measureText(label).width < whole) {
        this.write(this.value("faint"), label, x + 4, 3, Infinity);
      }
    }
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Picture} picture
 */
export function paintTimeline(canvas, picture) {
  const context = canvas.getContext("2d");
  if (!context || picture.width < 1) return;
  const height = canvas.clientHeight;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  const painter = new TimelinePainter(context, picture);
  context.font = painter.font;
  const last = Math.min(picture.rows.length, (picture.top + height - TIMELINE.axis) / TIMELINE.row);
  let isNamed = false;
  for (let i = Math.floor(picture.top / TIMELINE.row); i < last; i++) {
    const row = picture.rows[i];
    const top = TIMELINE.axis + i * TIMELINE.row - picture.top;
    if (row.lane) painter.marks(row.lane, top);
    if (row.spans) painter.spans(row.spans, top);
    // The first thread in sight says whose it is, as its process's first row would.
    /** @type {boolean} */
    const isFirst = !isNamed && top >= TIMELINE.axis - TIMELINE.inset;
    const process = isFirst ? row.lane?.thread.labels.process : undefined;
    painter.label(row, top, process ?? row.group);
    if (process !== undefined) isNamed = true;
  }
  painter.curtains(height);
  painter.axis();
}
