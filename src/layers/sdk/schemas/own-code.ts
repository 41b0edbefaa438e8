// Finds out whether a zod schema runs its author's code, from the definitions that zod declares for libraries.
import { isObject } from '../../../extend.ts';

interface Part {
  readonly _def?: Record<string, unknown>;
  readonly _zod?: { readonly def: Record<string, unknown> };
  readonly shape?: object;
}

/** Kinds of zod 4 and of zod 3 that call a function which may be asynchronous, or that hide what is inside them. */
const OPAQUE_KINDS = new Set<unknown>([
  ...['custom', 'transform', 'lazy', 'promise'],
  ...['ZodEffects', 'ZodLazy', 'ZodPromise'],
]);
/** The members of a definition that hold other schemas or checks. Reading every member would run default factories. */
const INNER_MEMBERS = [
  ...['innerType', 'element', 'type', 'schema', 'checks', 'options', 'items', 'rest'],
  ...['left', 'right', 'in', 'out', 'keyType', 'valueType', 'catchall'],
];
/** The getters of a recursive shape can make new parts without end. */
const MAX_PARTS = 10_000;

const known = new WeakMap<object, boolean>();

/** Whether a schema may have a refinement or a transform. It is false for a schema of another library. */
export function runsOwnCode(schema: object): boolean {
  let found = known.get(schema);
  if (found === undefined) {
    found = search(schema);
    known.set(schema, found);
  }
  return found;
}

function search(schema: Part): boolean {
  const parts = new Set([schema]);
  for (const part of parts) {
    const definition = part._zod?.def ?? part._def;
    if (!definition) continue;
    const { typeName, check, type, transform } = definition;
    if (OPAQUE_KINDS.has(typeName ?? check ?? type) || transform || parts.size > MAX_PARTS) return true;
    for (const name of INNER_MEMBERS) {
      const inner = definition[name];
      if (Array.isArray(inner)) for (const each of inner) parts.add(each);
      else if (isObject(inner)) parts.add(inner);
    }
    if (part.shape) for (const field of Object.values(part.shape)) parts.add(field);
  }
  return false;
}
