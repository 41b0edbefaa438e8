// Parses the head of a SKILL.md.
import { parse } from 'yaml';
import type { JsonObject } from '../../core.ts';
import { isObject, messageOf, quote } from '../../extend.ts';

const OPENING = /^\ufeff?---[ \t]*\r?\n/;
const CLOSING = /(?<=^|\n)---[ \t]*(?:\r?\n|$)/;
/** A client parses what a server sends, and YAML is slow to parse. */
const MAX_HEAD_LENGTH = 65_536;
/** Tags such as `!!set` would give values that turn into nothing in JSON. */
const YAML_OPTIONS = { logLevel: 'error', resolveKnownTags: false } as const;
/** The parser's codes for values such as `Use when: asked` and `[file] [format]`. */
const UNQUOTED_VALUE = /* @__PURE__ */ new Set<unknown>(['BLOCK_AS_IMPLICIT_KEY', 'UNEXPECTED_TOKEN']);
/** An unquoted description with a word such as `#12` in it. */
const CUT_DESCRIPTION = /^description:[ \t]+[^\s"'|>#](?:(?![ \t]#).)*[ \t](#\S+)/m;

/** Throws where YAML takes the end of the description for a comment, which its author will hardly have meant. */
export function checkWholeDescription(headText: string): void {
  const [, word] = CUT_DESCRIPTION.exec(headText) ?? [];
  if (word)
    throw new Error(`its description would end before ${quote(word)}, which starts a comment. Put it in quotes`);
}

/** Splits the text of a `SKILL.md`. What it throws completes a sentence about the file. */
export function splitSkillFile(text: string): { head: JsonObject; body: string } {
  const opening = OPENING.exec(text);
  if (!opening) throw new Error('it does not start with a line of ---, and so has no front matter');
  const rest = text.slice(opening[0].length);
  const closing = CLOSING.exec(rest);
  if (!closing) throw new Error('its front matter has no closing line of ---');
  if (closing.index > MAX_HEAD_LENGTH) throw new Error(`its front matter is over ${MAX_HEAD_LENGTH} characters`);
  let head: unknown;
  try {
    // The opening line stays, so that the line numbers in an error are those of the file.
    const yaml = `---\n${rest.slice(0, closing.index).replaceAll('\r\n', '\n')}`;
    head = JSON.parse(JSON.stringify(parse(yaml, YAML_OPTIONS), refuseInfinite));
  } catch (cause) {
    const [firstLine = ''] = messageOf(cause).split('\n');
    const advice = UNQUOTED_VALUE.has((cause as { code?: unknown }).code) ? '. A text there may need quotes' : '';
    throw new Error(`its front matter cannot be read: ${firstLine.replace(/:$/, '')}${advice}`, { cause });
  }
  if (!isObject(head)) throw new Error('its front matter must be a mapping with a name and a description');
  return { head, body: rest.slice(closing.index + closing[0].length) };
}

function refuseInfinite(key: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`JSON cannot hold the value of ${key}`);
  return value;
}
