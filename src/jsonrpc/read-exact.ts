// Finds the numbers that `JSON.parse` has altered, for programs that pass on data which is not theirs.
import { ExactNumber } from './exact-number.ts';
import { endOfString } from './nesting.ts';

/** The type of {@link exactNumbers}. */
export interface NumberReader {
  /** Replaces each number in `parsed` that differs from its digits in `text`. Gives `parsed`, changed in place. */
  restore(parsed: unknown, text: string): unknown;
  approximate(value: unknown): unknown;
}

/** A double holds any number of up to 15 digits whose exponent has at most two. */
const MAY_BE_ALTERED = /[\d.]{16}|\de[+-]?\d{3}/i;

/** The significant digits and the power of ten, which are the same for all spellings of one value. */
function magnitude(literal: string): string {
  const [, whole = '', fraction = '', exponent = '0'] = /^-?(\d+)\.?(\d*)e?(.+)?$/i.exec(literal) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first === -1) return '0';
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return `${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

function isAltered(literal: string): boolean {
  if (!MAY_BE_ALTERED.test(literal)) return false;
  const written = JSON.stringify(Number(literal));
  // Large integers are written as 1e+21, which a reader of integers would refuse.
  return written !== literal && (!/[.e]/i.test(literal) || magnitude(written) !== magnitude(literal));
}

/** Valid JSON with each altered number put in quotes, or `undefined` if it has none. */
function quoteAltered(text: string): string | undefined {
  const token = /"|-?\d[\d.e+-]*/gi;
  let quoted = '';
  let copied = 0;
  for (let found = token.exec(text); found; found = token.exec(text)) {
    if (found[0] === '"') token.lastIndex = endOfString(text, found.index) + 1;
    else if (isAltered(found[0])) {
      quoted += `${text.slice(copied, found.index)}"${found[0]}"`;
      copied = token.lastIndex;
    }
  }
  return copied > 0 ? quoted + text.slice(copied) : undefined;
}

/** Walks two parses of one text. Where one has a number and the other a string, the string has the true digits. */
function takeDigits(parsed: unknown, quoted: unknown): unknown {
  if (typeof parsed === 'number') return typeof quoted === 'string' ? new ExactNumber(quoted) : parsed;
  if (typeof parsed !== 'object' || parsed === null) return parsed;
  const [members, others] = [parsed, quoted] as [Record<string, unknown>, Record<string, unknown>];
  for (const key of Array.isArray(parsed) ? parsed.keys() : Object.keys(parsed)) {
    members[key] = takeDigits(members[key], others[key]);
  }
  return parsed;
}

function restore(parsed: unknown, text: string): unknown {
  const quoted = MAY_BE_ALTERED.test(text) ? quoteAltered(text) : undefined;
  return quoted === undefined ? parsed : takeDigits(parsed, JSON.parse(quoted));
}

/** `JSON.parse`, with an {@link ExactNumber} for each number that a double would alter. */
export function parseExact(text: string): unknown {
  return restore(JSON.parse(text), text);
}

/** A value with the nearest double in place of each {@link ExactNumber}. Only the parts that hold one are copied. */
export function approximate<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof ExactNumber) return value.valueOf() as T;
  const members = value as Record<string, unknown>;
  let copy: Record<string, unknown> | undefined;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const member = approximate(members[key]);
    if (Object.is(member, members[key])) continue;
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
    copy[key] = member;
  }
  return (copy ?? value) as T;
}

/**
 * For the option `numbers` of a server or client: what arrives keeps every digit, as an {@link ExactNumber}.
 *
 * @example const proxy = new Server(info, { numbers: exactNumbers });
 */
export const exactNumbers: NumberReader = { restore, approximate };
