import type { JsonObject } from '../../core.ts';
import { isObject, messageOf, parseExact, quote } from '../../extend.ts';
import { usageError } from '../failure.ts';
import { readText } from '../files.ts';
import { oneLine } from '../terminal/terminal.ts';
import type { Invocation } from './invocation.ts';

const EXAMPLE = `'{"name":"value"}'`;

/** Reads `NAME [JSON]` from the words that the target has left. */
export async function nameAndArguments(invocation: Invocation, what: string): Promise<[string, JsonObject]> {
  const [name = '', word, extra] = invocation.words;
  if (name.startsWith('{')) throw invocation.mistake(`${what} is missing before the JSON`);
  if (extra !== undefined && word?.includes(':')) {
    throw usageError(`The shell has split the JSON into several arguments. Put it in single quotes: ${EXAMPLE}`);
  }
  invocation.expect([what], 2);
  if (word === undefined) return [name, {}];
  const file = word === '-' ? word : word.startsWith('@') ? word.slice(1) : undefined;
  const text = file === undefined ? word : await readText(file, invocation.signal);
  const where = file === undefined ? 'The arguments' : `The arguments in ${file === '-' ? 'stdin' : file}`;
  let value: unknown;
  try {
    value = parseExact(text);
  } catch (error) {
    const next = /[“”]/.test(text)
      ? 'Use straight double quotes'
      : file !== undefined
        ? 'Write them like {"name":"value"}'
        : `Write them like ${EXAMPLE}, or pass @FILE`;
    throw usageError(`${where} are not valid JSON (${oneLine(messageOf(error))}). ${next}`);
  }
  if (!isObject(value)) throw usageError(`${where} must be a JSON object such as ${EXAMPLE}, not ${quote(value, 40)}`);
  return [name, value];
}
