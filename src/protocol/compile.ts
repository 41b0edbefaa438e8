import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { messageOf, printable } from '../jsonrpc/text.ts';
import type { JsonSchema, Schema, SchemaIssue, SchemaValidator, StandardSchema, Verdict } from './schema.ts';

/** Either kind of schema, ready to be listed and to check values. */
export interface CompiledSchema {
  /** Throws for a Standard Schema that cannot describe itself. */
  json(): JsonSchema;
  validate(value: unknown): Verdict<unknown> | Promise<Verdict<unknown>>;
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
      if (!standard.jsonSchema) throw new Error(`${standard.vendor} gives no JSON Schema; wrap it in withJsonSchema()`);
      return standard.jsonSchema[side]({ target: 'draft-2020-12' });
    };
    return { json: () => blame(describe), validate: (value) => standard.validate(value) };
  }
  const json = schema as JsonSchema;
  const check = blame(() => {
    if (!isObject(json)) throw new Error('it must be a JSON Schema object or a Standard Schema');
    if (holdsStandardSchema(json) || holdsStandardSchema(json.properties)) {
      throw new Error('it holds a Standard Schema as a member. Make the whole one, as with z.object({ … })');
    }
    if (validator === false) return undefined;
    if (!validator) {
      throw new Error("nothing would check it. Import from 'mcp-keel', pass `validator`, or use a Standard Schema");
    }
    return validator.compile(json, { parsed: side === 'input' });
  });
  return {
    json: () => json,
    validate(value) {
      const issues = check?.(value);
      return issues ? { issues } : { value };
    },
  };
}

function holdsStandardSchema(holder: unknown): boolean {
  const members = holder as Record<string, Partial<StandardSchema> | null>;
  for (const key in members) if (typeof members[key] !== 'string' && members[key]?.['~standard']) return true;
  return false;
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
