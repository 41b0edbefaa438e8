import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { asOnTheWire } from '../jsonrpc/plain-json.ts';
import { messageOf, printable } from '../jsonrpc/text.ts';
import type {
  JsonSchema,
  Schema,
  SchemaCheck,
  SchemaIssue,
  SchemaValidator,
  StandardSchema,
  Verdict,
} from './schema.ts';

/** Either kind of schema, ready to be listed and to check values. */
export interface CompiledSchema {
  /** Throws for a Standard Schema that cannot describe itself. */
  json(): JsonSchema;
  /** Checks a value from a peer. `source` is the message that it came in. */
  validate(value: unknown, source?: string): Verdict<unknown> | Promise<Verdict<unknown>>;
  /** Checks a value of ours as the peer will read it, where a `Date` is a string and `undefined` is nothing. */
  validateOutgoing(value: unknown): Verdict<unknown> | Promise<Verdict<unknown>>;
}

/** The `validator` option: `false` says in so many words that JSON Schemas go unchecked. */
export type ValidatorOption = SchemaValidator | false | undefined;

/** Throws for a mistake in the schema. `label` says whose it is. */
export function compileSchema(
  schema: Schema,
  validator: ValidatorOption,
  label: () => string,
  side: 'input' | 'output' = 'input',
): CompiledSchema {
  const blame = <T>(work: () => T): T => {
    try {
      return work();
    } catch (cause) {
      throw new TypeError(`${label()}: ${messageOf(cause)}`, { cause });
    }
  };
  const standard = (schema as Partial<StandardSchema> | null)?.['~standard'];
  if (standard) {
    const describe = (): JsonSchema => {
      if (!standard.jsonSchema)
        throw new Error(`${standard.vendor} gives no JSON Schema. Write ${wrappingFor(standard.vendor, schema)}`);
      return standard.jsonSchema[side]({ target: 'draft-2020-12' });
    };
    const json = () => blame(describe);
    return standardSchema(standard, json, validator);
  }
  const json = schema as JsonSchema;
  const check = blame(() => {
    if (!isObject(json)) throw new Error('it must be a JSON Schema object or a Standard Schema');
    requirePlain(json);
    if (validator === false) return undefined;
    if (!validator) {
      throw new Error("nothing would check it. Import from 'mcp-keel', pass `validator`, or use a Standard Schema");
    }
    return validator.compile(json, { parsed: true });
  });
  const judge = (value: unknown, asRead: unknown): Verdict<unknown> => {
    const issues = check?.(asRead);
    return issues ? { issues } : { value };
  };
  return {
    json: () => json,
    validate: (value) => judge(value, value),
    validateOutgoing: (value) => judge(value, check && asOnTheWire(value)),
  };
}

/** The line from the manual that gives a library's schema its JSON Schema. */
function wrappingFor(vendor: string, schema: object): string {
  if (vendor === 'valibot') return 'toStandardJsonSchema(schema), from @valibot/to-json-schema';
  if (vendor !== 'zod') return 'withJsonSchema(schema, jsonSchema)';
  return '_zod' in schema
    ? "withJsonSchema(schema, z.toJSONSchema(schema, { io: 'input' }))"
    : 'withJsonSchema(schema, zodToJsonSchema(schema)), with zod-to-json-schema';
}

/** In a longer message, a library could make more issues than the heap holds: one for each of millions of items. */
const LONG_MESSAGE = 1_048_576;
const MANY_VALUES = 100_000;

/** The library judges. The JSON Schema that peers are shown is checked too where the library alone would not do. */
function standardSchema(
  standard: StandardSchema['~standard'],
  json: () => JsonSchema,
  validator: ValidatorOption,
): CompiledSchema {
  let listed: SchemaCheck | null | undefined;
  const checkListed = (value: unknown): readonly SchemaIssue[] | undefined => {
    try {
      if (listed === undefined) listed = validator ? validator.compile(json(), { parsed: true }) : null;
    } catch {
      // The library writes a JSON Schema that we cannot read, such as one with a foreign pattern. Its own verdict stands.
      listed = null;
    }
    return listed?.(value);
  };
  const checkAsRead = (verdict: Verdict<unknown>): Verdict<unknown> => {
    if (verdict.issues) return verdict;
    const asRead = asOnTheWire(verdict.value);
    const issues = asRead === verdict.value ? undefined : checkListed(asRead);
    return issues ? { issues } : verdict;
  };
  return {
    json,
    validate(value, source = '') {
      const isVast = source.length > LONG_MESSAGE && source.split(',', MANY_VALUES).length === MANY_VALUES;
      const issues = isVast ? checkListed(value) : undefined;
      return issues ? { issues } : standard.validate(value);
    },
    validateOutgoing(value) {
      const verdict = standard.validate(value);
      return 'then' in verdict ? verdict.then(checkAsRead) : checkAsRead(verdict);
    },
  };
}

/** A schema that holds itself gets this deep at once. */
const DEEPEST_SCHEMA = 2000;

/** Throws for a part of a JSON Schema whose checks are code, since they would be lost when it is written as JSON. */
function requirePlain(part: unknown, depth = 0): void {
  if ((typeof part !== 'object' && typeof part !== 'function') || part === null) return;
  if (depth > DEEPEST_SCHEMA) throw new Error('it is not JSON, or is nested too deeply');
  // What `z.toJSONSchema` gives is a JSON Schema, though it is a Standard Schema too.
  if ('~standard' in part && !('$schema' in part))
    throw new Error('it holds a Standard Schema as a member. Make the whole one, as with z.object({ … })');
  if ('~refine' in part)
    throw new Error('it holds a TypeBox Refine, which nothing would run. Check that in the handler');
  for (const key in part) requirePlain((part as JsonObject)[key], depth + 1);
}

const MAX_ISSUES = 5;
const MAX_ISSUE_LENGTH = 300;

/** One line that says where a value breaks its schema, and how. */
export function describeIssues(issues: readonly SchemaIssue[]): string {
  const lines = issues.slice(0, MAX_ISSUES).map(({ path = [], message }) => {
    const place = path.map((step) => String(isObject(step) ? (step as JsonObject).key : step)).join('.');
    return (place ? `${place}: ${message}` : message).slice(0, MAX_ISSUE_LENGTH);
  });
  if (issues.length > MAX_ISSUES) lines.push(`and ${issues.length - MAX_ISSUES} more`);
  return printable(lines.join('; ')).replaceAll('\n', '\\n');
}
