// The keywords for objects. A property that is set to `undefined` is absent, as it would be in JSON.
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import type { Keywords, Subschema } from './keywords.ts';
import { ALL, type Check, type Compiler, type Run } from './run.ts';

function has(value: JsonObject, name: string): boolean {
  return value[name] !== undefined && Object.hasOwn(value, name);
}

export function keysOf(run: Run, value: JsonObject): string[] {
  const keys = Object.keys(value);
  // Engines keep large objects as hash tables, and sort their keys each time.
  run.spend(keys.length * (keys.length > 100 ? 20 : 1));
  return keys;
}

/** `properties` and `required`, which look up the names that the schema has. */
export function namedPropertiesCheck(compiler: Compiler, keywords: Keywords, type: string | undefined): Check {
  const { run } = compiler;
  const { properties = {} } = keywords;
  const required = new Set(keywords.required);
  const schemaOf = (name: string): Subschema | undefined =>
    Object.hasOwn(properties, name) ? properties[name] : undefined;
  // A tag goes first, so that the wrong alternative of a union fails before it recurses.
  const isTag = (name: string) =>
    Number(isObject(schemaOf(name)) && ('const' in (schemaOf(name) as object) || 'enum' in (schemaOf(name) as object)));
  const names = [...new Set([...Object.keys(properties), ...required])].sort((a, b) => isTag(b) - isTag(a));
  const members = names.map((name) => ({
    name,
    isRequired: required.has(name),
    mayInherit: compiler.mayInherit(name),
    check: schemaOf(name) === undefined ? undefined : compiler.compile(schemaOf(name)),
  }));
  return (value, evaluated) => {
    if (!isObject(value)) return type === undefined || run.fail('type', type);
    let holds = true;
    for (let index = 0; index < members.length; index++) {
      const { name, isRequired, mayInherit, check } = members[index] as (typeof members)[number];
      const member = mayInherit && !Object.hasOwn(value, name) ? undefined : value[name];
      if (
        member === undefined ? !isRequired || run.fail('required', name) : !check || run.within(name, check, member)
      ) {
        if (check) evaluated?.add(name);
        continue;
      }
      holds = false;
      if (!run.hasEnough) continue;
      run.spend(index);
      return false;
    }
    run.spend(members.length);
    return holds;
  };
}

/** The keywords that go over the names that the value has. */
export function allPropertiesCheck({ run, compile, pattern }: Compiler, keywords: Keywords): Check {
  const { minProperties = 0, maxProperties = Infinity, additionalProperties, propertyNames } = keywords;
  const named = new Set(Object.keys(keywords.properties ?? {}));
  const patterned = Object.entries(keywords.patternProperties ?? {}).map(([source, schema]) => ({
    matches: pattern(source),
    check: compile(schema),
  }));
  const additional = additionalProperties === undefined ? undefined : compile(additionalProperties);
  const nameCheck = propertyNames === undefined ? undefined : compile(propertyNames);
  return (value, evaluated) => {
    if (!isObject(value)) return true;
    let holds = true;
    let count = 0;
    for (const key of keysOf(run, value)) {
      const member = value[key];
      if (member === undefined) continue;
      count++;
      if (nameCheck && run.attempt(nameCheck, key)) holds = run.fail('propertyNames', key);
      let isKnown = named.has(key);
      for (const { matches, check } of patterned) {
        if (!matches(key)) continue;
        isKnown = true;
        evaluated?.add(key);
        holds = run.within(key, check, member) && holds;
      }
      if (!isKnown && additional) {
        holds =
          (additionalProperties ? run.within(key, additional, member) : run.fail('additionalProperties', key)) && holds;
      }
      if (!holds && run.hasEnough) return false;
    }
    if (additional) evaluated?.add(ALL);
    if (count < minProperties) return run.fail('minProperties', minProperties);
    return count > maxProperties ? run.fail('maxProperties', maxProperties) : holds;
  };
}

/** What must hold of an object that has a given property. */
export function dependencyChecks(
  compiler: Compiler,
  { dependencies, dependentRequired, dependentSchemas }: Keywords,
): Check[] {
  return [dependencies, dependentRequired, dependentSchemas]
    .flatMap((each) => Object.entries(each ?? {}))
    .map(([name, need]) => {
      const check = Array.isArray(need)
        ? namedPropertiesCheck(compiler, { required: need }, undefined)
        : compiler.compile(need);
      return (value, evaluated) => !isObject(value) || !has(value, name) || check(value, evaluated);
    });
}
