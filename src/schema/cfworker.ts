import type { Schema, validate } from '@cfworker/json-schema';
import type { JsonObject } from '../jsonrpc/messages.ts';
import type { SchemaCheck } from '../protocol/schema.ts';
import type { Library } from './caching-validator.ts';
import { cfworkerIssues } from './cfworker-errors.ts';
import { invalidSchema, type SchemaDocument } from './document.ts';
import { guardedCheck } from './guarded-check.ts';
import { findRepeat, quote, withoutUndefined } from './json.ts';
import { type Keywords, RULES, type Subschema } from './keywords.ts';
import { breadth, Meter } from './meter.ts';
import { DEFS, normalize } from './normalize.ts';
import { isPlainPattern } from './patterns.ts';

/** The library takes about this many steps of a meter to apply any subschema. */
const STEPS_PER_SUBSCHEMA = 20;
const UNIQUE = 'unique';
/** For `uniqueItems` the library compares all pairs. Here `if` reads the array, and `then` looks up the verdict. */
// biome-ignore lint/suspicious/noThenProperty: it is the keyword of JSON Schema
const UNIQUE_ITEMS: Keywords = { if: { type: 'array', minItems: 2 }, then: { $ref: UNIQUE } };

/** The library refuses `undefined`, but would take NaN and the infinities for numbers. */
const finite = (part: unknown) => (typeof part === 'number' && !Number.isFinite(part) ? undefined : part);

/** Fits `@cfworker/json-schema`, given a way to get its `validate`. */
export function cfworkerLibrary(load: () => typeof validate): Library {
  return { vet, prepare: (document) => prepare(load(), document) };
}

// The library matches with the built-in engine, so a pattern that could backtrack is left out. That lets more values
// pass, except under these keywords, where it could make a good value fail.
function vet({ patterns, used }: SchemaDocument): void {
  const mayInvert = [...used].some((keyword) => /^(not|if|oneOf|maxContains|patternProperties)$/.test(keyword));
  for (const [source, { place }] of patterns) {
    if (mayInvert && !isPlainPattern(source)) {
      throw invalidSchema(place, `the pattern ${quote(source)} cannot be checked safely without code generation`);
    }
  }
}

function prepare(run: typeof validate, document: SchemaDocument): SchemaCheck {
  const meter = new Meter(document.untrusted);
  // The library reads some fifty keywords of each subschema, which is quick only if all have one shape.
  const blank = Object.fromEntries([...RULES.keys()].map((keyword) => [keyword, undefined]));
  // The library has no hooks. It gets a copy of the value that notes what is read, and schemas with getters.
  let array: unknown[] = [];
  let textLength = 0;
  const watcher: ProxyHandler<JsonObject> = {
    get(target, key: string) {
      if (Array.isArray(target)) array = target;
      textLength = typeof target[key] === 'string' ? target[key].length : 0;
      return target[key];
    },
    ownKeys(target) {
      meter.spend(4 * breadth(target));
      return Reflect.ownKeys(target);
    },
  };
  const watch = (part: unknown) =>
    typeof part === 'object' && part ? new Proxy(part as JsonObject, watcher) : finite(part);

  function adapt(schema: Subschema, weight: number, isMetered: boolean): Subschema {
    // Unlike `false`, an empty `enum` says where in the schema it failed.
    const { type, pattern, patternProperties, uniqueItems, ...rest }: Keywords =
      schema === true ? {} : schema || { enum: [] };
    const result: Keywords = rest;
    if (pattern !== undefined && (!document.untrusted || isPlainPattern(pattern))) {
      result.pattern = document.regExp(pattern).source;
    }
    const patterned = Object.entries(patternProperties ?? {});
    if (patternProperties) {
      result.patternProperties = Object.fromEntries(
        patterned.map(([key, each]) => [document.regExp(key).source, each]),
      );
    }
    if (uniqueItems) result.allOf = [...(rest.allOf ?? []), UNIQUE_ITEMS];
    if (!isMetered) return { ...blank, ...result, type };
    const readsText = (pattern ?? rest.minLength ?? rest.maxLength) !== undefined;
    return Object.defineProperty(result, 'type', {
      get() {
        meter.spend(STEPS_PER_SUBSCHEMA + weight + (readsText ? textLength : 0));
        return type;
      },
    });
  }

  const schemas = normalize(document, (schema, weight) => adapt(schema, weight, true)) as Schema[];
  const lookup: Record<string, Schema> = {
    get [UNIQUE]() {
      const repeat = findRepeat(array, meter);
      // The failure of `const` quotes its value, which takes the indexes to the message.
      return repeat ? { const: repeat } : {};
    },
  };
  for (const [index, schema] of schemas.entries()) lookup[DEFS + index] = schema;

  const runner = (shortCircuit: boolean) => (value: unknown) => {
    textLength = breadth(value);
    try {
      const { valid, errors } = run(
        withoutUndefined(value, watch),
        schemas[0] as Schema,
        '2020-12',
        lookup,
        shortCircuit,
      );
      return valid ? undefined : cfworkerIssues(errors, value, schemas);
    } finally {
      array = [];
    }
  };
  const quick = runner(true);
  if (document.untrusted || document.hasReferences || document.tracksEvaluated || document.used.has('uniqueItems')) {
    return guardedCheck(meter, quick, runner(false));
  }
  // Without references, our own schema does a fixed amount of work for each part of a value, so it needs no meter.
  const [plain] = normalize(document, (schema, weight) => adapt(schema, weight, false)) as [Schema];
  const passes = (value: unknown) => run(withoutUndefined(value, finite), plain, '2020-12', lookup, true).valid;
  return guardedCheck(meter, (value) => (passes(value) ? undefined : quick(value)), runner(false));
}
