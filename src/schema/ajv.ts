import type { ErrorObject } from 'ajv/dist/2020.js';
import type { SchemaCheck } from '../protocol/schema.ts';
import { ajvIssue } from './ajv-errors.ts';
import { addKeywords, COUNT_ITEMS, COUNT_PROPERTIES, MEMBERS, STEPS } from './ajv-keywords.ts';
import type { Library } from './caching-validator.ts';
import type { SchemaDocument } from './document.ts';
import { guardedCheck } from './guarded-check.ts';
import { type Issue, unionIssue } from './issues.ts';
import { withoutUndefined } from './json.ts';
import type { Keywords, Subschema } from './keywords.ts';
import type { loadAjv } from './libraries.cjs';
import { boundedPattern } from './linear-pattern.ts';
import { Meter } from './meter.ts';
import { DEFS, normalize } from './normalize.ts';

/** The longest `enum`, `required` or `properties` that Ajv spells out in one stretch of code. */
const MAX_INLINE = 32;

type Validate = ((value: unknown) => boolean) & { errors?: ErrorObject[] | null };

/** Fits Ajv, given a way to load it. */
export function ajvLibrary(load: typeof loadAjv): Library {
  return {
    vet(document) {
      for (const source of document.patterns.keys()) boundedPattern(source, document);
    },
    prepare: (document, mayInherit) => prepare(load(), document, mayInherit),
  };
}

function prepare(library: ReturnType<typeof loadAjv>, document: SchemaDocument, mayInherit: boolean): SchemaCheck {
  const meter = new Meter(document.untrusted);
  const matchers = new Map([...document.patterns.keys()].map((source) => [source, boundedPattern(source, document)]));
  const regExp = (source: string) => {
    const matches = matchers.get(source);
    // Ajv tells patterns apart by their `toString`.
    return matches ? { test: (text: string) => matches(text, meter), toString: () => source } : new RegExp(source);
  };

  function compile(allErrors: boolean): Validate {
    // Without references, our own schema does a fixed amount of work for each part of a value.
    const isMetered = allErrors || document.untrusted || document.hasReferences;
    let requiresEmptyName = false;
    const schemas = normalize(document, (schema, weight) => {
      if (typeof schema === 'boolean') return schema;
      if (schema.required?.includes('')) requiresEmptyName = true;
      return Object.assign(adapt(schema, allErrors), isMetered && { [STEPS]: weight });
    });
    // An instance keeps all that it compiles, so each function gets its own.
    const ajv = new library.Ajv2020({
      allErrors,
      meta: false,
      validateSchema: false,
      strict: false,
      strictNumbers: true,
      ownProperties: mayInherit,
      inlineRefs: false,
      messages: false,
      logger: false,
      // Ajv misses an absent property named "", except in a loop.
      loopRequired: requiresEmptyName ? 0 : MAX_INLINE,
      code: { optimize: false, regExp: Object.assign(regExp, { code: 'regExp' }) },
    });
    // Tracking what was evaluated slows down every union.
    ajv.opts.unevaluated = document.tracksEvaluated;
    addKeywords(ajv, library, meter);
    try {
      return ajv.compile(
        document.hasReferences || schemas[1] !== undefined
          ? { $ref: `${DEFS}0`, $defs: { ...schemas } }
          : (schemas[0] as object),
      );
    } catch (error) {
      // The stack ran out, and would again at each check.
      return () => {
        throw error;
      };
    }
  }

  let quick: Validate | undefined;
  let thorough: Validate | undefined;
  return guardedCheck(
    meter,
    (value) => {
      quick ??= compile(false);
      // Ajv counts a property set to `undefined`, which no peer will see.
      if (quick(value) || quick(withoutUndefined(value))) return undefined;
      // The last error is the outermost one.
      return toIssues(quick.errors?.slice(-1), value);
    },
    (value) => {
      thorough ??= compile(true);
      return thorough(withoutUndefined(value)) ? undefined : toIssues(thorough.errors, value);
    },
  );
}

function adapt(schema: Keywords, allErrors: boolean): Keywords {
  const result: Keywords & { [MEMBERS]?: unknown[] } = { ...schema };
  const also = (each: object) => {
    result.allOf = [...(result.allOf ?? []), each];
  };
  const isCompound = (value: unknown) => typeof value === 'object' && value !== null;
  if (isCompound(schema.const)) {
    also({ [MEMBERS]: [schema.const] });
    delete result.const;
  }
  if (schema.enum && (schema.enum.length === 0 || schema.enum.length > MAX_INLINE || schema.enum.some(isCompound))) {
    result[MEMBERS] = schema.enum;
    delete result.enum;
  }
  if (schema.unevaluatedItems !== undefined) Object.assign(result, { [COUNT_ITEMS]: true });
  // Ajv skips this one name in `properties`.
  const proto = Object.getOwnPropertyDescriptor(schema.properties ?? {}, '__proto__');
  if (proto) result.patternProperties = { ...schema.patternProperties, '^(?:__proto__){1}$': proto.value };
  if (result.patternProperties) Object.assign(result, { [COUNT_PROPERTIES]: true });
  // Ajv skips the keywords that follow `prefixItems` when an array is shorter than the tuple.
  if (schema.prefixItems) {
    const { contains, minContains, maxContains, uniqueItems } = schema;
    also({ contains, minContains, maxContains, uniqueItems, [STEPS]: 1 });
    delete result.contains;
    delete result.uniqueItems;
  }
  // Ajv nests the code of each property in that of the one before, which is slow to compile and can exhaust the stack.
  const properties = Object.entries(schema.properties ?? {});
  if (properties.length > MAX_INLINE) {
    result.properties = Object.fromEntries(properties.map(([name]) => [name, true]));
    while (properties.length > 0) also({ properties: Object.fromEntries(properties.splice(0, MAX_INLINE)) });
  }
  // Ajv lists the errors of all alternatives in one row. A `false` before each shows where it starts.
  for (const union of ['anyOf', 'oneOf'] as const) {
    if (allErrors && schema[union]) result[union] = schema[union].flatMap((each): Subschema[] => [false, each]);
  }
  return result;
}

function toIssues(errors: ErrorObject[] | null | undefined, value: unknown): Issue[] {
  // The innermost union is last. Each has a list of issues for each of its alternatives.
  const unions: Issue[][][] = [[[]]];
  for (const error of errors ?? []) {
    const { keyword, schemaPath, params } = error;
    const [, start] = /\/(?:any|one)Of\/(\d*[02468])\/false schema$/.exec(schemaPath) ?? [];
    if (start === '0') unions.push([]);
    if (start) unions.at(-1)?.push([]);
    // The errors that are left out only repeat those beside them.
    if (start || /\/(contains|propertyNames)\/not$/.test(schemaPath) || (keyword === 'if' && errors?.[1])) continue;
    let issue = ajvIssue(keyword === MEMBERS ? { ...error, keyword: 'enum' } : error, value);
    if ((keyword === 'anyOf' || keyword === 'oneOf') && unions.length > 1) {
      const firsts = unions.pop()?.flatMap((issues) => issues.slice(0, 1)) ?? [];
      if (!params.passingSchemas) issue = unionIssue(issue.path, firsts);
    }
    unions.at(-1)?.at(-1)?.push(issue);
  }
  return unions.flat(2);
}
