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
  const lenient = new Map<boolean, SchemaCheck>();
  return (values) => {
    if (!strict(values)) return undefined;
    const isAscii = !/\P{ASCII}/u.test(JSON.stringify(values));
    const check =
      lenient.get(isAscii) ?? validator.compile(relaxed(schema, schema, isAscii) as JsonObject, { untrusted: true });
    lenient.set(isAscii, check);
    return check(values);
  };
}

/**
 * A schema as the servers that generate theirs mean it. Zod lists a property with a default as required, Pydantic gives
 * a string the default `null`, and OpenAPI says `nullable`. `isAscii` says that the arguments hold no other text.
 */
function relaxed(schema: unknown, root: JsonObject, isAscii: boolean): unknown {
  const relax = (each: unknown) => relaxed(each, root, isAscii);
  if (Array.isArray(schema)) return schema.map(relax);
  if (!isObject(schema)) return schema;
  const copy: JsonObject = mapMembers(schema, (value, key) => {
    if (LITERALS.has(key)) return value;
    return SCHEMA_MAPS.has(key) && isObject(value) ? mapMembers(value, relax) : relax(value);
  });
  const { required, pattern, nullable } = schema;
  if (Array.isArray(required)) copy.required = required.filter((name) => !mayBeAbsent(name, schema, root));
  // In Python, Rust and .NET these classes take in all of Unicode, so that `\w` matches "é".
  if (!isAscii && typeof pattern === 'string' && /\\[wdsb]/i.test(pattern)) delete copy.pattern;
  return nullable === true || schema.default === null ? orNull(copy) : copy;
}

/** It leaves each subschema where it is, since a `$ref` may point at it. */
function orNull({ $ref, ...schema }: JsonObject): JsonObject {
  const { type, allOf } = schema;
  if (type !== undefined) schema.type = [...new Set([type, 'null'].flat())];
  if (Array.isArray(schema.enum) && !schema.enum.includes(null)) schema.enum = [...schema.enum, null];
  if (Array.isArray(allOf)) schema.allOf = allOf.map((each) => (isObject(each) ? orNull(each) : each));
  for (const keyword of ['anyOf', 'oneOf']) {
    if (Array.isArray(schema[keyword])) schema[keyword] = [...schema[keyword], { type: 'null' }];
  }
  if ($ref !== undefined) schema.allOf = [schema.allOf ?? [], { anyOf: [{ $ref }, { type: 'null' }] }].flat();
  return schema;
}

/** In OpenAPI, a property that is required and `readOnly` is required in responses alone. */
function mayBeAbsent(name: string, schema: JsonObject, root: JsonObject): boolean {
  return partsOf(schema, root)
    .flatMap(({ properties }) => (isObject(properties) ? partsOf(properties[name], root) : []))
    .some((part) => 'default' in part || part.readOnly === true);
}

/** A schema, the members of its `allOf` and `anyOf`, and what each of these refers to. */
function partsOf(schema: unknown, root: JsonObject): JsonObject[] {
  if (!isObject(schema)) return [];
  const parts = [schema, schema.allOf, schema.anyOf].flat().filter(isObject);
  const targetOf = ({ $ref }: JsonObject) =>
    typeof $ref === 'string' && $ref.startsWith('#/')
      ? $ref
          .split('/')
          .slice(1)
          .reduce<unknown>((value, step) => (isObject(value) ? value[step] : undefined), root)
      : undefined;
  return [...parts, ...parts.map(targetOf).filter(isObject)];
}

function mapMembers(object: JsonObject, map: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}
