// The one judge of JSON Schemas: it turns a document into closures, so it needs no code generation on any runtime.
import type { Formats, SchemaIssue } from '../protocol/schema.ts';
import { arrayCheck, containsCheck } from './array-checks.ts';
import { conditionalCheck, notCheck, unevaluatedCheck, unionCheck } from './combined-checks.ts';
import type { SchemaDocument, SchemaNode } from './document.ts';
import { type Fault, issueOf, MAX_ISSUES } from './issues.ts';
import type { Keywords } from './keywords.ts';
import { boundedPattern } from './linear-pattern.ts';
import { allPropertiesCheck, dependencyChecks, namedPropertiesCheck } from './object-checks.ts';
import { type Check, type Compiler, Run } from './run.ts';
import { memberCheck, numberCheck, stringCheck, typeCheck } from './scalar-checks.ts';

/** The steps for finding more issues than the first, so that refusing a large value costs no more than accepting it. */
const EXPLAINING_STEPS = 20_000;

/** Each makes the check for values of some types, if the schema has one of its keywords. */
const BY_TYPE = [
  { types: /^(?:number|integer)$/, keywords: /imum$|^multipleOf$/, make: numberCheck },
  { types: /^string$/, keywords: /Length$|^pattern$|^format$/, make: stringCheck },
  { types: /^array$/, keywords: /^(?:i|(?:min|max|prefix|unique)I)tems$/, make: arrayCheck },
  { types: /^object$/, keywords: /^(?:properties|required)$/, make: namedPropertiesCheck },
];

/** Checks values against one document. */
export class Checker implements Compiler {
  readonly run: Run;
  readonly #document: SchemaDocument;
  readonly #isParsed: boolean;
  readonly #formats: Formats;
  /** The targets of references, each compiled once, when a value first reaches it. */
  readonly #targets = new Map<unknown, Check>();
  readonly #patterns = new Map<string, (text: string) => boolean>();
  /** The dynamic anchors of the resources that the check has entered, outermost first. */
  #scopes: ReadonlyMap<string, Keywords>[] = [];
  readonly #root: Check;

  /** Throws for a pattern of an untrusted schema that cannot be matched in bounded time. */
  constructor(document: SchemaDocument, isParsed: boolean, formats: Formats = {}) {
    const run = new Run(document.untrusted);
    this.run = run;
    this.#document = document;
    this.#isParsed = isParsed;
    this.#formats = formats;
    for (const source of document.patterns.keys()) {
      const matches = boundedPattern(source, document);
      this.#patterns.set(source, (text) => matches(text, run));
    }
    this.#root = this.compile(document.root);
  }

  /** The issues with a value, outermost first, or `undefined` if it has none. */
  check(value: unknown): SchemaIssue[] | undefined {
    const { run } = this;
    run.start(value);
    const first = this.#faults(value, 1);
    if (first === undefined) return undefined;
    if (typeof first === 'string') return [{ path: [], message: `could not be checked safely: ${first}` }];
    run.start(undefined, EXPLAINING_STEPS);
    const all = this.#faults(value, MAX_ISSUES);
    const faults = Array.isArray(all) ? all : first;
    return faults
      .slice(0, MAX_ISSUES)
      .sort((a, b) => a.outwardPath.length - b.outwardPath.length)
      .map(issueOf);
  }

  mayInherit(name: string): boolean {
    return !this.#isParsed || name in Object.prototype;
  }

  readonly pattern = (source: string) => this.#patterns.get(source) as (text: string) => boolean;

  format(name: string | undefined): ((text: string) => boolean) | undefined {
    const format = name !== undefined && Object.hasOwn(this.#formats, name) ? this.#formats[name] : undefined;
    if (format instanceof RegExp) return (text) => text.search(format) !== -1;
    return (
      format &&
      ((text) => {
        try {
          return format(text) === true;
        } catch {
          // Many checks are written as parsers, such as `new URL(text)`, which refuse by throwing.
          return false;
        }
      })
    );
  }

  readonly compile = (schema: unknown): Check => {
    if (typeof schema === 'boolean') return () => schema || this.run.fail('enum', []);
    const node = this.#document.nodeOf(schema as Keywords);
    const { keywords } = node;
    const checks = this.run.all([...this.#ownChecks(node), ...this.#appliedChecks(node)]);
    const looksAtRest = (keywords.unevaluatedItems ?? keywords.unevaluatedProperties) !== undefined;
    const check = looksAtRest ? unevaluatedCheck(this, keywords, checks) : checks;
    const anchors = this.#document.dynamicAnchors.get(node.base);
    if (!anchors) return check;
    return (value, evaluated) => {
      this.#scopes.push(anchors);
      const holds = check(value, evaluated);
      this.#scopes.pop();
      return holds;
    };
  };

  /** Gives the faults, or else why the check was given up. */
  #faults(value: unknown, enough: number): Fault[] | string | undefined {
    const { run } = this;
    run.enough = enough;
    try {
      return this.#root(value) ? undefined : run.faults.splice(0);
    } catch (error) {
      run.faults = [];
      this.#scopes = [];
      // Engines differ in what they throw when the stack runs out.
      if (!/^(?:Range|Internal)Error$/.test((error as Error | undefined)?.name ?? '')) throw error;
      return run.steps > run.limit ? 'it takes too many steps' : 'it is nested too deeply';
    } finally {
      run.stop();
    }
  }

  #ownChecks({ keywords, dialect }: SchemaNode): Check[] {
    const { type } = keywords;
    const names = Object.keys(keywords);
    const kinds = BY_TYPE.filter((kind) => names.some((name) => kind.keywords.test(name)));
    // A check for the one type that is allowed sees to the type too, which saves a call for each value.
    const typed = kinds.find((kind) => typeof type === 'string' && kind.types.test(type));
    const checks = type === undefined || typed ? [] : [typeCheck(this.run, type)];
    if (keywords.const !== undefined) checks.push(memberCheck(this.run, [keywords.const]));
    if (keywords.enum) checks.push(memberCheck(this.run, keywords.enum));
    for (const kind of kinds) checks.push(kind.make(this, keywords, kind === typed ? (type as string) : undefined));
    if (keywords.contains !== undefined) checks.push(containsCheck(this, keywords, dialect));
    if (names.some((name) => /^(?:(?:min|max|pattern|additional)Properties|propertyNames)$/.test(name))) {
      checks.push(allPropertiesCheck(this, keywords));
    }
    return checks;
  }

  #appliedChecks({ keywords, ref, dynamicRef }: SchemaNode): Check[] {
    const checks = [...dependencyChecks(this, keywords), ...(keywords.allOf ?? []).map(this.compile)];
    if (ref !== undefined) checks.push(this.#reference(ref));
    if (dynamicRef) checks.push(this.#dynamicReference(dynamicRef));
    if (keywords.anyOf) checks.push(unionCheck(this, keywords.anyOf, false));
    if (keywords.oneOf) checks.push(unionCheck(this, keywords.oneOf, true));
    if (keywords.not !== undefined) checks.push(notCheck(this, keywords.not));
    if (keywords.if !== undefined) checks.push(conditionalCheck(this, keywords));
    return checks;
  }

  #target(schema: unknown): Check {
    if (!this.#targets.has(schema)) this.#targets.set(schema, this.compile(schema));
    return this.#targets.get(schema) as Check;
  }

  #reference(target: unknown): Check {
    let check: Check | undefined;
    return (value, evaluated) => {
      check ??= this.#target(target);
      this.run.spend(1);
      return check(value, evaluated);
    };
  }

  /** If its target is a dynamic anchor, the outermost resource on the way here that has one of that name takes its place. */
  #dynamicReference({ target, anchor }: NonNullable<SchemaNode['dynamicRef']>): Check {
    const { dynamicAnchors, nodes } = this.#document;
    if (dynamicAnchors.get(nodes.get(target as Keywords)?.base)?.get(anchor) !== target) return this.#reference(target);
    return (value, evaluated) => {
      const outermost = this.#scopes.find((anchors) => anchors.has(anchor));
      this.run.spend(1 + (this.#scopes.length >> 4));
      return this.#target(outermost?.get(anchor) ?? target)(value, evaluated);
    };
  }
}
