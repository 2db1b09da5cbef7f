// Regular expressions in linear time. The browser's own engine backtracks, so that (\w+\.?)+sort
// would freeze the tab on one long name. Here that engine only judges single characters and
// assertions, and all the ways through the pattern advance together, as Thompson's do.

/**
 * A state with no `atom` leads to each of `next` at once. The one with no `next` accepts.
 * @typedef {object} PatternState
 * @property {RegExp} [atom] Sticky. It matches one character, or with `isAssertion` none.
 * @property {boolean} [isAssertion]
 * @property {boolean[]} accepts What is known of the atom, by character code.
 * @property {PatternState[]} next
 * @property {number} seen The step in which it was last entered.
 *
 * @typedef {(next: PatternState) => PatternState} Piece Makes states that then go on to `next`.
 */

const PATTERN_TOKEN = new RegExp([
  /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|c[a-zA-Z]|[^])/, /\[(?:\\[^]|[^\]\\])*\]/,
  /\((?:\?(?:<?[=!]|:|<[^>]*>))?/, /(?:[*+?]|\{\d+(?:,\d*)?\})\??/, /[^]/,
].map(({ source }) => source).join("|"), "g");
const REPEAT = /^(?:([*+?])|\{(\d+)(,(\d*))?\})/;
const MOST_STATES = 2000;

class PatternCompiler {
  #tokens;
  #flags;
  #states = 0;

  /**
   * @param {string} source A valid expression.
   * @param {string} flags
   */
  constructor(source, flags) {
    this.#tokens = [...source.matchAll(PATTERN_TOKEN)].map(([token]) => token);
    this.#flags = `${flags}y`;
  }

  #count() {
    if (++this.#states > MOST_STATES) throw new SyntaxError("the pattern is too large");
  }

  /** @type {(next: PatternState[], traits?: Partial<PatternState>) => PatternState} */
  #state(next, { atom, isAssertion = false } = {}) {
    this.#count();
    return { atom, isAssertion, accepts: [], next, seen: 0 };
  }

  /** @type {(source: string, isAssertion: boolean) => Piece} */
  #atom(source, isAssertion) {
    const atom = new RegExp(source, this.#flags);
    return (next) => this.#state([next], { atom, isAssertion });
  }

  /**
   * The browser runs the whole of a lookahead or lookbehind, which must therefore be simple.
   * @param {string} opening
   */
  #lookaround(opening) {
    const end = this.#tokens.indexOf(")");
    const body = this.#tokens.splice(0, end + 1);
    if (body.some((token) => token.startsWith("(")) ||
        body.filter((token) => REPEAT.test(token)).length > 1) {
      throw new SyntaxError("the lookaround is too complex");
    }
    return this.#atom(opening + body.join(""), true);
  }

  /** @returns {Piece} */
  #term() {
    const token = this.#tokens.shift() ?? "";
    if (/^\\[1-9k]/.test(token)) throw new SyntaxError("a backreference needs backtracking");
    if (/^\(\?<?[=!]$/.test(token)) return this.#lookaround(token);
    if (!token.startsWith("(")) return this.#atom(token, /^(?:[$^]|\\[bB])$/.test(token));
    const group = this.#alternatives();
    this.#tokens.shift();
    return group;
  }

  /** @returns {Piece} */
  #repetition() {
    const piece = this.#term();
    const [repeat, sign, first, range, last] = this.#tokens[0]?.match(REPEAT) ?? [];
    if (!repeat) return piece;
    this.#tokens.shift();
    const least = sign ? Number(sign === "+") : Number(first);
    const most = sign === "?" ? 1 : sign || (range && !last) ? Infinity : Number(last ?? first);
    return (next) => {
      let start = next;
      if (most === Infinity) {
        start = this.#state([next]);
        start.next.push(piece(start));
      }
      for (let i = least; i < most && most < Infinity; i++) {
        start = this.#state([piece(start), next]);
      }
      for (let i = 0; i < least; i++) start = piece(start);
      return start;
    };
  }

  /** @returns {Piece} */
  #alternatives() {
    /** @type {Piece[][]} */
    const sequences = [[]];
    while (this.#tokens.length && this.#tokens[0] !== ")") {
      if (this.#tokens[0] === "|") {
        this.#tokens.shift();
        sequences.push([]);
      } else {
        sequences[sequences.length - 1].push(this.#repetition());
      }
    }
    return (next) => this.#state(
      sequences.map((pieces) => pieces.reduceRight((rest, piece) => piece(rest), next)));
  }

  compile() {
    return this.#alternatives()(this.#state([]));
  }
}

/** @type {(atom: RegExp, text: string, at: number) => boolean} */
function matchesAt(atom, text, at) {
  atom.lastIndex = at;
  return atom.test(text);
}

/**
 * Throws a SyntaxError for an expression that is wrong, or that can't be run in linear time.
 * @param {string} source
 * @param {string} flags
 * @returns {{test: (text: string) => boolean}}
 */
export function compilePattern(source, flags) {
  const start = new PatternCompiler(new RegExp(source).source, flags).compile();
  let step = 0;
  return {
    test(text) {
      /** @type {PatternState[]} */
      let due = [];
      for (let at = 0; at <= text.length; at++) {
        const entered = due;
        const code = text.charCodeAt(at);
        entered.push(start);
        due = [];
        step++;
        for (let state; (state = entered.pop());) {
          if (state.seen === step) continue;
          state.seen = step;
          const { atom, accepts, next } = state;
          if (!next.length) return true;
          if (!atom || (state.isAssertion && matchesAt(atom, text, at))) {
            for (const other of next) entered.push(other);
          } else if (!state.isAssertion && at < text.length &&
              (accepts[code] ??= matchesAt(atom, text, at))) {
            due.push(next[0]);
          }
        }
      }
      return false;
    },
  };
}
