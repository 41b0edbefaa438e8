import type { SchemaIssue } from '../protocol/schema.ts';
import { clip, pointerKey, quote } from './json.ts';

/** An issue whose path holds plain keys. */
export interface Issue extends SchemaIssue {
  readonly path: readonly (string | number)[];
}

/** The most issues that one check reports. */
export const MAX_ISSUES = 10;

/** The keys and indexes that the decoded steps of a JSON Pointer stand for in a value. */
export function pathOf(pointer: string, value: unknown): Issue['path'] {
  let parent = value;
  return pointer
    .split('/')
    .slice(1)
    .map((step) => {
      const key = Array.isArray(parent) ? Number(step) : pointerKey(step);
      parent = (parent as Record<string, unknown> | undefined)?.[key];
      return key;
    });
}

/** What a keyword asks of a value. `detail` is the keyword's own value, or the name of the property at fault. */
export function wording(keyword: string, detail: unknown): string | undefined {
  const [, end, unit] = /^(min|max)(Length|Items|Properties)$/.exec(keyword) ?? [];
  if (unit) {
    const one = unit === 'Length' ? 'character' : unit === 'Items' ? 'item' : 'property';
    return `must have at ${end === 'min' ? 'least' : 'most'} ${detail} ${detail === 1 ? one : `${one.replace('y', 'ie')}s`}`;
  }
  if (keyword === 'type') {
    const named = (type: unknown) => (type === 'null' ? type : `${/^[aio]/.test(`${type}`) ? 'an' : 'a'} ${type}`);
    return `must be ${[detail].flat().map(named).join(' or ')}`;
  }
  if (keyword === 'enum' && (detail as unknown[]).length === 0) return 'is not allowed';
  if (keyword === 'enum' && (detail as unknown[]).length === 1) return `must be ${quote((detail as unknown[])[0])}`;
  if (keyword === 'not') return 'must not match the schema under "not"';
  if (keyword === 'anyOf') return 'must match one of the alternatives';
  if (keyword === 'oneOf') return 'must match exactly one of the alternatives';
  if (keyword === 'uniqueItems') return `must have unique items, but items ${detail} are equal`;
  if (/contains$/i.test(keyword)) return 'must have the right number of items that match "contains"';
  const words = LEADS[keyword];
  return words && `must ${words} ${quote(detail)}`;
}

const LEADS: Readonly<Record<string, string>> = {
  const: 'be',
  enum: 'be one of',
  minimum: 'be at least',
  maximum: 'be at most',
  exclusiveMinimum: 'be greater than',
  exclusiveMaximum: 'be less than',
  multipleOf: 'be a multiple of',
  pattern: 'match the pattern',
  required: 'have the property',
  additionalProperties: 'not have the property',
  unevaluatedProperties: 'not have the property',
  propertyNames: 'not have a property with the name',
};

/** The issue of a union that nothing matched, from the first issue of each alternative. */
export function unionIssue(path: Issue['path'], firsts: readonly Issue[]): Issue {
  const reasons = firsts.map((issue) => {
    const place = issue.path.slice(path.length).join('.');
    return place ? `${quote(place)} ${issue.message}` : issue.message;
  });
  return { path, message: clip([...new Set(reasons)].join(', or '), 600) };
}
