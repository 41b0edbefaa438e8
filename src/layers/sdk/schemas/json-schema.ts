import type { JsonSchema, MaybePromise, StandardSchema } from '../../../core.ts';
import { andThen } from '../../../extend.ts';
import { type AnySchema, insidesOf } from './schema.ts';
import { ShapeSchema } from './shape-schema.ts';
import { isZod3, type Side, zodJsonSchema } from './zod.ts';

export type Target = 'draft-7' | 'draft-2020-12';

const written = new WeakMap<AnySchema, Record<string, JsonSchema>>();

function write(schema: AnySchema, side: Side, target: Target): MaybePromise<JsonSchema> {
  if (schema instanceof ShapeSchema) return andThen(schema.object(), (object) => write(object, side, target));
  const { jsonSchema, vendor } = (schema as StandardSchema)['~standard'] ?? {};
  if (jsonSchema) return jsonSchema[side]({ target: target === 'draft-7' ? 'draft-07' : target });
  if (isZod3(schema) || insidesOf(schema)._zod) return zodJsonSchema(schema, side, target);
  throw new TypeError(`A schema of ${vendor} gives no JSON Schema, so it cannot be listed`);
}

/** The JSON Schema of a user's schema. It is written once. */
export function jsonSchemaOf(schema: AnySchema, side: Side, target: Target): MaybePromise<JsonSchema> {
  const key = side + target;
  return (
    written.get(schema)?.[key] ??
    andThen(write(schema, side, target), (json) => {
      written.set(schema, { ...written.get(schema), [key]: json });
      return json;
    })
  );
}
