// Picks the period to show, or the two to compare.
/** @import { Scene, Update } from "../app.js" */
/** @import { State } from "../model/state.js" */
/** @import { Overview, ServerStatus } from "./client.js" */
/** @import { Period } from "./periods.js" */
import { button, element } from "../dom.js";
import { createOverview } from "./overview.js";
import {
  choosePeriod, compareWithEarlier, DEFAULT_LENGTH_MS, lastPeriod, MINUTE_MS, periodOf,
} from "./periods.js";
import { selectedPeriod } from "./queries.js";

/** @type {[string, number][]} */
const QUICK_MINUTES = [["1 min", 1], ["5 min", 5], ["15 min", 15], ["1 h", 60], ["6 h", 360],
  ["24 h", 1440], ["All", Infinity]];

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
const withoutIds = ({ process, thread }) =>
  ({ process: process.replace(/ ?\(\d+\)$/, ""), thread: thread.replace(/ ?\(\d+\)$/, "") });

/**
 * The two fields of a period.
 * @param {"" | "before_"} side
 * @param {(period: Period) => void} choose
 * @param {() => void} activate
 */
function createPeriodFields(side, choose, activate) {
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

  // A field changes with each digit that is typed, so it counts once it is left.
  function commit() {
    const [since, until] = [shown?.since, shown?.until].map((old, i) => {
      const typed = new Date(fields[i].value).getTime();
      return old && typed === new Date(localMoment(old)).getTime() ? old : typed;
    });
    problem.textContent = since > 0 && since < until ? "" : "Give a start, and a later end.";
    if (problem.textContent || (since === shown?.since && until === shown.until)) return;
    choose({ since, until });
  }
  row.addEventListener("keydown", ({ key, target }) =>
    key === "Enter" && target !== picker && commit());
  for (const field of fields) {
    field.addEventListener("blur", ({ relatedTarget }) =>
      fields.some((other) => other === relatedTarget) || commit());
  }

  return {
    element: row,
    /** @type {(period: Period | undefined, isCompared: boolean, isActive: boolean) => void} */
    render(period, isCompared, isActive) {
      row.hidden = side !== "" && !isCompared;
      picker.hidden = !isCompared;
      picker.ariaPressed = String(isActive);
      if (period?.since === shown?.since && period?.until === shown?.until) return;
      shown = period;
      problem.textContent = "";
      sinceField.value = period ? localMoment(period.since) : "";
      untilField.value = period ? localMoment(period.until) : "";
    },
  };
}

/**
 * @param {Update} update
 * @param {() => Promise<ServerStatus | undefined>} freshStatus
 */
export function createPeriodPicker(update, freshStatus) {
  /** @type {{state: State, scene?: Scene, status?: ServerStatus, overview?: Overview}} */
  let shown;
  /** Which period the overview and the quick choices set. @type {"" | "before_"} */
  let active = "";

  /** @param {Period} period */
  const choose = (period) => update(choosePeriod(period, active));
  const activeLength = () => {
    const period = periodOf(shown.state, active);
    return period ? period.until - period.since : DEFAULT_LENGTH_MS;
  };
  const sides = /** @type {const} */ (["before_", ""]).map((side) => ({
    side,
    fields: createPeriodFields(side, (period) => update(choosePeriod(period, side)), () => {
      active = side;
      render(shown);
    }),
  }));
  const quick = QUICK_MINUTES.map(([title, minutes]) => button({}, async () => {
    const status = await freshStatus();
    if (status) choose(lastPeriod(status, status.first_ms || minutes < Infinity
      ? minutes * MINUTE_MS : DEFAULT_LENGTH_MS));
  }, title));
  const narrow = button({ id: "narrow", class: "link" }, () => {
    const period = shown.scene && selectedPeriod(shown.scene);
    if (period) update({ ...choosePeriod(period), span: shown.state.span });
  }, "Load only the selected time");
  const compare = button({ id: "compare", role: "switch" }, () => {
    const { state, scene, status } = shown;
    const period = (scene && selectedPeriod(scene)) ?? periodOf(state);
    if (periodOf(state, "before_")) {
      update({ before_since: "", before_until: "" });
    } else if (period && status) {
      update({ ...compareWithEarlier(period, status), ...withoutIds(state) });
    }
  }, "Compare");
  const overview = createOverview(choose, activeLength);
  const panel = element("section", { "id": "periods", "class": "panel", "aria-label": "Period" },
    element("div", { class: "caption" },
      element("div", { class: "quick" }, "Last", ...quick), narrow,
      element("div", { class: "sides" }, ...sides.map(({ fields }) => fields.element)), compare),
    overview.element);

  /** @param {typeof shown} next */
  function render(next) {
    const { state, scene, status } = (shown = next);
    const isCompared = periodOf(state, "before_") !== undefined;
    if (!isCompared) active = "";
    panel.hidden = !status || !periodOf(state);
    compare.ariaChecked = String(isCompared);
    narrow.hidden = !scene || !selectedPeriod(scene);
    overview.render(next.overview, sides.flatMap(({ side, fields }) => {
      const period = periodOf(state, side);
      fields.render(period, isCompared, side === active);
      return period ? [{ period, style: side ? "before" : "after" }] : [];
    }));
  }
  return { element: panel, render };
}
