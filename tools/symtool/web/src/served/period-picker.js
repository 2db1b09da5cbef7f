// Picks the period to show, or the two to compare.
/** @import { Scene, Update } from "../app.js" */
/** @import { State } from "../model/state.js" */
/** @import { Overview, ServerStatus } from "./client.js" */
/** @import { Period } from "./periods.js" */
import { button, element } from "../dom.js";
import { createOverview } from "./overview.js";
import { selectedPeriod } from "./parameters.js";
import {
  choosePeriod, DEFAULT_LENGTH_MS, followFrom, followsClock, MINUTE_MS, periodOf, periodUntilNow,
  startComparing, stopComparing,
} from "./periods.js";

/** Titles, and the `since` of each. */
const QUICK_CHOICES = [["1 min", "now-1m"], ["5 min", "now-5m"], ["15 min", "now-15m"],
  ["1 h", "now-1h"], ["6 h", "now-6h"], ["24 h", "now-24h"], ["All", "0"]];

/**
 * As a datetime-local field holds it.
 * @param {number} ms
 */
const localMoment = (ms) =>
  new Date(ms - new Date(ms).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 19);

/**
 * A comparison knows no IDs, so a filter for one among namesakes becomes one for their name.
 * @param {State} state
 */
const withoutIds = ({ process, thread }) => ({
  process: process.replace(/ ?\(\d+\)$/, ""),
  thread: thread.replace(/ ?\(\d+( (of|in|on) [^()]*)?\)$/, ""),
});

/**
 * The two fields of a period.
 * @param {"" | "before_"} side
 * @param {(period: Period) => void} choose
 * @param {() => void} activate
 * @param {() => number} now
 */
function createPeriodFields(side, choose, activate, now) {
  const title = side ? "Before" : "After";
  /** @type {Period | undefined} */
  let shown;
  const fields = ["since", "until"].map((end) => element("input", {
    "id": side + end, "type": "datetime-local", "step": 1, "required": true,
    "aria-label": `${side ? "Before, " : ""}${end === "since" ? "from" : "to"}`,
  }));
  const [sinceField, untilField] = fields;
  const picker = button({ id: `pick-${title.toLowerCase()}`, class: "side",
    title: "Have the overview and the quick choices set this period" }, activate, title);
  const problem = element("span", { class: "problem", role: "alert" });
  const row = element("div", { class: `period ${title.toLowerCase()}` },
    picker, sinceField, "to", untilField, problem);

  function typedPeriod() {
    const [since, until] = [shown?.since, shown?.until].map((old, i) => {
      const typed = new Date(fields[i].value).getTime();
      return old && typed === new Date(localMoment(old)).getTime() ? old : typed;
    });
    const fault = !(since > 0 && since < until) ? "Give a start, and a later end."
      : since >= now() ? "That time has not come yet." : "";
    return { since, until, fault };
  }

  // A field changes with each digit that is typed, so it counts once it is left.
  function commit() {
    const { since, until, fault } = typedPeriod();
    problem.textContent = fault;
    if (fault || (since === shown?.since && until === shown.until)) return;
    shown = undefined; // so that the fields get what comes of it, even while they have the focus
    choose({ since, until });
  }
  row.addEventListener("input", () => typedPeriod().fault || (problem.textContent = ""));
  row.addEventListener("keydown", ({ key, target }) =>
    key === "Enter" && target !== picker && commit());
  for (const field of fields) {
    field.addEventListener("blur", ({ relatedTarget }) =>
      fields.some((other) => other === relatedTarget) || commit());
  }

  return {
    element: row,
    reset: () => (shown = undefined),
    /**
     * @param {Period | undefined} period
     * @param {Record<"isCompared" | "isActive" | "isMoving", boolean>} traits
     */
    render(period, { isCompared, isActive, isMoving }) {
      row.hidden = side !== "" && !isCompared;
      picker.hidden = !isCompared;
      picker.ariaPressed = String(isActive);
      if (period?.since === shown?.since && period?.until === shown?.until) return;
      const isEdited = problem.textContent || fields.some((field) => field.matches(":focus"));
      if (shown && isMoving && isEdited) return;
      shown = period;
      problem.textContent = "";
      sinceField.value = period ? localMoment(period.since) : "";
      untilField.value = period ? localMoment(period.until) : "";
    },
  };
}

/**
 * @param {Update} update
 * @param {object} server
 * @param {() => number} server.now
 * @param {() => void} server.catchUp Has a period that follows the clock start again from now.
 * @param {() => void} server.reloadOverview
 */
export function createPeriodPicker(update, { now, catchUp, reloadOverview }) {
  /**
   * @type {{state: State, period?: Period, scene?: Scene, status?: ServerStatus,
   *   overview?: Overview}}
   */
  let shown;
  /** Which period the overview and the quick choices set. @type {"" | "before_"} */
  let active = "";

  const isCompared = () => periodOf(shown.state, "before_") !== undefined;
  /** @param {"" | "before_"} side */
  const periodOfSide = (side) => (side ? periodOf(shown.state, side) : shown.period);

  /**
   * Two periods that are compared stand still.
   * @param {string} since
   * @param {"" | "before_"} side
   */
  function chooseUntilNow(since, side) {
    if (!shown.status) return;
    for (const { fields } of sides) fields.reset();
    if (isCompared()) {
      update(choosePeriod(periodUntilNow(since, shown.status, now()), side));
    } else {
      catchUp();
      update(followFrom(since));
    }
  }

  /** @type {(period: Period, side: "" | "before_") => void} */
  const choose = (period, side) => (period.until >= now()
    ? chooseUntilNow(String(Math.floor(period.since)), side) : update(choosePeriod(period, side)));

  const sides = /** @type {const} */ (["before_", ""]).map((side) => ({
    side,
    fields: createPeriodFields(side, (period) => choose(period, side), () => {
      active = side;
      render(shown);
    }, now),
  }));
  const quick = QUICK_CHOICES.map(([title, since]) =>
    button({ value: since }, () => chooseUntilNow(since, active), title));
  const live = element("span", { id: "live", title: "The period follows the clock" }, "Live");
  const narrow = button({ id: "narrow", class: "link" }, () => {
    const period = shown.scene && selectedPeriod(shown.scene);
    if (period) update({ ...choosePeriod(period), span: shown.state.span });
  }, "Load only the selected time");
  const compare = button({ id: "compare", role: "switch" }, () => {
    const { state, scene, status } = shown;
    const period = (scene && selectedPeriod(scene)) ?? shown.period;
    if (isCompared()) {
      update(stopComparing(state));
    } else if (period && status) {
      update({ ...startComparing(period, state, status), ...withoutIds(state) });
    }
  }, "Compare");
  const overview = createOverview({
    choose: (period) => choose(period, active),
    chooseLast: (length) => chooseUntilNow(`now-${Math.ceil(length / 1e3)}s`, active),
    activePeriod: () => periodOfSide(active) ?? { since: now() - DEFAULT_LENGTH_MS, until: now() },
    reload: reloadOverview,
  });
  const panel = element("section", { "id": "periods", "class": "panel", "aria-label": "Period" },
    element("div", { class: "caption" },
      element("div", { class: "quick" }, "Last", ...quick, live), narrow,
      element("div", { class: "sides" }, ...sides.map(({ fields }) => fields.element)), compare,
      overview.buttons),
    overview.element);

  /** @param {typeof shown} next */
  function render(next) {
    const { state, scene, status } = (shown = next);
    const isMoving = followsClock(state);
    if (!isCompared()) active = "";
    panel.hidden = !status || !shown.period;
    compare.ariaChecked = String(isCompared());
    narrow.hidden = !scene || !selectedPeriod(scene);
    live.hidden = !isMoving || !status?.recording;
    for (const one of quick) one.ariaPressed = String(isMoving && one.value === state.since);
    overview.render(next.overview, status, sides.flatMap(({ side, fields }) => {
      const period = periodOfSide(side);
      fields.render(period, { isCompared: isCompared(), isActive: side === active, isMoving });
      return period ? [{ period, style: side ? "before" : "after" }] : [];
    }));
  }
  return { element: panel, render, overviewRange: overview.wantedRange };
}
