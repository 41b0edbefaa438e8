import type { OutputUnit } from '@cfworker/json-schema';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { type Issue, pathOf, unionIssue, wording } from './issues.ts';
import { RULES } from './keywords.ts';
import { DEFS } from './normalize.ts';

/** Keywords whose errors only announce those that follow. */
const ANNOUNCING = /^(\$ref|allOf|if)$|^(?!m).*(properties|items|names)$/i;
/** More errors than this are a flood, which is not read to its end. */
const MAX_ERRORS = 500;

/** The errors of `@cfworker/json-schema` in our words. `schemas` are those it ran, as `normalize` lists them. */
export function cfworkerIssues(all: readonly OutputUnit[], value: unknown, schemas: readonly unknown[]): Issue[] {
  const errors = all.slice(0, MAX_ERRORS);
  const issues: Issue[] = [];
  for (let error = errors.shift(); error; error = errors.shift()) {
    const { keyword, keywordLocation, instanceLocation, error: text } = error;
    if (ANNOUNCING.test(keyword)) continue;
    const path = pathOf(decodeURIComponent(instanceLocation), value);
    const { owner, detail } = follow(keywordLocation, schemas);
    const add = (name: string, about: unknown, at = path) =>
      issues.push({ path: at, message: `${wording(name, about)}` });

    // The errors of a union's alternatives come next.
    const alternatives: OutputUnit[][] = [];
    while (errors[0]?.keywordLocation.startsWith(`${keywordLocation}/`)) {
      const index = Number.parseInt(errors[0].keywordLocation.slice(keywordLocation.length + 1), 10) || 0;
      alternatives[index] = [...(alternatives[index] ?? []), errors.shift() as OutputUnit];
    }
    const firsts = alternatives.flatMap((group) => cfworkerIssues(group, value, schemas).slice(0, 1));
    const isForbidden = keyword === 'enum' && (detail as unknown[]).length === 0;

    if (owner === 'contains') continue;
    if (keyword.endsWith('Of') && firsts.length > 0 && firsts.length === (detail as unknown[]).length) {
      issues.push(unionIssue(path, firsts));
    } else if (owner === 'propertyNames' || (isForbidden && /^(add|unev).*Properties$/.test(owner))) {
      add(owner, path.at(-1), path.slice(0, -1));
    } else if (keyword === 'required' || detail === undefined) {
      // Only the library's text says which property is missing, or which items are equal.
      add(detail ? keyword : 'uniqueItems', /"(.*)"/s.exec(text)?.[1]);
    } else add(keyword, detail);
  }
  return issues;
}

/** The value of the keyword at a location, and the keyword that holds its schema. */
function follow(location: string, schemas: readonly unknown[]): { owner: string; detail: unknown } {
  let owner = '';
  let keyword = '';
  let isKeyword = true;
  let detail = schemas[0];
  for (const step of pathOf(decodeURIComponent(location), undefined)) {
    detail = (detail as JsonObject | undefined)?.[step];
    if (isKeyword) [owner, keyword] = [keyword, `${step}`];
    if (keyword === '$ref') detail = schemas[Number.parseInt(`${detail}`.slice(DEFS.length), 10)];
    // A name or an index follows a keyword that holds many schemas.
    isKeyword = !isKeyword || RULES.get(keyword)?.holds !== 'many';
  }
  return { owner, detail };
}
