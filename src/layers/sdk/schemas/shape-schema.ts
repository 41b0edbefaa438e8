import type { MaybePromise, StandardSchema, Verdict } from '../../../core.ts';
import { andThen } from '../../../extend.ts';
import { type AnySchema, isRawShape, isSchema, type RawShape, validate } from './schema.ts';
import { zodObject } from './zod.ts';

/** Kept by shape, so that servers which are made for each request share the work on a shape that they share. */
const schemas = new WeakMap<RawShape, ShapeSchema>();

/** A raw shape as a schema. Its zod object is made on first use, which for most tools of a short-lived server is never. */
export class ShapeSchema implements StandardSchema {
  readonly shape: RawShape;
  #object: AnySchema | undefined;

  constructor(shape: RawShape) {
    this.shape = shape;
  }

  get '~standard'(): StandardSchema['~standard'] {
    return this as StandardSchema['~standard'];
  }

  readonly version = 1;
  readonly vendor = 'mcp-keel';

  validate(value: unknown): MaybePromise<Verdict<unknown>> {
    return this.#object ? validate(this.#object, value) : andThen(this.object(), (made) => validate(made, value));
  }

  /** For a server that takes a registered tool's `inputSchema` to be zod's. */
  async safeParseAsync(value: unknown): Promise<unknown> {
    return ((await this.object()) as { safeParseAsync(value: unknown): unknown }).safeParseAsync(value);
  }

  object(): MaybePromise<AnySchema> {
    return (
      this.#object ??
      andThen(zodObject(this.shape), (made) => {
        this.#object = made;
        return made;
      })
    );
  }
}

/** Takes a schema or a raw shape. `name` says whose it is, for the error about anything else. */
export function asSchema(given: AnySchema | RawShape | undefined, name: string): AnySchema | undefined {
  if (given == null || isSchema(given)) return given ?? undefined;
  const known = schemas.get(given);
  if (known) return known;
  if (!isRawShape(given)) throw new TypeError(`A schema of ${name} is neither a zod schema nor an object of them`);
  const schema = new ShapeSchema(given);
  schemas.set(given, schema);
  return schema;
}
