// The only module that imports zod and zod-to-json-schema. Each part is loaded when a server first needs it.
import type { JsonSchema, MaybePromise } from '../../../core.ts';
import { andThen, messageOf } from '../../../extend.ts';
import { type AnySchema, insidesOf, type RawShape } from './schema.ts';

export type Side = 'input' | 'output';

/** Gives a promise only until the module is there. */
function onDemand<Module>(load: () => Promise<Module>): () => MaybePromise<Module> {
  let loaded: MaybePromise<Module> | undefined;
  return () => {
    loaded ??= load().then((module) => {
      loaded = module;
      return module;
    });
    return loaded;
  };
}

function missing(name: string): (cause: unknown) => never {
  return (cause) => {
    throw new Error(`This server's schemas need the package ${name}. Install it. ${messageOf(cause)}`, { cause });
  };
}

// A `catch` on the import itself tells bundlers that the package may be absent.
const zod3 = onDemand(() => import('zod/v3').catch(missing('zod, 3.25 or later')));
const zod4 = onDemand(() => import('zod/v4').catch(missing('zod, 3.25 or later')));
const converter = onDemand(() => import('zod-to-json-schema').catch(missing('zod-to-json-schema')));

export function isZod3(schema: AnySchema): boolean {
  const { _def, _zod } = insidesOf(schema);
  return _def !== undefined && _zod === undefined;
}

/** The object schema of a shape, in the zod of its fields. */
export function zodObject(shape: RawShape): MaybePromise<AnySchema> {
  return Object.values(shape).some(isZod3)
    ? andThen(zod3(), ({ z }) => z.object(shape as never))
    : andThen(zod4(), ({ z }) => z.object(shape as never));
}

export function zodJsonSchema(schema: AnySchema, side: Side, target: string): MaybePromise<JsonSchema> {
  if (!isZod3(schema))
    return andThen(zod4(), ({ z }) => z.toJSONSchema(schema as never, { target, io: side } as never) as never);
  return andThen(converter(), ({ zodToJsonSchema }) =>
    zodToJsonSchema(schema as never, { strictUnions: true, pipeStrategy: side }),
  );
}
