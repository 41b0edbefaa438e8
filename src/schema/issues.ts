import { quote } from '../jsonrpc/text.ts';
import type { SchemaIssue } from '../protocol/schema.ts';

/** Why a value fails one keyword. It is put into words only if it is reported, which most faults inside a union are not. */
export interface Fault {
  readonly keyword: string;
  /** For a `union`, the first fault of each alternative. */
  readonly detail: unknown;
  /** The keys that lead to the value, innermost first. */
  readonly outwardPath: (string | number)[];
}

/** The most issues that one check reports. */
export const MAX_ISSUES = 10;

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
  return words && `must ${words} ${quote(detail, 200)}`;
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
  format: 'have the format',
  required: 'have the property',
  additionalProperties: 'not have the property',
  unevaluatedProperties: 'not have the property',
  propertyNames: 'not have a property with the name',
};

const LONGEST_MESSAGE = 600;

export function issueOf({ keyword, detail, outwardPath }: Fault): SchemaIssue {
  const message = keyword === 'union' ? unionWording(detail as Fault[]) : wording(keyword, detail);
  return { path: [...outwardPath].reverse(), message: message as string };
}

/** Says what each alternative would have needed, for as long as there is room. */
function unionWording(faults: readonly Fault[]): string {
  const reasons = new Set<string>();
  let length = 0;
  for (const fault of faults) {
    if (length > LONGEST_MESSAGE) break;
    const { path = [], message } = issueOf(fault);
    const reason = path.length > 0 ? `${quote(path.join('.'))} ${message}` : message;
    if (!reasons.has(reason)) length += reason.length;
    reasons.add(reason);
  }
  const text = [...reasons].join(', or ');
  return text.length > LONGEST_MESSAGE ? `${text.slice(0, LONGEST_MESSAGE)}…` : text;
}
