// A list for the measure, and one for each label that the profile has.
/** @import { Part, Scene, Update } from "../app.js" */
/** @import { Dimension } from "../model/criteria.js" */
/** @import { Origin } from "../model/profile.js" */
/** @import { SampleSelection } from "../model/selection.js" */
/** @import { Tally } from "../model/tally.js" */
import { button, element, fill } from "../dom.js";
import { formatShare, formatSpanLength, languageTitle, qualify } from "../format.js";
import { DIMENSIONS, exactChoice, exactValue, filterOf, isThreadName } from "../model/criteria.js";
import { ALL_LANGUAGES, chosenLanguages, isLanguage } from "../model/languages.js";
import { getOrAdd } from "../model/profile.js";
import { spanClosing } from "../model/spans.js";
import { addTally, emptyTally } from "../model/tally.js";
import { titleMeans } from "../model/thread-identity.js";

const MOST_CHOICES = 500;
const BASIS_TITLES = { rate: "Per second", total: "In total", share: "Shares" };

/**
 * Shortens a container's ID as Docker does.
 * @param {string} value
 */
const shortId = (value) => value.replace(/^([0-9a-f]{12})[0-9a-f]{52}$/, "$1");

/** @typedef {{origin: Origin, tally: Tally}} Candidate */

/**
 * The origins that the other filters leave.
 * @param {Scene} scene
 * @param {Dimension} dimension
 * @returns {Candidate[]}
 */
function candidatesFor({ profile, selection, state }, dimension) {
  const passes = filterOf(profile, state, dimension.key);
  // A thread that only waits is listed too, since the timeline shows it under any measure.
  return profile.origins.flatMap((origin, i) =>
    (selection.present[i] && selection.accompanies(origin) && passes(origin)
      ? [{ origin, tally: selection.origins[i] }] : []));
}

/**
 * @param {Candidate[]} candidates
 * @param {(origin: Origin) => string} valueOf
 * @returns The largest first.
 */
function groupCandidates(candidates, valueOf) {
  /** @type {Map<string, {value: string, sum: Tally, members: Candidate[]}>} */
  const groups = new Map();
  for (const candidate of candidates) {
    const value = valueOf(candidate.origin);
    const group = getOrAdd(groups, value, () => ({ value, sum: emptyTally(), members: [] }));
    addTally(group.sum, candidate.tally);
    group.members.push(candidate);
  }
  return [...groups.values()].sort((a, b) => b.sum.amount - a.sum.amount);
}

/**
 * The values of a list and their texts, the largest first, each followed by its namesakes. A name
 * that a thread had for only a part of its life is no choice of threads: such a thread is listed by
 * its title, and those names come apart, as `names`.
 * @param {Scene} scene
 * @param {Dimension} dimension
 * @returns {Record<"values" | "names", [string, string][]>}
 */
function choicesFor(scene, dimension) {
  const { profile, state } = scene;
  const candidates = candidatesFor(scene, dimension);
  const whole = candidates.reduce((sum, { tally }) => sum + tally.amount, 0);
  const isThread = dimension.key === "thread";
  const passingNames = new Set(candidates.filter(({ origin }) => isThread &&
    origin.owner.origins.some(({ thread }) => thread !== origin.thread))
    .map(({ origin }) => origin.thread));
  /** @param {Origin} origin */
  const hasPassingName = (origin) => passingNames.has(origin.thread);
  // A thread's title may differ between a server's answers, and the chosen one must stay.
  const title = isThread && !isThreadName(profile, state.thread) ? state.thread : "";
  /** @param {Origin} origin */
  const exact = (origin) =>
    (title && titleMeans(title, origin.owner) ? title : exactValue(origin, dimension));
  /** @type {(group: {value: string, sum: Tally}, indent?: string) => [string, string]} */
  const choice = ({ value, sum }, indent = "") =>
    [value, `${indent}${shortId(value)} · ${qualify(sum, formatShare(sum.amount / whole || 0))}`];
  const values = groupCandidates(candidates,
    (origin) => (hasPassingName(origin) ? exact(origin) : origin[dimension.key]))
    .flatMap((group) => {
      const members = groupCandidates(group.members, exact);
      return [choice(group), ...(members.length > 1 || !group.value ? members : [])
        .map((member) => choice(member, "\u2003"))];
    });
  const names = groupCandidates(candidates.filter(({ origin }) => hasPassingName(origin)),
    (origin) => origin.thread).map((group) => choice(group));
  /** @param {[string, string][]} choices */
  const listed = (choices) => choices.filter(([value]) => value).slice(0, MOST_CHOICES);
  return { values: listed(values), names: listed(names) };
}

/**
 * Nothing if the profile has only one language.
 * @param {Scene} scene
 */
function languageChoices({ profile, state }) {
  const languages = [...new Set(profile.functions.map(({ language }) => language))]
    .filter(({ name }) => name && name !== "gap").sort((a, b) => a.name.localeCompare(b.name));
  if (languages.length < 2 && chosenLanguages(profile, state) === ALL_LANGUAGES) return [];
  const managed = languages.filter(({ name }) => isLanguage("managed", name));
  return [[ALL_LANGUAGES, "All languages"], ...(managed.length > 1 ? [["managed", "Managed"]] : []),
    ...languages.map((language) => [language.name, languageTitle(language)])];
}

/**
 * @param {Update} update
 * @returns {Part}
 */
export function createFilters(update) {
  const row = element("section", { "id": "filters", "aria-label": "Filters" });
  const keys = [...DIMENSIONS.map(({ key }) => key),
    .../** @type {const} */ (["from", "to", "span", "outer_from", "outer_to"])];
  /** @type {SampleSelection | undefined} */
  let shown;

  /**
   * @param {string} key
   * @param {string} title
   * @param {string[][]} choices
   * @param {string} chosen
   * @param {string[][]} [names] More choices, under a heading of their own.
   */
  function list(key, title, choices, chosen, names = []) {
    if (![...choices, ...names].some(([value]) => value === chosen)) choices.push([chosen, chosen]);
    /** @param {string[]} choice */
    const option = ([value, text]) => element("option", { value }, text);
    const select = element("select", { "id": `filter-${key}`, "data-key": key },
      ...choices.map(option),
      names.length > 0 && element("optgroup", { label: "While named" }, ...names.map(option)));
    select.value = chosen;
    const isChosen = chosen && !(key === "languages" && chosen === ALL_LANGUAGES);
    select.addEventListener("change", () => update({ [key]: select.value }));
    return element("label", { class: isChosen ? "filter chosen" : "filter" }, title, select);
  }

  /**
   * @param {Scene} scene
   * @param {Dimension} dimension
   */
  function labelList(scene, dimension) {
    const { key, title } = dimension;
    const { values, names } = choicesFor(scene, dimension);
    const [first, ...others] = scene.profile.sampledOrigins;
    const isOnly = values.length === 1 && others.every((origin) => origin[key] === first[key]);
    return list(key, title, isOnly ? [["", shortId(values[0][0])]] : [["", "All"], ...values],
      scene.state[key], names);
  }

  /** @param {Scene} scene */
  const spanChip = ({ selection: { span, scope }, state }) => element("div",
    { id: "open-span", class: "filter chosen" }, span && !scope ? "During the span" : "Span",
    element("strong", { title: span?.name }, span?.name ?? "not in this profile"),
    span && formatSpanLength(span),
    button({ "aria-label": "Close the span" }, () => update(spanClosing(state)), "×"));

  /** @param {Scene} scene */
  function render(scene) {
    const { profile, selection, state } = scene;
    if (selection === shown) return;
    shown = selection;
    const measures = selection.measures.map(({ name }) => [name, name]);
    const dimensions = DIMENSIONS.filter((dimension) => state[dimension.key] ||
      profile.sampledOrigins.some((origin) => exactChoice(origin, dimension)));
    const { comparison } = selection;
    const languages = languageChoices(scene);
    fill(row,
      comparison && comparison.bases.length > 1 && list("compare", "Compare",
        comparison.bases.map((basis) => [basis, BASIS_TITLES[basis]]), comparison.basis),
      measures.length > 1 && list("measure", "Measure", measures, selection.measure.name),
      ...dimensions.map((dimension) => labelList(scene, dimension)),
      languages.length > 0 &&
        list("languages", "Frames", languages, chosenLanguages(profile, state)),
      state.span && spanChip(scene),
      keys.some((key) => state[key]) && button({ id: "clear-filters", class: "link" },
        () => update(Object.fromEntries(keys.map((key) => [key, ""]))), "Clear filters"));
  }
  return { element: row, render };
}
