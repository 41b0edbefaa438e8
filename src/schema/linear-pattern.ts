import type { Pattern } from './patterns.ts';
import type { Run } from './run.ts';

/** A state of a Thompson automaton. It reads a character, tests a position, forks, or, with no `next`, accepts. */
interface State {
  reads: ((code: number) => boolean) | undefined;
  asserts: ((text: string, at: number, run: Run) => boolean) | undefined;
  next: State | undefined;
  other: State | undefined;
  /** The last turn in which it was visited. */
  turn: number;
}

/** Makes the states of a part of a pattern, given what follows. A lookbehind reads backwards. */
type Fragment = (next: State, backwards: boolean) => State;

// A group's opening, a class, an escape or a character. The engine has already found the pattern well-formed.
const TOKEN = /\((?:\?(?:[:=!]|<[=!]|<[^>]*>)?)?|\[(?:\\.|[^\\\]])*\]|\\(?:[pPu]\{[^}]*\}|x..|c.|u....|.)|./sy.source;
const SURROGATE_PAIR = /\\u[dD][89abAB]..\\u[dD][c-fC-F]../.source;
const QUANTIFIER = /(?:([*+?])|\{(\d+)(,?)(\d*)\})\??/y;

const MAX_GROUP_DEPTH = 64;
/** The most steps for each character, and the longest source, of a pattern that is left to the built-in engine. */
const MAX_NATIVE_COST = 8;
const MAX_NATIVE_LENGTH = 200;

let turns = 0;

/**
 * Compiles a valid regular expression into a matcher that follows all alternatives at once, so that it never
 * backtracks. The built-in engine is asked only about single characters, and about patterns as plain as `^[a-z]+$`.
 * `grow` is told of each state, and may throw.
 */
export function linearPattern(source: string, regex: RegExp, grow: (size: number) => void): Pattern {
  const { flags } = regex;
  const unicode = flags === 'u';
  const tokens = new RegExp(unicode ? `${SURROGATE_PAIR}|${TOKEN}` : TOKEN, `sy${flags}`);
  const readers = new Map<string, State['reads']>();
  let at = 0;
  let depth = 0;
  // A bound on the steps of a backtracking search, for each character of a text. It is 0 until there is a choice.
  let nativeCost = source[0] === '^' && source.length <= MAX_NATIVE_LENGTH ? 0 : Infinity;

  const state = (next?: State, other?: State, reads?: State['reads'], asserts?: State['asserts']): State => {
    grow(1);
    return { reads, asserts, next, other, turn: 0 };
  };
  const assertion =
    (asserts: State['asserts']): Fragment =>
    (next) =>
      state(next, undefined, undefined, asserts);
  const take = (regex: RegExp) => {
    regex.lastIndex = at;
    const match = regex.exec(source);
    if (match) at = regex.lastIndex;
    return match;
  };

  /** Parses up to the end of a group, or of the pattern. */
  function alternatives(): Fragment {
    let sequence: Fragment[] = [];
    const options = [sequence];
    for (let token = take(tokens)?.[0]; token && token !== ')'; token = take(tokens)?.[0]) {
      if (token === '|' || token[0] === '(') nativeCost = Infinity;
      if (token !== '|') sequence.push(repeated(atom(token)));
      else {
        sequence = [];
        options.push(sequence);
      }
    }
    return (next, backwards) => {
      grow(1);
      const link = (rest: State, fragment: Fragment) => fragment(rest, backwards);
      return options
        .map((parts) => (backwards ? parts.reduce(link, next) : parts.reduceRight(link, next)))
        .reduce((first, second) => state(first, second));
    };
  }

  function atom(token: string): Fragment {
    if (/^(?:\\[1-9k]|\(\?$)/.test(token) || (token === '\\0' && /\d/.test(source.charAt(at)))) {
      throw new Error('has a backreference or a modifier, so it cannot be checked safely');
    }
    if (token === '^') return assertion((_, position) => position === 0);
    if (token === '$') return assertion((text, position) => position === text.length);
    if (token === '\\b' || token === '\\B') {
      const isWord = (char: string) => /\w/.test(char);
      return assertion((text, i) => (isWord(text.charAt(i - 1)) !== isWord(text.charAt(i))) === (token === '\\b'));
    }
    if (token[0] === '(') {
      if (++depth > MAX_GROUP_DEPTH) grow(Infinity);
      const body = alternatives();
      depth--;
      const [, behind, sign] = /^\(\?(<?)([=!])$/.exec(token) ?? [];
      if (!sign) return body;
      const start = body(state(), !!behind);
      return assertion((text, i, run) => search(start, text, i, behind ? -1 : 1, unicode, run) === (sign === '='));
    }
    if (!readers.has(token)) {
      grow(30);
      readers.set(token, reader(new RegExp(token, flags)));
    }
    return (next) => state(next, undefined, readers.get(token));
  }

  function repeated(body: Fragment): Fragment {
    const [quantifier, sign, from, comma, to] = take(QUANTIFIER) ?? [];
    const min = quantifier ? Number(from ?? sign === '+') : 1;
    const max = !quantifier || sign === '?' ? 1 : sign || (comma && !to) ? Infinity : Number(to || from);
    nativeCost = nativeCost === 0 ? Number(max > min) : nativeCost * (max - min + 1) + max;
    if (!quantifier) return body;
    return (next, backwards) => {
      grow(1);
      let start = next;
      if (max === Infinity) {
        start = state(next);
        start.other = body(start, backwards);
      } else for (let count = min; count < max; count++) start = state(next, body(start, backwards));
      for (let count = 0; count < min; count++) start = body(start, backwards);
      return start;
    };
  }

  const whole = alternatives();
  function automaton(): Pattern {
    let start = whole(state(), false);
    if (source[0] !== '^' || !start.asserts) {
      // A match may begin anywhere.
      start = state(start);
      start.other = state(start, undefined, () => true);
    }
    return (text, run) => search(start, text, 0, 1, unicode, run);
  }
  if (nativeCost > MAX_NATIVE_COST) return automaton();

  let fallback: Pattern | undefined;
  return (text, run) => {
    run.spend(10 + ((text.length * (nativeCost + 1)) >>> 3));
    try {
      return regex.test(text);
    } catch {
      // The engine's own stack overflows on millions of characters.
      fallback ??= automaton();
      return fallback(text, run);
    }
  };
}

/** Tests one character, and remembers the answers for ASCII. */
function reader(regex: RegExp): (code: number) => boolean {
  const known: boolean[] = new Array(128);
  return (code) => {
    if (code > 127) return regex.test(String.fromCodePoint(code));
    known[code] ??= regex.test(String.fromCharCode(code));
    return known[code];
  };
}

function search(start: State, text: string, from: number, direction: 1 | -1, unicode: boolean, run: Run): boolean {
  let pending = [start];
  let following: State[] = [];
  for (let at = from; pending.length > 0; ) {
    const wide = unicode ? (text.codePointAt(direction > 0 ? at : at - 2) ?? 0) : 0;
    const code = wide > 0xffff ? wide : text.charCodeAt(direction > 0 ? at : at - 1);
    const turn = ++turns;
    let steps = 0;
    for (let state = pending.pop(); state; state = pending.pop()) {
      if (state.turn === turn) continue;
      state.turn = turn;
      steps++;
      const { reads, next } = state;
      if (!next) {
        run.spend(steps);
        return true;
      }
      if (reads) {
        if (code >= 0 && reads(code)) following.push(next);
      } else if (!state.asserts || state.asserts(text, at, run)) {
        pending.push(next);
        if (state.other) pending.push(state.other);
      }
    }
    run.spend(code > 127 ? 3 * steps : steps);
    const spare = pending;
    pending = following;
    following = spare;
    at += wide > 0xffff ? 2 * direction : direction;
  }
  return false;
}
