// The keywords that look at a value as a whole: its type, its being one of a list, and the bounds of numbers and text.
import { canonicalJson } from '../jsonrpc/canonical.ts';
import { isObject } from '../jsonrpc/messages.ts';
import type { Keywords } from './keywords.ts';
import type { Check, Compiler, Run } from './run.ts';

function hasType(value: unknown, type: string): boolean {
  if (type === 'object') return isObject(value);
  if (type === 'array') return Array.isArray(value);
  if (type === 'null') return value === null;
  return type === 'integer'
    ? Number.isInteger(value)
    : type === 'number'
      ? Number.isFinite(value)
      : typeof value === type;
}

export function typeCheck(run: Run, type: string | string[]): Check {
  const types = [type].flat();
  // The commonest subschema of all gets a function of its own.
  if (type === 'string') return (value) => typeof value === 'string' || run.fail('type', type);
  return (value) => {
    for (const each of types) if (hasType(value, each)) return true;
    return run.fail('type', type);
  };
}

/** A text that two values share exactly if JSON Schema calls them equal. */
export function identityOf(run: Run, value: unknown): string {
  const isCompound = typeof value === 'object';
  const text = isCompound ? canonicalJson(value) : (JSON.stringify(value) ?? '');
  run.spend(20 + text.length * (isCompound ? 8 : 1));
  return text;
}

export function memberCheck(run: Run, members: readonly unknown[]): Check {
  const isCompound = (value: unknown) => typeof value === 'object' && value !== null;
  const scalars = new Set(members.filter((member) => !isCompound(member)));
  const compounds = new Set(members.filter(isCompound).map(canonicalJson));
  return (value) =>
    (isCompound(value) ? compounds.size > 0 && compounds.has(identityOf(run, value)) : scalars.has(value)) ||
    run.fail('enum', members);
}

/** `type` is given where the schema allows no other, and this check is to see to that too. */
export function numberCheck({ run }: Compiler, keywords: Keywords, type: string | undefined): Check {
  const {
    minimum = -Infinity,
    maximum = Infinity,
    exclusiveMinimum = -Infinity,
    exclusiveMaximum = Infinity,
    multipleOf,
  } = keywords;
  const mustBeWhole = type === 'integer';
  return (value) => {
    if (typeof value !== 'number' || !(mustBeWhole ? Number.isInteger(value) : Number.isFinite(value))) {
      return type === undefined || run.fail('type', type);
    }
    if (value < minimum) return run.fail('minimum', minimum);
    if (value > maximum) return run.fail('maximum', maximum);
    if (value <= exclusiveMinimum) return run.fail('exclusiveMinimum', exclusiveMinimum);
    if (value >= exclusiveMaximum) return run.fail('exclusiveMaximum', exclusiveMaximum);
    return multipleOf === undefined || isMultiple(run, value, multipleOf) || run.fail('multipleOf', multipleOf);
  };
}

/** Works on the decimal digits, in which 19.99 is a multiple of 0.01. As doubles it is not. */
function isMultiple(run: Run, value: number, factor: number): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(factor)) return value % factor === 0;
  const decimal = (number: number): [digits: bigint, exponent: number] => {
    const [, whole = '', fraction = '', exponent] = /(\d)\.?(\d*)e(.+)/.exec(number.toExponential()) ?? [];
    return [BigInt(whole + fraction), Number(exponent) - fraction.length];
  };
  const [[digits, exponent], [factorDigits, factorExponent]] = [decimal(value), decimal(factor)];
  const shift = exponent - factorExponent;
  const scale = 10n ** BigInt(Math.abs(shift));
  run.spend(50 + Math.abs(shift));
  return (shift > 0 ? (digits * scale) % factorDigits : digits % (factorDigits * scale)) === 0n;
}

export function stringCheck(compiler: Compiler, keywords: Keywords, type: string | undefined): Check {
  const { run } = compiler;
  const { minLength = 0, maxLength = Infinity, pattern, format } = keywords;
  const matches = pattern === undefined ? undefined : compiler.pattern(pattern);
  const hasFormat = compiler.format(format);
  return (value) => {
    if (typeof value !== 'string') return type === undefined || run.fail('type', type);
    // A character takes one or two units, so most texts need no counting.
    if (value.length > maxLength || value.length < 2 * minLength - 1) {
      const length = countCharacters(run, value);
      if (length < minLength) return run.fail('minLength', minLength);
      if (length > maxLength) return run.fail('maxLength', maxLength);
    }
    if (matches && !matches(value)) return run.fail('pattern', pattern);
    return !hasFormat || hasFormat(value) || run.fail('format', format);
  };
}

function countCharacters(run: Run, text: string): number {
  let count = 0;
  run.spend(text.length);
  for (let index = 0; index < text.length; count++) index += (text.codePointAt(index) as number) > 0xffff ? 2 : 1;
  return count;
}
