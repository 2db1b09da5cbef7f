// Decodes the document that formats/write/html_data.c writes.
/** @import { SourceFile } from "./listing.js" */
/** @import { Thread } from "./thread-identity.js" */
import { identifyThreads } from "./thread-identity.js";

/**
 * @typedef {object} Language
 * @property {string} name
 * @property {string} color
 *
 * @typedef {object} Func The frames of one function, as formats/write/names.h tells them apart.
 * @property {string} name No other function of its language has the same in this profile.
 * @property {string} fullName Its runtime's name for it, which has the package. Or empty.
 * @property {"named" | "unnamed" | "gap" | "group"} kind A group is a process or a thread state.
 * @property {Language} language
 * @property {Set<string>} modules
 * @property {Set<string>} files
 * @property {string} remedy Why it has no name, or why the stack has a gap.
 * @property {number} hash The same in every profile, even where a namesake lengthens its name.
 * @property {string} key Likewise, and no other function of this profile has the same.
 *
 * @typedef {object} Labels Those that are not known are empty.
 * @property {string} host
 * @property {string} service
 * @property {string} container
 * @property {string} pod
 * @property {string} process
 * @property {string} thread
 * @property {string} [virtualThread]
 * @property {string} state
 * @property {number} pid
 * @property {number} tid
 *
 * @typedef {object} Weighing How an origin's samples are added up.
 * @property {boolean} before Whether it is of the first of two profiles that are compared.
 * @property {boolean} estimated Whether a total that includes its samples is an estimate.
 * @property {string} measure The same for origins on a CPU whose samples may be added up.
 * @property {"count" | "time" | "weight"} basis The column that formats/write/weighing.h adds up.
 * @property {string} unit Of its samples' `weight`.
 * @property {string} tower Its process, with its service if that is needed to tell it apart.
 *
 * @typedef {object} OriginTraits
 * @property {number} processFrame
 * @property {number} stateFrame
 * @property {Thread} owner
 * @property {boolean} isTimed Whether each of its samples has a `time`.
 * @property {boolean} isWeighed Whether each has a `weight`.
 *
 * @typedef {Labels & Weighing & OriginTraits} Origin
 *
 * @typedef {object} Shortfall
 * @property {string} name
 * @property {number} samples
 * @property {number} whole
 * @property {string} cause
 * @property {string} remedy
 *
 * @typedef {object} ProfileDocument Each string in a table is a column; see decodeColumn().
 * @property {string} title
 * @property {number} started In milliseconds since 1970, or 0.
 * @property {boolean} showInternal This and the next three hold until the reader chooses.
 * @property {string[]} languages Whose frames to show; with none, all.
 * @property {string} grouping
 * @property {string} basis Of a comparison.
 * @property {boolean} isComparison
 * @property {{before: number, after: number}} recorded For how many nanoseconds, or 0.
 * @property {SourceFile[]} sources
 * @property {Shortfall[]} quality
 * @property {number} lostSpans
 * @property {string[]} strings
 * @property {(Labels & Weighing)[]} origins
 * @property {Record<"name" | "fullName" | "language" | "color" | "hash" | "moreHash", string>}
 *   functions
 * @property {Record<"function" | "module" | "file" | "line" | "flags" | "remedy", string>} frames
 * @property {Record<"end" | "folds" | "frames", string>} stacks Frames are root first.
 * @property {Record<"origin" | "stack", string>} cells The distinct pairs of the two.
 * @property {Record<"cell" | "at" | "count" | "time" | "weight", string>} samples `at` is in
 *   microseconds from the start, or -1; `time` is in nanoseconds, or 0. `weight` is empty if no
 *   sample has one.
 * @property {Record<"origin" | "at" | "span" | "cpu" | "memory", string>} usage A process used
 *   `cpu` microseconds in the `span` that ended `at`, and then held `memory` bytes.
 * @property {Labels[]} scopes Whose samples belong to a span. Empty labels allow any value.
 * @property {Record<"name" | "trace" | "scope" | "at" | "length" | "unended", string>} spans
 *
 * @typedef {ReturnType<typeof decodeProfile>} Profile
 */

export const FRAME = {
  inlined: 1, late: 2, guessed: 4, foldable: 8, unnamed: 16, gap: 32, approximate: 64,
  ambiguous: 128,
  excluded: 1 << 30, // by the reader's choice of languages
};

/** The flags of a frame that may be wrong. */
const DOUBTFUL = FRAME.late | FRAME.guessed | FRAME.approximate | FRAME.ambiguous;
/** Those that put its caller in doubt too. */
const INHERITED = FRAME.late | FRAME.guessed;

/** @type {Language} */
export const NO_LANGUAGE = { name: "", color: "#dcdad3" };

/**
 * A column is base64 of LEB128 numbers: their count, then the zigzag of each one's difference from
 * the one before.
 * @template {Int32Array | Float64Array} T
 * @param {string} text
 * @param {new (length: number) => T} Type
 */
function decodeColumn(text, Type) {
  const bytes = atob(text);
  let position = 0;
  let count = 0;
  for (let scale = 1, byte = 128; byte > 127; scale *= 128) {
    byte = bytes.charCodeAt(position++);
    count += (byte & 127) * scale;
  }
  const column = new Type(count);
  for (let i = 0, value = 0; i < column.length; i++) {
    let byte = bytes.charCodeAt(position++);
    const sign = byte & 1;
    let size = (byte & 127) >> 1;
    for (let scale = 64; byte > 127; scale *= 128) {
      byte = bytes.charCodeAt(position++);
      size += (byte & 127) * scale;
    }
    value += size - sign * (2 * size + 1);
    column[i] = value;
  }
  return column;
}

/**
 * @template {string} Name
 * @template {Int32Array | Float64Array} T
 * @param {Record<Name, string>} table
 * @param {new (length: number) => T} Type
 */
export function decodeTable(table, Type) {
  const columns = Object.entries(table).map(([name, text]) => [name, decodeColumn(text, Type)]);
  return /** @type {Record<Name, T>} */ (Object.fromEntries(columns));
}

/**
 * One step of FNV-1a.
 * @param {number} hash
 * @param {number} value
 */
export const mixHash = (hash, value) => Math.imul(hash ^ value, 0x01000193) >>> 0;

/** @param {string} text */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = mixHash(hash, text.charCodeAt(i));
  return hash;
}

/**
 * @template Key, Value
 * @param {{get(key: Key): Value | undefined, set(key: Key, value: Value): void}} map
 * @param {Key} key
 * @param {() => Value} create
 */
export function getOrAdd(map, key, create) {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

/**
 * @param {ProfileDocument} source
 * @param {Record<keyof ProfileDocument["frames"], Int32Array>} frames
 * @returns {Func[]} Of each frame.
 */
function functionsOfFrames({ strings, functions }, frames) {
  const { name, fullName, language, color, hash, moreHash } = decodeTable(functions, Int32Array);
  /** @type {Map<string, Language>} */
  const languages = new Map();
  /** @type {Func[]} */
  const known = [];
  const keys = new Set();
  /** @type {(id: number, frame: number) => Func} */
  function create(id, frame) {
    const flags = frames.flags[frame];
    const title = strings[language[id]];
    let key = hash[id].toString(36) + moreHash[id].toString(36);
    const salt = keys.has(key) ? hashText(`${title}\n${strings[name[id]]}`) : 0;
    if (salt) key += salt.toString(36);
    keys.add(key);
    return {
      name: strings[name[id]],
      fullName: strings[fullName[id]],
      kind: flags & FRAME.gap ? "gap" : flags & FRAME.unnamed ? "unnamed" : "named",
      language: getOrAdd(languages, title,
        () => ({ name: title, color: `#${color[id].toString(16).padStart(6, "0")}` })),
      modules: new Set(),
      files: new Set(),
      remedy: strings[frames.remedy[frame]],
      hash: mixHash(hash[id], salt),
      key,
    };
  }
  return Array.from(frames.function, (id, frame) => {
    const func = (known[id] ??= create(id, frame));
    if (frames.module[frame]) func.modules.add(strings[frames.module[frame]]);
    if (frames.file[frame]) func.files.add(strings[frames.file[frame]]);
    return func;
  });
}

/**
 * Numbers the functions in alphabetical order, so that sorting stacks sorts a flame graph's boxes.
 * @param {Func[]} ofFrames
 */
export function numberFunctions(ofFrames) {
  const functions = [...new Set(ofFrames)];
  functions.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
  const numbers = new Map(functions.map((func, number) => [func, number]));
  return { functions, functionOf: Int32Array.from(ofFrames, (func) => numbers.get(func) ?? 0) };
}

/**
 * In microseconds: how long each sample lasts, and all of them. A wait begins at its `at`, and any
 * other sample is an instant. Both are 0 unless every sample has a time. Also, for each origin: how
 * many samples it has, and whether any lacks a time or a weight.
 * @param {Record<keyof ProfileDocument["samples"], Float64Array>} samples
 * @param {Int32Array} originOfCell
 * @param {Labels[]} origins
 */
function measureSamples({ cell, at, count, time, weight }, originOfCell, origins) {
  const waits = origins.map(isWaiting);
  const lengths = new Float64Array(at.length);
  const counts = new Float64Array(origins.length);
  const untimed = new Uint8Array(origins.length);
  const hasWeights = weight.length > 0;
  const unweighed = new Uint8Array(origins.length).fill(Number(!hasWeights));
  let duration = 0;
  for (let i = 0; i < at.length; i++) {
    const origin = originOfCell[cell[i]];
    counts[origin] += count[i];
    if (!time[i]) untimed[origin] = 1;
    if (hasWeights && !weight[i]) unweighed[origin] = 1;
    if (at[i] < 0) continue;
    if (waits[origin]) lengths[i] = time[i] / count[i] / 1e3;
    duration = Math.max(duration, at[i] + lengths[i]);
  }
  return { lengths, duration, counts, untimed, unweighed };
}

/**
 * The part of a sample that lies in a range of time, from 0 to 1.
 * @param {Profile["samples"]} samples
 * @param {number} sample
 * @param {number} from
 * @param {number} to
 */
export function partWithin(samples, sample, from, to) {
  const start = samples.at[sample];
  const length = samples.length[sample];
  if (!length) return Number(from <= start && start < to);
  return Math.max(0, Math.min(to - start, length) - Math.max(from - start, 0)) / length;
}

/**
 * @param {ProfileDocument} source
 * @param {{since: number, until: number}} [period] In milliseconds since 1970: what the profile
 *   covers, if that is more than from its first sample to its last.
 */
export function decodeProfile(source, period) {
  const frames = decodeTable(source.frames, Int32Array);
  const ofFrames = functionsOfFrames(source, frames);

  // A group gets a frame past the end of the columns, so it has no file, line or flags.
  /** @type {Map<string, number>} */
  const groups = new Map();
  /** @param {string} name */
  const groupFrame = (name) => getOrAdd(groups, name, () => ofFrames.push({
    name, kind: "group", language: NO_LANGUAGE, modules: new Set(), files: new Set(), remedy: "",
    hash: hashText(name), key: "", fullName: "",
  }) - 1);

  const cells = decodeTable(source.cells, Int32Array);
  const samples = decodeTable(source.samples, Float64Array);
  const usage = decodeTable(source.usage, Float64Array);
  const started = source.started && (period?.since ?? source.started);
  const shift = Math.round((source.started - started) * 1e3);
  if (shift) {
    samples.at = samples.at.map((at) => Math.max(at + shift, 0));
    usage.at = usage.at.map((at) => at + shift);
  }
  const { lengths, duration, counts, untimed, unweighed } =
    measureSamples(samples, cells.origin, source.origins);
  const owners = identifyThreads(source.origins, counts);
  /** @type {Origin[]} */
  const origins = source.origins.map((labels, origin) => ({
    ...labels,
    processFrame: groupFrame(labels.tower),
    stateFrame: groupFrame(`[${labels.state || "running"}]`),
    owner: owners[origin],
    isTimed: !untimed[origin],
    isWeighed: !unweighed[origin],
  }));
  return {
    title: source.title,
    started,
    showInternal: source.showInternal,
    languages: source.languages,
    grouping: source.grouping,
    basis: source.basis,
    recorded: source.recorded,
    sources: source.sources,
    quality: source.quality,
    lostSpans: source.lostSpans,
    isComparison: source.isComparison,
    duration: period && started ? (period.until - started) * 1e3 : duration,
    strings: source.strings,
    origins,
    /** The others only have measurements or spans. */
    sampledOrigins: origins.filter((_, origin) => counts[origin]),
    frames,
    ...numberFunctions(ofFrames),
    stacks: decodeTable(source.stacks, Int32Array),
    cells,
    samples: { ...samples, length: lengths },
    usage,
    spans: { scopes: source.scopes, table: source.spans, shift },
  };
}

/** @param {Labels} labels */
export const isWaiting = (labels) => labels.state !== "" && labels.state !== "running";

/**
 * "file:line", or as much of it as is known.
 * @param {Profile} profile
 * @param {number} frame
 */
export function sourceLine({ frames, strings }, frame) {
  const file = strings[frames.file[frame] ?? 0];
  return file && frames.line[frame] ? `${file}:${frames.line[frame]}` : file;
}

/**
 * Which frames views show. A SampleSelection is one.
 * @typedef {{profile: Profile, showInternal: boolean, frameFlags: Int32Array}} Lens
 */

/** @type {(lens: Lens, stack: number) => number} */
const hiddenFlags = ({ profile, showInternal }, stack) =>
  FRAME.excluded | (profile.stacks.folds[stack] && !showInternal ? FRAME.foldable : 0);

/**
 * The innermost frame that views show of a stack, or -1.
 * @param {Lens} lens
 * @param {number} stack
 */
export function leafOf(lens, stack) {
  const { profile: { stacks }, frameFlags } = lens;
  const hidden = hiddenFlags(lens, stack);
  for (let i = stacks.end[stack] - 1; i >= (stack ? stacks.end[stack - 1] : 0); i--) {
    if (!(frameFlags[stacks.frames[i]] & hidden)) return stacks.frames[i];
  }
  return -1;
}

/**
 * Calls `visit` with each frame that views show of a stack, root first, and its DOUBTFUL flags. As
 * in formats/write/frames.h, the INHERITED ones of a folded frame that is not inlined pass to its
 * nearest caller that is shown, or else to the outermost frame.
 * @param {Lens} lens
 * @param {number} stack
 * @param {(frame: number, doubts: number) => void} visit
 */
export function walkStack(lens, stack, visit) {
  const { stacks } = lens.profile;
  const hidden = hiddenFlags(lens, stack);
  const ids = stacks.frames;
  const end = stacks.end[stack];
  const flagsOf = lens.frameFlags;
  let shown = -1;
  let doubts = 0;
  for (let i = stack ? stacks.end[stack - 1] : 0; i < end; i++) {
    const frame = ids[i];
    const flags = flagsOf[frame];
    if (!(flags & hidden)) {
      if (shown >= 0) {
        visit(shown, doubts);
        doubts = 0;
      }
      shown = frame;
    } else if (flags & FRAME.inlined) {
      continue;
    }
    doubts |= flags & (shown === frame ? DOUBTFUL : INHERITED);
  }
  if (shown >= 0) visit(shown, doubts);
}
