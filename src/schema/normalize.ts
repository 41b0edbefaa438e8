import { invalidSchema, MAX_UNTRUSTED_SUBSCHEMAS, type SchemaDocument } from './document.ts';
import { type Keywords, RULES, type Subschema } from './keywords.ts';

/** Fits one subschema to a library. Its own subschemas have been fitted already. `weight` is in steps of a meter. */
export type Adapt = (schema: Subschema, weight: number) => Subschema;

/** For each dynamic anchor, the outermost schema that declares it on the way to a subschema. */
type Scope = ReadonlyMap<string, Keywords>;

/** The keywords that apply one subschema to many parts of a value. */
const LOOPS = /^(items|contains|unevaluatedItems|(additional|unevaluated|pattern)Properties)$/;

/** The reference to a schema in the list that `normalize` returns, less its index. */
export const DEFS = '#/$defs/';

/**
 * Rewrites a document as plain 2020-12: a list of schemas, the root first, that hold only asserting keywords and refer
 * to each other by index. So the libraries meet no identifier, format or extension, and agree on each reference.
 */
export function normalize(document: SchemaDocument, adapt: Adapt): Subschema[] {
  const targets: [Subschema, Scope][] = [];
  const indexes = new Map<string, number>();
  let size = 0;

  function refer(target: Subschema, scope: Scope): string {
    const key = [target, ...scope.values()].map((each) => document.sites.get(each as Keywords)?.index ?? each).join();
    if (!indexes.has(key)) indexes.set(key, targets.push([target, scope]) - 1);
    return DEFS + indexes.get(key);
  }

  function rewrite(schema: Subschema, outer: Scope): Subschema {
    size++;
    if (typeof schema === 'boolean') return adapt(schema, 1);
    const { keywords, base, place, ref, dynamicRef } = document.site(schema);
    const anchors = document.dynamicAnchors.get(base);
    const scope = anchors ? new Map([...anchors, ...outer]) : outer;
    const result: Record<string, unknown> = {};
    const also: Subschema[] = [];
    let weight = 1;
    let current = '';
    const inner = (each: Subschema) => {
      weight++;
      // Ajv carries what was evaluated from one turn of a loop to the next, unless it calls a function.
      const tracks = document.tracksEvaluated && typeof each === 'object' && LOOPS.test(current);
      return tracks ? adapt({ $ref: refer(each, scope) }, 1) : rewrite(each, scope);
    };
    const made = (each: Keywords) => adapt(each, 1 + (each.required?.length ?? 0));

    for (let [keyword, value] of Object.entries(keywords)) {
      if (/^(\$|definitions)/.test(keyword)) continue;
      if (keyword === 'additionalItems') {
        if (!Array.isArray(keywords.items)) continue;
        keyword = 'items';
      } else if (keyword === 'items' && Array.isArray(value)) keyword = 'prefixItems';
      current = keyword;
      const holds = RULES.get(keyword)?.holds;

      if (keyword.startsWith('dependen')) {
        for (const [key, need] of Object.entries<Subschema | string[]>(value)) {
          size += 2;
          const then = Array.isArray(need) ? made({ required: need }) : inner(need);
          also.push(made({ if: made({ type: 'object', required: [key] }), then }));
        }
      } else if (!holds) {
        result[keyword] = value;
        weight += JSON.stringify(value).length >> 3;
      } else if (Array.isArray(value)) result[keyword] = value.map(inner);
      else if (holds === 'many') {
        // A tag goes first, so that the wrong alternative of a union fails before it recurses.
        const isTag = (each: Keywords) => Number(each.const !== undefined || !!each.enum);
        const entries = Object.entries<Keywords>(value).sort((a, b) => isTag(b[1]) - isTag(a[1]));
        result[keyword] = Object.fromEntries(entries.map(([key, each]) => [key, inner(each)]));
        weight += Object.keys(value).join().length >> 3;
      } else if (keyword === 'contains' || keyword === 'propertyNames') {
        // Under `not`, the libraries drop the errors of each item or name, rather than piling them up.
        result[keyword] = { not: { not: inner(value) } };
      } else if (keyword === 'if' && document.tracksEvaluated) {
        // What a condition evaluates counts exactly when it holds. Ajv gets that right only in a union.
        result.if = { not: { not: inner(value) } };
        also.push(made({ anyOf: [inner(value), true] }));
      } else result[keyword] = inner(value);
    }

    if (ref !== undefined) result.$ref = refer(ref, scope);
    if (dynamicRef) {
      const { target, anchor } = dynamicRef;
      const isDynamic =
        document.dynamicAnchors.get(document.sites.get(target as Keywords)?.base)?.get(anchor) === target;
      also.push(made({ $ref: refer((isDynamic && scope.get(anchor)) || target, scope) }));
    }
    if (also.length > 0) result.allOf = also.concat((result.allOf as Subschema[]) ?? []);

    // Generated code repeats the place of a subschema in each of its errors.
    size += (weight + place.length + 10 * scope.size) / 200;
    if (document.untrusted && size > MAX_UNTRUSTED_SUBSCHEMAS) {
      throw invalidSchema(place, `as large as over ${MAX_UNTRUSTED_SUBSCHEMAS} subschemas`);
    }
    return adapt(result, weight + also.length);
  }

  refer(document.root, new Map());
  const schemas: Subschema[] = [];
  // The targets of references join this loop.
  for (const [target, scope] of targets) schemas.push(rewrite(target, scope));
  return schemas;
}
