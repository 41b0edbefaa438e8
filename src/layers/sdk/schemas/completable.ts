import type { MaybePromise } from '../../../core.ts';
import type { AnySchema } from './schema.ts';

export type CompleteCallback = (
  value: string,
  context?: { arguments?: Record<string, string> },
) => MaybePromise<readonly unknown[]>;

const completers = new WeakMap<object, CompleteCallback>();

/** Gives a prompt's argument its suggestions. */
export function completable<Schema extends AnySchema>(schema: Schema, complete: CompleteCallback): Schema {
  completers.set(schema, complete);
  return schema;
}

export function getCompleter(schema: unknown): CompleteCallback | undefined {
  return completers.get(schema as object);
}

export function isCompletable(schema: unknown): boolean {
  return completers.has(schema as object);
}
