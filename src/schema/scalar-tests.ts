import type { SchemaDocument } from './document.ts';
import { canonical, clip, quote } from './json.ts';
import { type Keywords, TYPES } from './keywords.ts';
import type { Run, Test } from './run.ts';

/** `type`, `const` and `enum`. */
export function valueTests({ type, const: constant, enum: members }: Keywords): Test[] {
  const tests: Test[] = [];
  if (type) {
    const types = [type].flat().map((name) => TYPES[name] as (typeof TYPES)[string]);
    const message = `must be ${types.map(([name]) => name).join(' or ')}`;
    const fits = types.map(([, test]) => test).reduce((first, second) => (value) => first(value) || second(value));
    tests.push((value, run) => fits(value) || run.fail(message));
  }
  if (constant !== undefined) tests.push(memberTest([constant], `must be ${quote(constant)}`));
  if (members) tests.push(memberTest(members, `must be one of ${clip(JSON.stringify(members), 400)}`));
  return tests;
}

function memberTest(members: readonly unknown[], message: string): Test {
  const isCompound = (value: unknown) => typeof value === 'object' && value !== null;
  const primitives = new Set(members);
  const compounds = new Set(members.filter(isCompound).map(canonical));
  return (value, run) => {
    if (typeof value === 'string') run.spend(value.length >> 4);
    if (compounds.size === 0 || !isCompound(value)) return primitives.has(value) || run.fail(message);
    const text = canonical(value);
    run.spend(4 * text.length);
    return compounds.has(text) || run.fail(message);
  };
}

/** The keywords for numbers. */
export function numberTests(keywords: Keywords): Test<number>[] {
  const tests: Test<number>[] = [];
  const add = (limit: number | undefined, words: string, holds: (value: number, limit: number) => boolean) => {
    const message = `must be ${words} ${limit}`;
    if (limit !== undefined) tests.push((value, run) => holds(value, limit) || run.fail(message));
  };
  add(keywords.minimum, 'at least', (value, limit) => value >= limit);
  add(keywords.maximum, 'at most', (value, limit) => value <= limit);
  add(keywords.exclusiveMinimum, 'greater than', (value, limit) => value > limit);
  add(keywords.exclusiveMaximum, 'less than', (value, limit) => value < limit);
  const { multipleOf } = keywords;
  if (multipleOf) {
    tests.push((value, run) => {
      const exact = Number.isSafeInteger(value) && Number.isSafeInteger(multipleOf);
      run.spend(exact ? 0 : 60);
      const valid = exact ? value % multipleOf === 0 : Number.isFinite(value) && isDecimalMultiple(value, multipleOf);
      return valid || run.fail(`must be a multiple of ${multipleOf}`);
    });
  }
  return tests;
}

// In binary, 19.99 is no multiple of 0.01.
function isDecimalMultiple(value: number, divisor: number): boolean {
  const [digits, exponent] = decimal(value);
  const [divisorDigits, divisorExponent] = decimal(divisor);
  const scale = BigInt(10) ** BigInt(Math.abs(exponent - divisorExponent));
  return !(exponent > divisorExponent ? (digits * scale) % divisorDigits : digits % (divisorDigits * scale));
}

function decimal(value: number): [digits: bigint, exponent: number] {
  const [whole, fraction = '', exponent] = /(\d)\.?(\d*)e(.*)/.exec(value.toExponential())?.slice(1) ?? [];
  return [BigInt(whole + fraction), Number(exponent) - fraction.length];
}

/** The keywords for strings. */
export function stringTests({ minLength, maxLength, pattern }: Keywords, document: SchemaDocument): Test<string>[] {
  const tests = sizeTests<string>(minLength, maxLength, 'character', 'characters', (text, run, limit) => {
    // A character is one or two code units, so the count matters only near the limit.
    if (text.length < limit || text.length > 2 * limit) return text.length;
    run.spend(text.length);
    let count = 0;
    for (const _ of text) count++;
    return count;
  });
  if (pattern !== undefined) {
    const matches = document.pattern(pattern);
    const message = `must match the pattern ${quote(pattern)}`;
    tests.push((value, run) => matches(value, run) || run.fail(message));
  }
  return tests;
}

/** A pair of keywords such as `minItems` and `maxItems`. */
export function sizeTests<Value>(
  min: number | undefined,
  max: number | undefined,
  unit: string,
  units: string,
  size: (value: Value, run: Run, limit: number) => number,
): Test<Value>[] {
  const tests: Test<Value>[] = [];
  const message = (words: string, limit: number) => `must have ${words} ${limit} ${limit === 1 ? unit : units}`;
  if (min) tests.push((value, run) => size(value, run, min) >= min || run.fail(message('at least', min)));
  if (max !== undefined) tests.push((value, run) => size(value, run, max) <= max || run.fail(message('at most', max)));
  return tests;
}
