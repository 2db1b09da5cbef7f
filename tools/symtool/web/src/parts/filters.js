// A list for the measure, and one for each label that the profile has.
/** @import { Part, Scene, Update } from "../app.js" */
/** @import { Dimension } from "../model/criteria.js" */
/** @import { SampleSelection } from "../model/selection.js" */
import { button, element, fill } from "../dom.js";
import { formatShare, formatSpanLength } from "../format.js";
import { DIMENSIONS, exactChoice, passesFilters } from "../model/criteria.js";
import { getOrAdd } from "../model/profile.js";

const MOST_CHOICES = 500;

/**
 * Shortens a container's ID as Docker does.
 * @param {string} value
 */
const shortId = (value) => value.replace(/^([0-9a-f]{12})[0-9a-f]{52}$/, "$1");

/**
 * The values that the other filters leave, the largest first, each followed by its namesakes.
 * @param {Scene} scene
 * @param {Dimension} dimension
 * @returns {[string, string][]} Each value and its text.
 */
function choicesFor({ profile, selection, state }, dimension) {
  /** @type {Map<string, {amount: number, members: Map<string, number>}>} */
  const names = new Map();
  let whole = 0;
  profile.origins.forEach((origin, i) => {
    const { amount } = selection.origins[i];
    // A thread that only waits is listed too, since the timeline shows it under any measure.
    if (!selection.present[i] || !selection.accompanies(origin)) return;
    if (!passesFilters(origin, state, dimension.key)) return;
    const name = getOrAdd(names, origin[dimension.key], () => ({ amount: 0, members: new Map() }));
    const member = exactChoice(origin, dimension);
    name.members.set(member, (name.members.get(member) ?? 0) + amount);
    name.amount += amount;
    whole += amount;
  });
  /** @type {(value: string, amount: number, indent?: string) => [string, string]} */
  const choice = (value, amount, indent = "") =>
    [value, `${indent}${shortId(value)} · ${formatShare(amount / whole || 0)}`];
  return [...names].sort(([, a], [, b]) => b.amount - a.amount).flatMap(([name, sum]) => [
    choice(name, sum.amount),
    ...[...(sum.members.size > 1 || !name ? sum.members : [])].sort(([, a], [, b]) => b - a)
      .map(([member, amount]) => choice(member, amount, "\u2003")),
  ]).filter(([value]) => value).slice(0, MOST_CHOICES);
}

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createFilters(update) {
  const row = element("section", { "id": "filters", "aria-label": "Filters" });
  const keys = [...DIMENSIONS.map(({ key }) => key),
    .../** @type {const} */ (["from", "to", "span"])];
  /** @type {SampleSelection | undefined} */
  let shown;

  /** @type {(key: string, title: string, choices: string[][], chosen: string) => HTMLElement} */
  function list(key, title, choices, chosen) {
    if (!choices.some(([value]) => value === chosen)) choices.push([chosen, chosen]);
    const select = element("select", { "id": `filter-${key}`, "data-key": key },
      ...choices.map(([value, text]) => element("option", { value }, text)));
    select.value = chosen;
    select.addEventListener("change", () => update({ [key]: select.value }));
    return element("label", { class: chosen ? "filter chosen" : "filter" }, title, select);
  }

  /**
   * @param {Scene} scene
   * @param {Dimension} dimension
   */
  function labelList(scene, dimension) {
    const { key, title } = dimension;
    const choices = choicesFor(scene, dimension);
    const [first, ...others] = scene.profile.sampledOrigins;
    const isOnly = choices.length === 1 && others.every((origin) => origin[key] === first[key]);
    return list(key, title, isOnly ? [["", shortId(choices[0][0])]] : [["", "All"], ...choices],
      scene.state[key]);
  }

  /** @param {SampleSelection} selection */
  const spanChip = ({ span }) => element("div", { id: "open-span", class: "filter chosen" }, "Span",
    element("strong", { title: span?.name }, span?.name ?? "not in this profile"),
    span && formatSpanLength(span),
    button({ "aria-label": "Close the span" }, () => update({ span: "" }), "×"));

  /** @param {Scene} scene */
  function render(scene) {
    const { profile, selection, state } = scene;
    if (selection === shown) return;
    shown = selection;
    const measures = selection.measures.map(({ name }) => [name, name]);
    const dimensions = DIMENSIONS.filter((dimension) => state[dimension.key] ||
      profile.sampledOrigins.some((origin) => exactChoice(origin, dimension)));
    fill(row,
      measures.length > 1 && list("measure", "Measure", measures, selection.measure.name),
      ...dimensions.map((dimension) => labelList(scene, dimension)),
      state.span && spanChip(selection),
      keys.some((key) => state[key]) && button({ id: "clear-filters", class: "link" },
        () => update(Object.fromEntries(keys.map((key) => [key, ""]))), "Clear filters"));
  }
  return { element: row, render };
}
