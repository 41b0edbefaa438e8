// Mistakes in options and files, and the pieces of the schemas that find them.
import { printable } from '../../../extend.ts';
import { type JsonObject, validator } from '../../../index.ts';

export type Path = readonly (string | number)[];

/** A mistake, and where in a value it is. */
export interface Mistake {
  readonly path: Path;
  readonly message: string;
}

export const TEXT = { type: 'string', minLength: 1 };
export const FLAG = { type: 'boolean' };
export const RISK = { enum: ['low', 'medium', 'high'] };
export const POSITIVE = { type: 'number', minimum: 1 };

export const listOf = (items: object): JsonObject => ({ type: 'array', items });
export const mapOf = (values: object): JsonObject => ({ type: 'object', additionalProperties: values });

/** An object with these fields and no others, since a misspelt rule would otherwise be ignored in silence. */
export function fields(properties: object, ...required: string[]): JsonObject {
  return { type: 'object', properties, required, additionalProperties: false };
}

/** The ways in which a value breaks a schema. */
export function mistakesIn(value: unknown, schema: JsonObject): Mistake[] {
  const issues = validator.compile(schema)(value) ?? [];
  return issues.map(({ path = [], message }) => ({ path: path as Path, message }));
}

export const MAX_MISTAKES = 20;

/** A mistake in the options, the configuration file or the lock file. Its message is fit to print as it is. */
export function configError(lines: readonly string[], cause?: unknown): Error {
  const more = lines.length > MAX_MISTAKES ? [`and ${lines.length - MAX_MISTAKES} more`] : [];
  const message = printable([...lines.slice(0, MAX_MISTAKES), ...more].join('\n'));
  return Object.assign(new Error(message, { cause }), { name: 'ConfigError' });
}

export function describeMistake({ path, message }: Mistake): string {
  return path.length > 0 ? `${path.join('.')}: ${message}` : message;
}

/** Throws if there are any mistakes. */
export function refuse(mistakes: readonly Mistake[]): void {
  if (mistakes.length > 0) throw configError(mistakes.map(describeMistake));
}
