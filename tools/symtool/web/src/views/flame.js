// The flame graph. The canvas covers only the window, and is painted again as the page scrolls.
/** @import { Scene, Update, View } from "../app.js" */
/** @import { Branch, CallTree } from "../model/call-tree.js" */
/** @import { Box } from "./flame-layout.js" */
import { element } from "../dom.js";
import { watchPinch } from "../parts/pinch.js";
import { hideTooltip, showTooltip, tooltipTable } from "../parts/tooltip.js";
import { functionLabel } from "../parts/widgets.js";
import { branchFigures, branchRemarks } from "./flame-details.js";
import { boxLook, FLAME, layOutFlame } from "./flame-layout.js";

const CANVAS_GRID = 2;
const PINCH_STEP = 1.5; // how far the fingers spread for one zoom

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {ReturnType<typeof boxLook>} look
 */
function paintBox(context, { branch, left, right }, look) {
  const top = branch.depth * FLAME.row;
  const width = right - left - (right - left > CANVAS_GRID ? 1 : 0.5);
  const height = FLAME.row - 1;
  context.globalAlpha = look.isAboveZoom ? 0.6 : 1;
  context.fillStyle = look.color;
  if (width < 8) {
    context.fillRect(left, top, width, height);
  } else {
    context.beginPath();
    context.roundRect(left, top, width, height, 2.5);
    context.fill();
  }
  if (look.doubtWidth) {
    context.fillStyle = FLAME.doubtColor;
    context.fillRect(left, top + height - FLAME.doubtHeight, Math.min(look.doubtWidth, width),
      FLAME.doubtHeight);
  }
  if (width < 8) return;
  if (look.isHatched) {
    context.save();
    context.clip();
    context.beginPath();
    for (let x = left - height; x < right; x += 7) {
      context.moveTo(x, top + height);
      context.lineTo(x + height, top);
    }
    context.strokeStyle = FLAME.gapStripe;
    context.stroke();
    context.restore();
  }
  if (!look.label) return;
  context.globalAlpha = 1;
  context.fillStyle = look.ink;
  if (look.isItalic) context.font = `italic ${FLAME.font}`;
  context.fillText(look.label, left + FLAME.padding, top + 13.5, width - FLAME.padding);
  if (look.isItalic) context.font = FLAME.font;
  context.globalAlpha = 0.72;
  context.fillText(look.note, right - FLAME.padding - look.note.length * FLAME.characterWidth,
    top + 13.5);
}

/**
 * The box that an arrow key leads to: down is to the widest callee.
 * @param {Box[][]} rows
 * @param {Box} box
 * @param {string} key
 * @returns {Box | undefined}
 */
function neighbourBox(rows, box, key) {
  const { depth } = box.branch;
  /** @param {Box} other */
  const overlaps = (other) => other.left < box.right && other.right > box.left;
  if (key === "ArrowUp") return rows[depth - 1]?.find(overlaps);
  if (key === "ArrowDown") {
    return rows[depth + 1]?.filter(overlaps).sort((a, b) => b.right - b.left - a.right + a.left)[0];
  }
  return rows[depth][rows[depth].indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
}

/** @type {(a: Branch, b: Branch) => boolean} */
const isWider = (a, b) => a.end - a.start > b.end - b.start;

/** @param {Element} shape */
function isInWindow(shape) {
  const { top, bottom } = shape.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/**
 * @param {Update} update
 * @returns {View}
 */
export function createFlameView(update) {
  const canvas = element("canvas");
  const cursor = element("div", { class: "cursor", hidden: true });
  const holder = element("div", {
    "id": "flame", "tabindex": 0, "role": "application",
    "aria-label": "Flame graph. The arrow keys move, Enter zooms and Escape resets the zoom.",
  }, canvas, cursor);
  /** @type {{scene: Scene, tree: CallTree, zoom: Branch, rows: Box[][]}} */
  let shown;
  /** @type {Box | undefined} */
  let current;
  /** Where the mouse is, if that is what points. @type {MouseEvent | undefined} */
  let mouse;
  let isTouch = false;
  let spread = 1;

  function paint() {
    const context = canvas.getContext("2d");
    if (!holder.isConnected || !context) return;
    const { scene, tree, zoom, rows } = shown;
    const height = Math.min(rows.length * FLAME.row, innerHeight);
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(holder.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const top = canvas.getBoundingClientRect().top - holder.getBoundingClientRect().top;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -Math.round(top));
    context.font = FLAME.font;
    const first = Math.floor(Math.max(top, 0) / FLAME.row);
    for (const row of rows.slice(first, Math.ceil((top + height) / FLAME.row))) {
      for (const box of row) paintBox(context, box, boxLook(scene, tree, zoom, box));
    }
  }

  /**
   * @param {Box | undefined} box
   * @param {{x: number, y: number}} [pointer] Without one, the tooltip is by the box.
   */
  function point(box, pointer) {
    const isNew = box !== current;
    current = box;
    cursor.hidden = !box;
    if (!box) {
      hideTooltip();
      return;
    }
    const { scene, tree } = shown;
    Object.assign(cursor.style, {
      left: `${box.left}px`,
      top: `${box.branch.depth * FLAME.row}px`,
      width: `${box.right - box.left - 1}px`,
      height: `${FLAME.row - 1}px`,
    });
    const { left, bottom } = cursor.getBoundingClientRect();
    showTooltip(pointer ?? { x: left, y: bottom - 8 }, isNew ? [
      element("h3", {}, ...functionLabel(tree.functionAt(box.branch))),
      tooltipTable(branchFigures(scene, tree, box.branch)),
      ...branchRemarks(tree, box.branch).map((remark) => element("p", {}, remark)),
    ] : undefined);
  }

  /** @param {{clientX: number, clientY: number}} event */
  function boxUnder(event) {
    const { left, top } = holder.getBoundingClientRect();
    const x = event.clientX - left;
    const row = shown.rows[Math.floor((event.clientY - top) / FLAME.row)];
    return row?.find((box) => box.left <= x && x < box.right);
  }

  /** @param {Box | undefined} box */
  const zoomTo = (box) => box && update({ zoom: shown.tree.keyOf(box.branch) });
  const zoomedBox = () => shown.rows[shown.zoom.depth][0];
  const widerBox = () => shown.rows.slice(0, shown.zoom.depth).map(([box]) => box)
    .filter(({ branch }) => !branch.depth || isWider(branch, shown.zoom)).pop();

  const wasPinch = watchPinch(holder, (factor, middle) => {
    spread *= factor;
    if (spread > PINCH_STEP) zoomTo(boxUnder(middle));
    else if (spread < 1 / PINCH_STEP) zoomTo(widerBox());
    else return;
    spread = NaN; // one step for each gesture
  });
  holder.addEventListener("pointerdown", (event) => {
    isTouch = event.pointerType === "touch";
    spread = 1;
  });
  holder.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch") point(boxUnder(event), (mouse = event));
  });
  holder.addEventListener("pointerleave", (event) => {
    mouse = undefined;
    if (event.pointerType !== "touch") point(undefined);
  });
  // A finger can't hover, so its first tap shows a box's figures, and its second zooms.
  holder.addEventListener("click", (event) => {
    const box = boxUnder(event);
    if (wasPinch()) return;
    if (isTouch && box !== current) point(box, event);
    else zoomTo(box);
  });
  holder.addEventListener("blur", () => point(undefined));
  holder.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return;
    if (event.key === "Enter") zoomTo(current);
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const from = current ?? zoomedBox();
    [mouse, isTouch] = [undefined, false];
    point(neighbourBox(shown.rows, from, event.key) ?? from);
    cursor.scrollIntoView({ block: "nearest" });
  });
  addEventListener("scroll", () => {
    if (!holder.isConnected) return;
    paint();
    if (mouse) point(boxUnder(mouse), mouse);
    else point(current && !isTouch && isInWindow(cursor) ? current : undefined);
  }, { passive: true });

  /** @param {Scene} scene */
  function render(scene) {
    const tree = scene.selection.tree(scene.state.inverted !== "");
    const zoom = tree.find(scene.state.zoom);
    shown = { scene, tree, zoom, rows: layOutFlame(tree, zoom, holder.clientWidth, CANVAS_GRID) };
    holder.style.height = `${shown.rows.length * FLAME.row}px`;
    point(undefined);
    paint();
  }
  return { id: "flame", title: "Flame graph", showsTree: true, element: holder, render };
}
