// JSON in which a long integer is a bigint, so that an id can be held to its last digit.
import { ExactNumber, isObject, parseExact } from '../../extend.ts';

export function parseJson(text: string): unknown {
  return /\d{16}/.test(text) ? withBigints(parseExact(text)) : JSON.parse(text);
}

function withBigints(value: unknown): unknown {
  if (typeof value === 'number' || value instanceof ExactNumber) {
    const isLongInteger = /^-?\d+$/.test(`${value}`) && !Number.isSafeInteger(Number(value));
    return isLongInteger ? BigInt(`${value}`) : Number(value);
  }
  if (Array.isArray(value)) return value.map(withBigints);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withBigints(member)]));
}

/** The value of a text, or `undefined` if it is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

export function stringifyJson(value: unknown): string {
  if (typeof value === 'bigint') return `${value}`;
  if (Array.isArray(value)) return `[${value.map(stringifyJson).join()}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${stringifyJson(member)}`);
  return `{${members.join()}}`;
}
