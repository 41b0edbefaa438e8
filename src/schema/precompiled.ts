import type { Infer, InferInput, JsonSchema, SchemaIssue, StandardSchema } from '../protocol/schema.ts';
import { MAX_ISSUES, wording } from './issues.ts';
import { pointerKey } from './resolve-uri.ts';

/** What we read of an error of Ajv. */
export interface AjvError {
  readonly instancePath: string;
  readonly keyword: string;
  readonly params: { readonly [name: string]: unknown };
  readonly message?: string | undefined;
}

/** A synchronous function that Ajv generated, for instance as standalone code. */
export interface PrecompiledValidate {
  (value: unknown): boolean;
  readonly errors?: readonly AjvError[] | null | undefined;
}

/**
 * Pairs a JSON Schema with the function that Ajv generated from it ahead of time, so that no validator is needed.
 *
 * @example server.tool({ name: 'echo', inputSchema: precompiled(schema, validate) }, handler)
 */
export function precompiled<const S extends JsonSchema>(
  schema: S,
  validate: PrecompiledValidate,
): StandardSchema<Infer<S>> {
  // The promise that such a function returns would pass for "valid".
  if ('$async' in validate) throw new TypeError('precompiled() needs a synchronous function: remove "$async"');
  const standard: StandardSchema<Infer<S>>['~standard'] = {
    version: 1,
    vendor: 'mcp-keel',
    validate(value) {
      if (validate(value)) return { value: value as Infer<S> };
      const issues = validate.errors?.slice(0, MAX_ISSUES).map((error) => ajvIssue(error, value));
      return { issues: issues?.length ? issues : [{ path: [], message: 'must match the schema' }] };
    },
    jsonSchema: { input: () => schema, output: () => schema },
  };
  return { '~standard': standard };
}

/** An error of Ajv in our words, or in its own for a keyword that we have no words for. */
function ajvIssue({ instancePath, keyword, params, message }: AjvError, value: unknown): SchemaIssue {
  let parent = value;
  const path = instancePath
    .split('/')
    .slice(1)
    .map((step) => {
      const key = Array.isArray(parent) ? Number(step) : pointerKey(step);
      parent = (parent as Record<string, unknown> | undefined)?.[key];
      return key;
    });
  if (keyword === 'false schema') return { path, message: 'is not allowed' };
  // A closed tuple is reported by its length.
  if (/^(additionalI|unevaluatedI|i)tems$/.test(keyword)) keyword = 'maxItems';
  // Most keywords have a single parameter.
  const detail = 'j' in params ? `${params.j} and ${params.i}` : (params.limit ?? Object.values(params)[0]);
  return { path, message: wording(keyword, detail) ?? message ?? `must satisfy "${keyword}"` };
}

/** Adds the JSON Schema that peers are shown to a schema whose library lacks Standard JSON Schema. */
export function withJsonSchema<S extends StandardSchema>(
  schema: S,
  jsonSchema: JsonSchema,
): StandardSchema<InferInput<S>, Infer<S>> {
  const standard = schema['~standard'] as StandardSchema<InferInput<S>, Infer<S>>['~standard'];
  return {
    '~standard': {
      version: 1,
      vendor: standard.vendor,
      validate: (value) => standard.validate(value),
      jsonSchema: { input: () => jsonSchema, output: () => jsonSchema },
    },
  };
}
