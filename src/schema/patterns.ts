import { linearPattern } from './linear-pattern.ts';
import type { Run } from './run.ts';

/** Whether a regular expression matches anywhere in a text. */
export type Pattern = (text: string, run: Run) => boolean;

const MAX_SIZE = 100_000;

/** The regular expressions of one schema. Neither a pattern nor a text can make them backtrack without bound. */
export class Patterns {
  /** Roughly how much memory and time they took: a unit for each character and each state. */
  size = 0;
  readonly #known = new Map<string, Pattern>();
  readonly #untrusted: boolean;

  constructor(untrusted: boolean) {
    this.#untrusted = untrusted;
  }

  /** Throws an error whose message completes the sentence "the pattern ...". */
  get(source: string): Pattern {
    const pattern = this.#known.get(source) ?? this.#compile(source);
    this.#known.set(source, pattern);
    return pattern;
  }

  #compile(source: string): Pattern {
    const grow = (size: number) => {
      this.size += size;
      if (this.size > MAX_SIZE) throw new Error('is too large to be checked safely');
    };
    if (this.#untrusted) {
      // Merely parsing a Unicode property is costly.
      grow(source.length + 500 * (source.split(/\\p/i).length - 1));
      return linearPattern(source, toRegExp(source), grow);
    }
    const regex = toRegExp(source);
    let pattern: Pattern | undefined;
    return (text, run) => {
      try {
        pattern ??= linearPattern(source, regex, grow);
      } catch {
        pattern = (each) => regex.test(each); // A backreference, say: its author answers for it.
      }
      return pattern(text, run);
    };
  }
}

/**
 * Patterns are Unicode-aware. Many in use are valid only without that flag, for an escape such as `\_`, and are read
 * that way, unless they escape a letter: `\A` or `\Z` from another language would silently stand for the letter.
 */
function toRegExp(source: string): RegExp {
  for (const flags of /\\(?![bBdDfnrsStvwW]|x[\da-fA-F]{2}|u[\da-fA-F]{4})[a-zA-Z]/.test(source) ? ['u'] : ['u', '']) {
    try {
      return new RegExp(source, flags);
    } catch {
      // Reported below, in the same words on every runtime.
    }
  }
  throw new Error('is not a valid ECMAScript regular expression');
}
