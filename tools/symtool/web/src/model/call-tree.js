// A call tree with no stored nodes. The selected stacks are sorted, so those that share a prefix
// are neighbours: a node is a run of them, and its sums are differences of running totals.
/** @import { Doubts } from "./doubts.js" */
/** @import { Func } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { Figures, Tally } from "./tally.js" */
import { DoubtList, noDoubts } from "./doubts.js";
import { getOrAdd, mixHash, walkStack } from "./profile.js";
import { addTally, emptyTally, TallyList } from "./tally.js";

/**
 * The paths from `start` up to `end`, whose first `depth` functions are the same.
 * @typedef {{start: number, end: number, depth: number}} Branch
 *
 * @typedef {{total: Tally, touch: (branch: Branch) => boolean, best: Branch}} Matches
 */

export class CallTree {
  /** The frames of all paths, and their functions. */
  #frames;
  #functions;
  /** Where each path lies in those. */
  #paths;
  /** The same in flat arrays, for the searches that lay out a graph. */
  #firsts;
  #lengths;
  /** The sum of the paths before each. */
  #sums;
  #offsets;
  /** At each depth that has any. @type {DoubtList[]} */
  #doubts = [];
  /** @type {WeakMap<object, Matches>} */
  #matches = new WeakMap();
  /** @type {Map<string, Branch>} */
  #byKey = new Map();

  /**
   * @param {SampleSelection} selection
   * @param {boolean} inverted Whether paths start from the innermost frame.
   */
  constructor(selection, inverted) {
    const { profile, cells, measure } = selection;
    const { end } = profile.stacks;
    const room = cells.reduce((sum, { stack }) => sum + end[stack] - (end[stack - 1] ?? 0) + 2, 0);
    const frames = new Int32Array(room);
    const doubts = new Uint8Array(room);
    let used = 0;
    let hasDoubts = false;
    /** @param {number} frame */
    const append = (frame, flags = 0) => {
      if (flags) {
        doubts[used] = flags;
        hasDoubts = true;
      }
      frames[used++] = frame;
    };
    const paths = cells.map((cell) => {
      const { processFrame, stateFrame } = profile.origins[cell.origin];
      const first = used;
      append(processFrame);
      if (measure.waits && !inverted) append(stateFrame);
      walkStack(selection, cell.stack, append);
      if (measure.waits && inverted) append(stateFrame);
      if (inverted) frames.subarray(first, used).reverse();
      if (inverted && hasDoubts) doubts.subarray(first, used).reverse();
      return { first, length: used - first, cell };
    });
    const functions = new Int32Array(used);
    const { functionOf } = profile;
    for (let i = 0; i < used; i++) functions[i] = functionOf[frames[i]];
    paths.sort((a, b) => {
      for (let i = 0, shared = Math.min(a.length, b.length); i < shared; i++) {
        const order = functions[a.first + i] - functions[b.first + i];
        if (order) return order;
      }
      return a.length - b.length;
    });

    const sum = emptyTally();
    this.#sums = new TallyList(paths.length + 1);
    this.#offsets = new Float64Array(paths.length + 1);
    paths.forEach(({ first, length, cell }, path) => {
      addTally(sum, cell);
      this.#sums.add(path + 1, sum);
      this.#offsets[path + 1] = selection.widthOf(sum);
      for (let i = 0; hasDoubts && i < length; i++) {
        const flags = doubts[first + i];
        if (flags) (this.#doubts[i + 1] ??= new DoubtList()).add(path, flags, cell.amount);
      }
    });
    this.#frames = frames;
    this.#functions = functions;
    this.#paths = paths;
    this.#firsts = new Int32Array(paths.map(({ first }) => first));
    this.#lengths = new Int32Array(paths.map(({ length }) => length));
    this.profile = profile;
    /** How deep the innermost frames lie; 0 unless the tree is inverted. */
    this.leafDepth = inverted ? 1 + Number(measure.waits) : 0;
    /** @type {Branch} */
    this.root = { start: 0, end: paths.length, depth: 0 };
  }

  /**
   * The function with which a path goes on after `depth` others, or -1 if it ends there.
   * @param {number} path
   * @param {number} depth
   */
  #next(path, depth) {
    return depth < this.#lengths[path] ? this.#functions[this.#firsts[path] + depth] : -1;
  }

  /**
   * The first path of a branch that goes on with a function above `func`.
   * @param {Branch} branch
   * @param {number} func
   */
  #firstAbove({ start, end, depth }, func) {
    while (start < end) {
      const middle = (start + end) >>> 1;
      if (this.#next(middle, depth) <= func) start = middle + 1;
      else end = middle;
    }
    return start;
  }

  /**
   * @param {Branch} branch
   * @param {number} path One of its paths that goes on.
   * @returns {Branch}
   */
  childAt(branch, path) {
    const func = this.#next(path, branch.depth);
    return {
      start: this.#firstAbove(branch, func - 1),
      end: this.#firstAbove(branch, func),
      depth: branch.depth + 1,
    };
  }

  /**
   * In alphabetical order.
   * @param {Branch} branch
   */
  children(branch) {
    /** @type {Branch[]} */
    const children = [];
    for (let start = this.#firstAbove(branch, -1); start < branch.end;) {
      const { depth } = branch;
      const end = this.#firstAbove({ start, end: branch.end, depth }, this.#next(start, depth));
      children.push({ start, end, depth: depth + 1 });
      start = end;
    }
    return children;
  }

  /**
   * From the root to the branch itself.
   * @param {{start: number, depth: number}} branch
   */
  lineage({ start, depth }) {
    const lineage = [this.root];
    for (let i = 0; i < depth; i++) lineage.push(this.childAt(lineage[i], start));
    return lineage;
  }

  /**
   * @param {Branch} branch
   * @returns {Func | undefined} Nothing for the root.
   */
  functionAt({ start, depth }) {
    return depth ? this.profile.functions[this.#next(start, depth - 1)] : undefined;
  }

  /**
   * The width of the paths before this one.
   * @param {number} path
   */
  offset(path) {
    return this.#offsets[path];
  }

  /** @param {Branch} branch */
  width({ start, end }) {
    return this.#offsets[end] - this.#offsets[start];
  }

  /**
   * @param {Branch} branch
   * @returns {Figures}
   */
  figures(branch) {
    /** @param {number} end */
    const upTo = (end) => this.#sums.difference(end, branch.start);
    const total = upTo(branch.end);
    if (!this.leafDepth) return { total, own: upTo(this.#firstAbove(branch, -1)) };
    return { total, own: branch.depth === this.leafDepth ? total : emptyTally() };
  }

  /**
   * @param {Branch} branch
   * @returns {Doubts}
   */
  doubtsAt({ start, end, depth }) {
    return this.#doubts[depth]?.between(start, end) ?? noDoubts();
  }

  /**
   * The frames that a branch merges, with their amounts.
   * @param {Branch} branch
   */
  framesAt({ start, end, depth }) {
    /** @type {Map<number, {amount: number}>} */
    const amounts = new Map();
    for (let path = start; depth && path < end; path++) {
      const { first, cell } = this.#paths[path];
      const sum = getOrAdd(amounts, this.#frames[first + depth - 1], () => ({ amount: 0 }));
      sum.amount += cell.amount;
    }
    return amounts;
  }

  /**
   * The paths that hold a function that passes `test`: their sum, whether a branch has any, and
   * the branch at which the widest of them first has one.
   * @param {(func: Func) => boolean} test
   */
  matches(test) {
    return getOrAdd(this.#matches, test, () => {
      const wanted = this.profile.functions.map(test);
      const total = emptyTally();
      const countBefore = new Int32Array(this.#paths.length + 1);
      let [widest, depth] = [-1, 0];
      /** @param {number} path */
      const width = (path) => this.#offsets[path + 1] - this.#offsets[path] || 0;
      this.#paths.forEach(({ first, length, cell }, path) => {
        let i = 0;
        while (i < length && !wanted[this.#functions[first + i]]) i++;
        if (i < length) addTally(total, cell);
        if (i < length && width(path) > width(widest)) [widest, depth] = [path, i + 1];
        countBefore[path + 1] = countBefore[path] + Number(i < length);
      });
      return {
        total,
        touch: ({ start, end }) => countBefore[end] > countBefore[start],
        best: this.lineage({ start: widest, depth })[depth],
      };
    });
  }

  /**
   * @param {number} path
   * @param {number} depth
   */
  #hash(path, depth) {
    const { first } = this.#paths[path];
    let hash = 0;
    for (let i = 0; i < depth; i++) {
      hash = mixHash(hash, this.profile.functions[this.#functions[first + i]].hash);
    }
    return hash;
  }

  /**
   * A short name for a branch that follows from its functions' names, so it outlasts filters.
   * @param {Branch} branch
   */
  keyOf(branch) {
    const { start, depth } = branch;
    const key = depth ? `${depth}.${this.#hash(start, depth).toString(36)}` : "";
    this.#byKey.set(key, branch);
    return key;
  }

  /**
   * The branch with this key, or else the root.
   * @param {string} key
   */
  find(key) {
    return getOrAdd(this.#byKey, key, () => {
      const [depth, hash] = key.split(".").map((part, i) => parseInt(part, i ? 36 : 10));
      const start = depth > 0 ? this.#paths.findIndex(
        ({ length }, path) => length >= depth && this.#hash(path, depth) === hash) : -1;
      return start < 0 ? this.root : this.lineage({ start, depth })[depth];
    });
  }
}
