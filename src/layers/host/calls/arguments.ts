// The check of a tool's arguments. It refuses only what is certainly wrong, and leaves the rest to the server.
import { approximate, describeIssues, isObject, messageOf, quote } from '../../../extend.ts';
import { type JsonObject, type SchemaCheck, validator } from '../../../index.ts';
import { badArguments } from '../failure.ts';
import type { Events } from '../records/events.ts';
import type { ToolVersion } from '../servers/catalog.ts';

/** Under these keywords stand values, which may look like schemas. */
const LITERALS = new Set(['const', 'enum', 'default', 'examples']);
const SCHEMA_MAPS = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']);

/** Throws if the arguments break the definition that was released. */
export function checkArguments(tool: ToolVersion, values: unknown, events: Events): void {
  if (tool.marks.checkArguments === false) return;
  if (!isObject(values)) throw invalid(tool, 'they must be an object');
  const plain = approximate(values);
  // A number that a double cannot hold may be on either side of a bound.
  if (plain !== values) return;
  try {
    tool.check ??= lenientCheck(approximate(tool.definition.inputSchema));
  } catch (error) {
    const message = `The arguments of ${quote(tool.name)} are left to its server, since its inputSchema cannot be read: ${messageOf(error)}`;
    events.tellOnce('fault', message, tool.server);
    tool.check = () => undefined;
  }
  const issues = tool.check(values);
  if (issues) throw invalid(tool, describeIssues(issues));
}

function invalid({ listedName }: ToolVersion, why: string): Error {
  return badArguments(`Invalid arguments for the tool ${quote(listedName)}: ${why}`);
}

/** Refuses what fails the schema both as it is written and as it is relaxed. Under `not` or `oneOf`, relaxing can tighten. */
function lenientCheck(schema: JsonObject): SchemaCheck {
  const strict = validator.compile(schema, { untrusted: true });
  let lenient: SchemaCheck | undefined;
  return (values) => {
    if (!strict(values)) return undefined;
    lenient ??= validator.compile(relaxed(schema, schema) as JsonObject, { untrusted: true });
    return lenient(values);
  };
}

/**
 * A schema as the servers that generate theirs mean it. Zod lists a property with a default as required, Pydantic gives
 * a string the default `null`, and OpenAPI says `nullable`.
 */
function relaxed(schema: unknown, root: JsonObject): unknown {
  if (Array.isArray(schema)) return schema.map((each) => relaxed(each, root));
  if (!isObject(schema)) return schema;
  const copy: JsonObject = mapMembers(schema, (value, key) => {
    if (LITERALS.has(key)) return value;
    return SCHEMA_MAPS.has(key) && isObject(value)
      ? mapMembers(value, (each) => relaxed(each, root))
      : relaxed(value, root);
  });
  const { required, properties, type, nullable } = schema;
  if (Array.isArray(required) && isObject(properties))
    copy.required = required.filter((name) => !hasDefault(properties[name], root));
  if (nullable === true || schema.default === null) {
    if (type !== undefined) copy.type = [...new Set([type, 'null'].flat())];
    if (Array.isArray(schema.enum) && !schema.enum.includes(null)) copy.enum = [...schema.enum, null];
  }
  return copy;
}

function hasDefault(schema: unknown, root: JsonObject): boolean {
  if (!isObject(schema)) return false;
  const steps =
    typeof schema.$ref === 'string' && schema.$ref.startsWith('#/') ? schema.$ref.split('/').slice(1) : undefined;
  const target = steps?.reduce<unknown>((value, step) => (isObject(value) ? value[step] : undefined), root);
  return [schema, target, schema.allOf, schema.anyOf].flat().some((each) => isObject(each) && 'default' in each);
}

function mapMembers(object: JsonObject, map: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}
