import { type Issue, pathOf, wording } from './issues.ts';

/** What we read of an error of Ajv. */
export interface AjvError {
  readonly instancePath: string;
  readonly keyword: string;
  readonly params: { readonly [name: string]: unknown };
  readonly message?: string | undefined;
}

/** An error of Ajv in our words, or in its own for a keyword that we have no words for. */
export function ajvIssue({ instancePath, keyword, params, message }: AjvError, value: unknown): Issue {
  const path = pathOf(instancePath, value);
  if (keyword === 'false schema') return { path, message: 'is not allowed' };
  // A closed tuple is reported by its length.
  if (/^(additionalI|unevaluatedI|i)tems$/.test(keyword)) keyword = 'maxItems';
  // Most keywords have a single parameter.
  const detail = 'j' in params ? `${params.j} and ${params.i}` : (params.limit ?? Object.values(params)[0]);
  return { path, message: wording(keyword, detail) ?? message ?? `must satisfy "${keyword}"` };
}
