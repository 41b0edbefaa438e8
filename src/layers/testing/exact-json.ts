// JSON in which a long integer is a bigint, so that an id can be held to its last digit.
import { isObject } from '../../extend.ts';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parseExact(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!/\d{16}/.test(text)) return value;
  // Every string gets a mark, so none can pass for one of the numbers that are turned into strings.
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"')) return `"s${token.slice(1)}`;
    return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"n${token}"` : token;
  });
  return JSON.parse(marked, (_, item: unknown) => {
    if (typeof item === 'string') return item.startsWith('n') ? BigInt(item.slice(1)) : item.slice(1);
    return isObject(item) ? Object.fromEntries(Object.entries(item).map(([key, each]) => [key.slice(1), each])) : item;
  });
}

/** The value of a text, or `undefined` if it is not JSON. */
export function tryParseExact(text: string): unknown {
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}

export function stringifyExact(value: unknown): string {
  if (typeof value === 'bigint') return `${value}`;
  if (Array.isArray(value)) return `[${value.map(stringifyExact).join()}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${stringifyExact(member)}`);
  return `{${members.join()}}`;
}
