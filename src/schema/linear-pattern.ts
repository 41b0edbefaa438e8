import { quote } from '../jsonrpc/text.ts';
import { invalidSchema, type SchemaDocument } from './document.ts';
import type { Meter } from './meter.ts';
import { isPlainPattern } from './patterns.ts';

/** Whether a regular expression matches anywhere in a text. */
export type Pattern = (text: string, meter: Meter) => boolean;

/** A state of a Thompson automaton. It reads a character, tests a position, forks, or, with no `next`, accepts. */
interface State {
  reads: ((code: number) => boolean) | undefined;
  asserts: ((text: string, at: number, meter: Meter) => boolean) | undefined;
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

let turns = 0;

/**
 * A matcher for one pattern of a document, which no text can make backtrack without bound. If there can be none, it
 * throws for an untrusted document, and leaves any other to the built-in engine: its author answers for it.
 */
export function boundedPattern(source: string, document: SchemaDocument): Pattern {
  const regExp = document.regExp(source);
  const automaton = () => linearPattern(regExp.source, (size) => document.grow(size));
  if (isPlainPattern(source)) {
    let fallback: Pattern | undefined;
    return (text, meter) => {
      meter.spend(2 + (text.length >> 1));
      try {
        return regExp.test(text);
      } catch {
        // The engine's own stack overflows on millions of characters.
        fallback ??= automaton();
        return fallback(text, meter);
      }
    };
  }
  try {
    return automaton();
  } catch (error) {
    if (!document.untrusted) return (text) => regExp.test(text);
    const problem = `the pattern ${quote(source)} ${(error as Error).message}`;
    throw invalidSchema(document.patterns.get(source)?.place ?? '#', problem);
  }
}

/**
 * Compiles a valid Unicode-aware regular expression into a matcher that follows all alternatives at once. The built-in
 * engine is asked only about single characters. `grow` is told of each state, and may throw.
 */
function linearPattern(source: string, grow: (size: number) => void): Pattern {
  const tokens = new RegExp(`${SURROGATE_PAIR}|${TOKEN}`, 'syu');
  const readers = new Map<string, State['reads']>();
  let at = 0;
  let depth = 0;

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
    if (/^(?:\\[1-9k]|\(\?$)/.test(token)) {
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
      return assertion((text, i, meter) => search(start, text, i, behind ? -1 : 1, meter) === (sign === '='));
    }
    if (!readers.has(token)) {
      grow(30);
      readers.set(token, reader(new RegExp(token, 'u')));
    }
    return (next) => state(next, undefined, readers.get(token));
  }

  function repeated(body: Fragment): Fragment {
    const [quantifier, sign, from, comma, to] = take(QUANTIFIER) ?? [];
    const min = quantifier ? Number(from ?? sign === '+') : 1;
    const max = !quantifier || sign === '?' ? 1 : sign || (comma && !to) ? Infinity : Number(to || from);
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

  let start = alternatives()(state(), false);
  if (source[0] !== '^' || !start.asserts) {
    // A match may begin anywhere.
    start = state(start);
    start.other = state(start, undefined, () => true);
  }
  return (text, meter) => search(start, text, 0, 1, meter);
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

function search(start: State, text: string, from: number, direction: 1 | -1, meter: Meter): boolean {
  let pending = [start];
  let following: State[] = [];
  for (let at = from; pending.length > 0; ) {
    const wide = text.codePointAt(direction > 0 ? at : at - 2) ?? 0;
    const code = wide > 0xffff ? wide : text.charCodeAt(direction > 0 ? at : at - 1);
    const turn = ++turns;
    let steps = 0;
    for (let state = pending.pop(); state; state = pending.pop()) {
      if (state.turn === turn) continue;
      state.turn = turn;
      steps++;
      const { reads, next } = state;
      if (!next) {
        meter.spend(steps);
        return true;
      }
      if (reads) {
        if (code >= 0 && reads(code)) following.push(next);
      } else if (!state.asserts || state.asserts(text, at, meter)) {
        pending.push(next);
        if (state.other) pending.push(state.other);
      }
    }
    meter.spend(code > 127 ? 3 * steps : steps);
    const spare = pending;
    pending = following;
    following = spare;
    at += wide > 0xffff ? 2 * direction : direction;
  }
  return false;
}
