// Samples and measurements over time.
/** @import { Language } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { State } from "./state.js" */
import { filterOf } from "./criteria.js";
import { getOrAdd, partWithin } from "./profile.js";
import { stateNumber, THREAD_STATES } from "./thread-states.js";

const MOST_BINS = 240;
const SAMPLES_IN_BIN = 8; // with fewer, the chart shows the sampler's rhythm instead of the load

/**
 * The least of 1, 2, 5, 10, 20 and so on, or of their fractions, that reaches `least`.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * A profile that ends with a sample on a CPU lasts for that sample's period too. In microseconds.
 * @param {SampleSelection} selection
 */
function closingPeriod({ profile: { samples, duration } }) {
  const last = samples.at.lastIndexOf(duration);
  return last < 0 || samples.length[last] ? 0 : samples.time[last] / samples.count[last] / 1e3;
}

/**
 * The load of each language, or with waiting of each state, in bins of `step` microseconds: in
 * CPUs, or threads, where the samples' time is known, and else in the measure's unit, or in
 * samples, a second. The last bin ends with the profile, and is from half a step to one and a half
 * wide. `estimated` marks the bins whose total is an estimate.
 * @param {SampleSelection} selection
 */
export function loadSeries(selection) {
  const { samples, cells, origins, duration } = selection.profile;
  const measured = origins.map(selection.measure.admits);
  const enough = MOST_BINS * SAMPLES_IN_BIN;
  let count = 0;
  for (let i = 0; i < samples.cell.length && count < enough; i++) {
    count += Number(measured[cells.origin[samples.cell[i]]]);
  }
  const step = roundStep(duration / Math.min(MOST_BINS, count / SAMPLES_IN_BIN + 1));
  const totals = new Float64Array(Math.max(1, Math.round(duration / step)));
  const lastBin = totals.length - 1;
  /** @param {number} bin */
  const edge = (bin) => (bin > lastBin ? duration : bin * step);
  const lastWidth = duration + closingPeriod(selection) - edge(lastBin);
  const estimated = new Uint8Array(totals.length);
  /** @type {Map<Language, Float64Array>} */
  const layers = new Map();
  /** @type {(stack: number, cell: number) => Language} */
  const layerKey = selection.measure.waits
    ? (_, cell) => THREAD_STATES[stateNumber(origins[cells.origin[cell]])]
    : (stack) => selection.languageOf(stack);
  const layerOfCell = Array.from(cells.stack, (stack, cell) =>
    selection.admitted[cells.origin[cell]] &&
    getOrAdd(layers, layerKey(stack, cell), () => new Float64Array(totals.length)));
  const { isTimed, unit } = selection.measure;
  const amounts = isTimed ? samples.time : unit ? samples.weight : samples.count;
  const scale = isTimed ? 1e-3 : 1e6;
  const hasEstimates = origins.some((origin) => origin.estimated);
  for (let i = 0; i < samples.at.length; i++) {
    const layer = layerOfCell[samples.cell[i]];
    if (!layer) continue;
    const isEstimate = hasEstimates && origins[cells.origin[samples.cell[i]]].estimated;
    const last = Math.min(Math.floor((samples.at[i] + samples.length[i]) / step), lastBin);
    for (let bin = Math.min(Math.floor(samples.at[i] / step), lastBin); bin <= last; bin++) {
      const part = samples.length[i] ? partWithin(samples, i, edge(bin), edge(bin + 1)) : 1;
      const load = part * amounts[i] * scale / (bin < lastBin ? step : lastWidth);
      layer[bin] += load;
      totals[bin] += load;
      if (isEstimate && load) estimated[bin] = 1;
    }
  }
  return { step, edge, layers, totals, estimated };
}

/**
 * What the kernel says that the chosen processes used, as steps: CPUs and bytes from `at` on.
 * @param {SampleSelection} selection
 * @param {State} state
 */
export function usageSeries({ profile }, state) {
  const { usage, origins, duration } = profile;
  /** @param {{host: string, pid: number}} origin */
  const processKey = ({ host, pid }) => `${pid} ${host}`;
  const chosen = new Set(origins.filter(filterOf(profile, state)).map(processKey));
  const step = Math.max(duration / MOST_BINS, 1);
  /** @type {{at: number, cpu: number, memory: number}[]} */
  const points = [];
  usage.at.forEach((end, i) => {
    if (!chosen.has(processKey(origins[usage.origin[i]]))) return;
    const last = Math.min(Math.ceil(end / step), MOST_BINS);
    for (let bin = Math.max(0, Math.ceil((end - usage.span[i]) / step)); bin < last; bin++) {
      const point = (points[bin] ??= { at: bin * step, cpu: 0, memory: 0 });
      point.cpu += usage.cpu[i] / usage.span[i];
      point.memory += usage.memory[i];
    }
  });
  return { step, points };
}
