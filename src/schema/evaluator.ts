import type { SchemaCheck } from '../protocol/schema.ts';
import { arrayTests, type Build, objectTests } from './collection-tests.ts';
import type { SchemaDocument, Site } from './document.ts';
import { clip, isObject, quote } from './json.ts';
import type { Keywords, Subschema } from './keywords.ts';
import { BUDGETS, every, type Issue, Run, type Seen, type Test } from './run.ts';
import { numberTests, stringTests, valueTests } from './scalar-tests.ts';

/** Checks that end sooner than this are not worth the bookkeeping of remembering verdicts. */
const STEPS_BEFORE_REMEMBERING = 10_000;

/** Turns a document into a tree of closures. No code is generated. */
export function evaluator(document: SchemaDocument, untrusted: boolean): SchemaCheck {
  const kind = untrusted ? 'untrusted' : document.hasReferences || document.patterns ? 'trusted' : 'unlimited';
  const budget = BUDGETS[kind];
  let test: Test | undefined;
  return (value) => {
    const run = new Run(value, budget);
    let issues: Issue[] | undefined;
    try {
      test ??= builder(document)(document.root);
      if (test(value, run)) return undefined;
      run.issues = issues = [];
      run.steps = 0;
      test(value, run);
    } catch {
      // The budget or the stack ran out.
      const cause = run.steps > run.limit ? 'the schema takes too many steps' : 'it is nested too deeply';
      if (!issues) return [{ path: [], message: `could not be checked safely: ${cause}` }];
    }
    return issues.length > 0 ? issues : [{ path: [], message: 'must match the schema' }];
  };
}

function builder(document: SchemaDocument): Build {
  const built = new Map<Subschema, Test>();
  const build: Build = (schema) => {
    const test =
      built.get(schema) ?? (typeof schema === 'boolean' ? constant(schema) : assemble(document.site(schema)));
    built.set(schema, test);
    return test;
  };

  function assemble(site: Site): Test {
    const { keywords, ref, dynamicRef, base } = site;
    const general = valueTests(keywords);
    if (ref !== undefined) general.push(reference(ref));
    if (dynamicRef) general.push(dynamicReference(dynamicRef.target, dynamicRef.anchor));
    const tests = general.concat(logicTests(keywords, build));

    // These come last, because the `unevaluated` keywords among them need to know what all others saw.
    let weight = tests.length + 1;
    const only = <Value>(is: (value: unknown) => value is Value, group: Test<Value>[]) => {
      const test = every(group);
      weight += group.length;
      if (group.length > 0) tests.push((value, run, seen) => !is(value) || test(value, run, seen));
    };
    only((value) => typeof value === 'number', numberTests(keywords));
    only((value) => typeof value === 'string', stringTests(keywords, document));
    only(Array.isArray, arrayTests(keywords, build, site.dialect === 2020));
    only(isObject, objectTests(keywords, build, document));

    let test = every(tests);
    if ((keywords.unevaluatedItems ?? keywords.unevaluatedProperties) !== undefined) test = withOwnSeen(test);
    if (document.dynamicAnchors) test = withinResource(test, base);
    return (value, run, seen) => {
      run.spend(seen ? 4 * weight : weight);
      return test(value, run, seen);
    };
  }

  // Alternatives that recurse into the same data would take exponential time if verdicts were not remembered.
  function reference(target: Subschema): Test {
    let test: Test | undefined;
    return (value, run, seen) => {
      test ??= build(target);
      if (run.steps < STEPS_BEFORE_REMEMBERING || typeof value !== 'object' || run.scope) return test(value, run, seen);
      run.spend(8);
      run.verdicts ??= new Map();
      const verdicts = run.verdicts.get(test) ?? new Map<unknown, Seen | boolean>();
      run.verdicts.set(test, verdicts);
      let verdict = verdicts.get(value);
      if (verdict === undefined || (verdict === true && seen) || (verdict === false && !run.done)) {
        const own: Seen | undefined = seen && new Set();
        verdict = test(value, run, own) && (own ?? true);
        verdicts.set(value, verdict);
      }
      if (typeof verdict === 'object') run.merge(verdict, seen);
      return verdict !== false;
    };
  }

  function dynamicReference(target: Subschema, anchor: string): Test {
    const anchored = (resource: string) => document.dynamicAnchors?.get(`${resource}#${anchor}`);
    if (typeof target === 'boolean' || anchored(document.site(target).base) !== target) return reference(target);
    return (value, run, seen) => {
      const outermost = run.scope?.find((resource) => {
        run.spend(10 + resource.length + anchor.length);
        return anchored(resource);
      });
      return build((outermost && anchored(outermost)) || target)(value, run, seen);
    };
  }

  return build;
}

function constant(valid: boolean): Test {
  return (_, run) => {
    run.spend(2);
    return valid || run.fail('is not allowed');
  };
}

function withOwnSeen(test: Test): Test {
  return (value, run, seen) => {
    const own: Seen = new Set();
    const valid = test(value, run, own);
    run.merge(own, seen);
    return valid;
  };
}

function withinResource(test: Test, resource: string): Test {
  return (value, run, seen) => {
    run.scope ??= [];
    if (run.scope.at(-1) === resource) return test(value, run, seen);
    run.scope.push(resource);
    const valid = test(value, run, seen);
    run.scope.pop();
    return valid;
  };
}

function logicTests(keywords: Keywords, build: Build): Test[] {
  const tests = keywords.allOf?.map(build) ?? [];
  if (keywords.anyOf) tests.push(unionTest(keywords.anyOf.map(build), false));
  if (keywords.oneOf) tests.push(unionTest(keywords.oneOf.map(build), true));
  if (keywords.not !== undefined) {
    const test = build(keywords.not);
    let message: string | undefined;
    tests.push((value, run) => {
      if (!run.attempt(test, value)) return true;
      if (run.done) return false;
      message ??= `must not match ${quote(keywords.not)}`;
      return run.fail(message);
    });
  }
  if (keywords.if !== undefined) {
    const condition = build(keywords.if);
    const whenTrue = build(keywords.then ?? true);
    const whenFalse = build(keywords.else ?? true);
    tests.push((value, run, seen) => (run.attempt(condition, value, seen) ? whenTrue : whenFalse)(value, run, seen));
  }
  return tests;
}

function unionTest(alternatives: readonly Test[], exclusive: boolean): Test {
  return (value, run, seen) => {
    let matches = 0;
    for (const test of alternatives) {
      if (!run.attempt(test, value, seen)) continue;
      if (!exclusive && !seen) return true;
      matches++;
    }
    if (matches > 0) return !exclusive || matches === 1 || run.fail(`must match only one alternative, not ${matches}`);
    if (run.done || run.explanations-- <= 0) return run.fail('must match one of the alternatives');

    const reasons = alternatives.slice(0, 10).map((test) => {
      const issues: Issue[] = [];
      run.attempt(test, value, undefined, issues);
      const { path = [], message = '' } = issues[0] ?? {};
      const place = path
        .slice(run.path.length)
        .map((key) => clip(String(key)))
        .join('.');
      return place ? `${quote(place)} ${message}` : message;
    });
    if (alternatives.length > reasons.length) reasons.push('must match another alternative');
    return run.fail(clip([...new Set(reasons)].join(', or '), 600));
  };
}
