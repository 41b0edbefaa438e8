// What the adapter needs of a user's schema: a Standard Schema, or zod from before it became one.
import type { MaybePromise, SchemaIssue, StandardSchema, Verdict } from '../../../core.ts';
import { isObject } from '../../../extend.ts';
import { runsOwnCode } from './own-code.ts';

interface EarlyZod<Output = unknown> {
  readonly _output: Output;
  safeParseAsync(value: unknown): Promise<{ success: boolean; data?: unknown; error?: { issues: SchemaIssue[] } }>;
}

export type AnySchema = StandardSchema<unknown, unknown> | EarlyZod;
/** The fields of an object, each with its own zod schema. */
export type RawShape = Record<string, AnySchema>;

export type SchemaOutput<Schema> =
  Schema extends StandardSchema<unknown, infer Output>
    ? Output
    : Schema extends EarlyZod<infer Output>
      ? Output
      : never;
export type ShapeOutput<Shape> = { [Name in keyof Shape]: SchemaOutput<Shape[Name]> };

/** The insides of zod 3 (`_def`) and zod 4 (`_zod`), as far as their type declarations show them to libraries. */
export interface ZodInsides {
  readonly _def?: { readonly typeName?: string; readonly value?: unknown; readonly innerType?: AnySchema };
  readonly _zod?: {
    readonly def: { readonly type: string; readonly values?: unknown[]; readonly innerType?: AnySchema };
  };
  readonly shape?: RawShape;
  readonly value?: unknown;
  readonly description?: string;
  isOptional?(): boolean;
}

export function insidesOf(schema: unknown): ZodInsides {
  return (schema ?? {}) as ZodInsides;
}

export function isSchema(value: unknown): value is AnySchema {
  const holder = value as Partial<StandardSchema & EarlyZod> | null | undefined;
  return holder?.['~standard'] !== undefined || typeof holder?.safeParseAsync === 'function';
}

/** An empty object counts as a shape, not as annotations. */
export function isRawShape(value: unknown): value is RawShape {
  if (!isObject(value) || isSchema(value)) return false;
  const fields = Object.values(value);
  return fields.length === 0 || fields.some(isSchema);
}

export function validate(schema: AnySchema, value: unknown): MaybePromise<Verdict<unknown>> {
  const standard = (schema as StandardSchema)['~standard'];
  // Zod's standard `validate` tries a synchronous run first and then starts again. A refinement would run twice, and
  // the rejection of an asynchronous one would go unhandled and end the process.
  if (standard && !(standard.vendor === 'zod' && runsOwnCode(schema))) return standard.validate(value);
  return (schema as EarlyZod)
    .safeParseAsync(value)
    .then(({ data, error }) => (error ? { issues: error.issues } : { value: data }));
}

/** The method whose messages a schema describes. */
export function methodOf(schema: AnySchema): string {
  const literal = insidesOf(insidesOf(schema).shape?.method);
  const method = literal._zod?.def.values?.[0] ?? literal.value;
  if (typeof method !== 'string') throw new TypeError('The schema needs a member `method` that is a literal string');
  return method;
}

export function stepsOf({ path = [] }: SchemaIssue): PropertyKey[] {
  return path.map((step) => (typeof step === 'object' ? step.key : step));
}
