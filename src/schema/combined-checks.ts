// The keywords that apply other subschemas to the same value.
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import type { Fault } from './issues.ts';
import type { Keywords, Subschema } from './keywords.ts';
import { keysOf } from './object-checks.ts';
import { ALL, type Check, type Compiler, type Evaluated } from './run.ts';

export function unionCheck({ run, compile }: Compiler, schemas: readonly Subschema[], mustBeOne: boolean): Check {
  const alternatives = schemas.map(compile);
  return (value, evaluated) => {
    const faults: Fault[] = [];
    for (const alternative of alternatives) {
      const fault = run.attempt(alternative, value, evaluated);
      if (fault) faults.push(fault);
      // What a later alternative would evaluate counts too.
      else if (!mustBeOne && !evaluated) return true;
    }
    const matches = alternatives.length - faults.length;
    if (matches === 0) return run.fail('union', faults);
    return matches === 1 || !mustBeOne || run.fail('oneOf');
  };
}

export function notCheck({ run, compile }: Compiler, schema: Subschema): Check {
  const check = compile(schema);
  return (value) => run.attempt(check, value) !== undefined || run.fail('not');
}

export function conditionalCheck({ run, compile }: Compiler, keywords: Keywords): Check {
  const [condition, then, otherwise] = [keywords.if, keywords.then ?? true, keywords.else ?? true].map(compile) as [
    Check,
    Check,
    Check,
  ];
  return (value, evaluated) => (run.attempt(condition, value, evaluated) ? otherwise : then)(value, evaluated);
}

/** Runs a subschema's other keywords, and then checks the properties or items that none of them has looked at. */
export function unevaluatedCheck({ run, compile }: Compiler, keywords: Keywords, others: Check): Check {
  const { unevaluatedItems: forItems, unevaluatedProperties: forProperties } = keywords;
  const [itemCheck, propertyCheck] = [forItems, forProperties].map((schema) =>
    schema === undefined ? undefined : compile(schema),
  );
  return (value, evaluated) => {
    const own: Evaluated = new Set();
    if (!others(value, own)) return false;
    const isList = Array.isArray(value);
    const check = isList ? itemCheck : isObject(value) ? propertyCheck : undefined;
    if (check && !own.has(ALL)) {
      for (const key of isList ? value.keys() : keysOf(run, value as JsonObject)) {
        const member = (value as JsonObject)[key];
        run.spend(1);
        if (own.has(key) || member === undefined) continue;
        if (!isList && forProperties === false) return run.fail('additionalProperties', key);
        if (!run.within(key, check, member)) return false;
      }
      own.add(ALL);
    }
    if (evaluated) run.merge(own, evaluated);
    return true;
  };
}
