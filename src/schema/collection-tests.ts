import type { SchemaDocument } from './document.ts';
import { canonical, has, type JsonObject, quote } from './json.ts';
import type { Keywords, Subschema } from './keywords.ts';
import type { Run, Test } from './run.ts';
import { sizeTests } from './scalar-tests.ts';

/** Gives the test of a subschema. */
export type Build = (schema: Subschema) => Test;

/** The keywords for arrays. */
export function arrayTests(keywords: Keywords, build: Build, containsEvaluates: boolean): Test<unknown[]>[] {
  const { items, contains, minContains = 1, maxContains, unevaluatedItems } = keywords;
  const tests = sizeTests<unknown[]>(keywords.minItems, keywords.maxItems, 'item', 'items', (array) => array.length);

  const tuple = (Array.isArray(items) ? items : (keywords.prefixItems ?? [])).map(build);
  const restSchema = Array.isArray(items) ? keywords.additionalItems : items;
  const rest = restSchema === undefined ? undefined : build(restSchema);
  if (rest || tuple.length > 0) {
    tests.push((array, run, seen) =>
      run.all(rest ? array : array.slice(0, tuple.length), (item, index) => {
        seen?.add(index);
        return run.descend((index < tuple.length ? tuple[index] : rest) as Test, item, index);
      }),
    );
  }
  if (contains !== undefined) {
    const test = build(contains);
    const [one, many] = ['item that matches "contains"', 'items that match "contains"'];
    const limits = sizeTests<number>(minContains, maxContains, one, many, (count) => count);
    tests.push((array, run, seen) => {
      let count = 0;
      array.forEach((item, index) => {
        if (!run.attempt(test, item)) return;
        count++;
        if (containsEvaluates) seen?.add(index);
      });
      return limits.every((limit) => limit(count, run));
    });
  }
  if (keywords.uniqueItems) tests.push(isUnique);
  if (unevaluatedItems !== undefined) {
    const test = build(unevaluatedItems);
    tests.push((array, run, seen) => {
      run.spend(4 * array.length);
      return run.all(
        array,
        (item, index) => seen?.has(index) || (!!seen?.add(index) && run.descend(test, item, index)),
      );
    });
  }
  return tests;
}

// Sorted rather than hashed: a peer can choose values whose hashes collide.
function isUnique(array: unknown[], run: Run): boolean {
  if (array.length < 2) return true;
  const texts = array.map(canonical);
  run.spend(texts.reduce((steps, text) => steps + 20 + 4 * text.length, 0));
  const twice = [...texts].sort().find((text, index, sorted) => text === sorted[index + 1]);
  if (twice === undefined) return true;
  return run.fail(
    `must have unique items, but items ${texts.indexOf(twice)} and ${texts.lastIndexOf(twice)} are equal`,
  );
}

/** The keywords for objects. */
export function objectTests(keywords: Keywords, build: Build, document: SchemaDocument): Test<JsonObject>[] {
  const { required, properties = {}, additionalProperties, propertyNames, unevaluatedProperties } = keywords;
  const countKeys = (object: JsonObject, run: Run) => run.keys(object).length;
  const tests = sizeTests(keywords.minProperties, keywords.maxProperties, 'property', 'properties', countKeys);
  if (required) tests.push(requiredTest(required, ''));

  const propertyTest = (schema: Subschema): ((object: JsonObject, key: string, run: Run) => boolean) => {
    if (schema === false) return (_, key, run) => !run.done && run.fail(`must not have the property ${quote(key)}`);
    const test = build(schema);
    return (object, key, run) => run.descend(test, object[key], key);
  };
  const named = Object.entries(properties).map(([key, schema]) => ({ key, test: propertyTest(schema) }));
  if (named.length > 0) {
    tests.push((object, run, seen) => {
      run.spend(named.length);
      return run.all(named, ({ key, test }) => {
        if (!has(object, key)) return true;
        seen?.add(key);
        return test(object, key, run);
      });
    });
  }
  const patterned = Object.entries(keywords.patternProperties ?? {}).map(([source, schema]) => ({
    matches: document.pattern(source),
    test: propertyTest(schema),
  }));
  const additional = additionalProperties === undefined ? undefined : propertyTest(additionalProperties);
  if (additional || patterned.length > 0) {
    tests.push((object, run, seen) =>
      run.all(run.keys(object), (key) => {
        let known = Object.hasOwn(properties, key);
        let valid = true;
        for (const { matches, test } of patterned) {
          if (!matches(key, run)) continue;
          known = true;
          valid &&= test(object, key, run);
        }
        if (known || additional) seen?.add(key);
        return known || !additional ? valid : additional(object, key, run);
      }),
    );
  }
  if (propertyNames !== undefined) {
    const test = build(propertyNames);
    tests.push((object, run) =>
      run.all(
        run.keys(object),
        (key) => run.attempt(test, key) || run.fail(`must not have a property with the name ${quote(key)}`),
      ),
    );
  }
  for (const dependents of [keywords.dependencies, keywords.dependentRequired, keywords.dependentSchemas]) {
    for (const [key, need] of Object.entries(dependents ?? {})) {
      const test = Array.isArray(need) ? requiredTest(need, `, since it has ${quote(key)}`) : build(need);
      tests.push((object, run, seen) => !has(object, key) || test(object, run, seen));
    }
  }
  if (unevaluatedProperties !== undefined) {
    const test = propertyTest(unevaluatedProperties);
    tests.push((object, run, seen) =>
      run.all(run.keys(object), (key) => seen?.has(key) || (!!seen?.add(key) && test(object, key, run))),
    );
  }
  return tests;
}

function requiredTest(keys: readonly string[], reason: string): Test<JsonObject> {
  return (object, run) => {
    run.spend(keys.length);
    return run.all(
      keys,
      (key) => has(object, key) || (!run.done && run.fail(`must have the property ${quote(key)}${reason}`)),
    );
  };
}
