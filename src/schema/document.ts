import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { type Dialect, type Keywords, RULES, type Subschema } from './keywords.ts';
import { toRegExp } from './patterns.ts';
import { pointerKey, resolveUri } from './resolve-uri.ts';

/** A schema object, with what its place in the document adds. */
export interface SchemaNode {
  /** Those of its keywords that count in its dialect. */
  readonly keywords: Keywords;
  /** The URI of the resource that it belongs to. */
  readonly base: string;
  readonly dialect: Dialect;
  /** Its JSON Pointer, for messages. */
  readonly place: string;
  /** The target of `$ref`. */
  ref?: Subschema;
  /** The static target of `$dynamicRef` or `$recursiveRef`, and the anchor that may override it. */
  dynamicRef?: { readonly target: Subschema; readonly anchor: string };
}

const DIALECT = /^https?:\/\/json-schema\.org\/(?:draft-07|draft\/(2019)-09|draft\/(2020)-12)\/schema#?$/;
const MAX_URI_LENGTH = 2048;
const MAX_UNTRUSTED_DEPTH = 128;
const MAX_UNTRUSTED_PATTERNS = 100_000;
const MAX_UNTRUSTED_SUBSCHEMAS = 20_000;

/** The error for a mistake in a schema. */
export function invalidSchema(place: string, problem: string): Error {
  return new Error(`Invalid JSON Schema at ${quote(place, 400).slice(1, -1)}: ${problem}`);
}

/** A schema whose keywords have been checked and whose references have been resolved. */
export class SchemaDocument {
  readonly root: Subschema;
  readonly nodes = new Map<Keywords, SchemaNode>();
  /** Resources and anchors, by URI. */
  readonly #named = new Map<string, Subschema>();
  readonly untrusted: boolean;
  #subschemas = 0;
  /** By resource, then by name. A `$recursiveAnchor` has the empty name. */
  readonly dynamicAnchors = new Map<string | undefined, Map<string, Keywords>>();
  /** By source, each with the first place where it stands. */
  readonly patterns = new Map<string, { readonly regExp: RegExp; readonly place: string }>();
  /** Roughly how much memory and time its patterns take: a unit for each character and each state of a matcher. */
  size = 0;
  #hasReferences = false;

  /** Throws for a mistake in `root`, which must come from `JSON.parse`. */
  constructor(root: unknown, untrusted: boolean) {
    this.root = root as Subschema;
    this.untrusted = untrusted;
    this.#read(root, '/', 2020, '#', 0);
    if (this.#hasReferences) this.#resolveReferences();
  }

  #resolveReferences(): void {
    // A pointer may lead into an unknown keyword. The nodes found there join this loop.
    for (const node of this.nodes.values()) {
      const { $ref, $dynamicRef, $recursiveRef } = node.keywords;
      if ($ref !== undefined) node.ref = this.#resolve($ref, node);
      const dynamic = $dynamicRef ?? $recursiveRef;
      if (dynamic === undefined) continue;
      node.dynamicRef = { target: this.#resolve(dynamic, node), anchor: dynamic.split('#')[1] ?? '' };
    }
    const finished = new Map<SchemaNode, boolean>();
    for (const schema of this.nodes.keys()) this.#refuseLoop(schema, finished);
  }

  nodeOf(schema: Keywords): SchemaNode {
    return this.nodes.get(schema) as SchemaNode;
  }

  regExp(source: string): RegExp {
    return this.patterns.get(source)?.regExp as RegExp;
  }

  /** Adds to `size`, and throws when that passes the limit. */
  grow(size: number): void {
    this.size += size;
    if (this.size > MAX_UNTRUSTED_PATTERNS) throw new Error('is too large to be checked safely');
  }

  #read(schema: unknown, outerBase: string, outerDialect: Dialect, place: string, depth: number): void {
    if (this.untrusted && (depth > MAX_UNTRUSTED_DEPTH || ++this.#subschemas > MAX_UNTRUSTED_SUBSCHEMAS)) {
      throw invalidSchema(place, `over ${MAX_UNTRUSTED_DEPTH} levels or ${MAX_UNTRUSTED_SUBSCHEMAS} subschemas`);
    }
    if (typeof schema === 'boolean') return;
    if (!isObject(schema)) throw invalidSchema(place, `must be a schema, not ${quote(schema)}`);
    if (this.nodes.has(schema)) return;

    const dialect = schema.$schema == null ? outerDialect : dialectOf(schema.$schema, place);
    const all = this.#keywordsOf(schema, dialect, place);
    // In draft-07, `$ref` overrides its siblings, though other references may still point into them.
    const keywords: Keywords = dialect === 2018 && all.$ref !== undefined ? { $ref: all.$ref } : all;
    const base = this.#identify(schema, keywords, outerBase, place, depth === 0);
    this.nodes.set(schema, { keywords, base, dialect, place });
    if ((keywords.$ref ?? keywords.$dynamicRef ?? keywords.$recursiveRef) !== undefined) this.#hasReferences = true;
    if (keywords.pattern !== undefined) this.#readPattern(keywords.pattern, `${place}/pattern`);

    for (const keyword in all) {
      const holds = RULES.get(keyword)?.holds;
      if (!holds) continue;
      const value = schema[keyword] as JsonObject;
      const here = `${place}/${keyword}`;
      if (holds === 'one' || (holds === 'either' && !Array.isArray(value))) {
        this.#read(value, base, dialect, here, depth + 1);
        continue;
      }
      if (holds === 'either' && dialect === 2020) {
        throw invalidSchema(here, 'must be a schema; for a tuple, use "prefixItems" or name draft-07 in "$schema"');
      }
      for (const key of Object.keys(value)) {
        if (keyword === 'patternProperties') this.#readPattern(key, here);
        if (keyword === 'dependencies' && Array.isArray(value[key])) continue;
        this.#read(value[key], base, dialect, `${here}/${key}`, depth + 1);
      }
    }
  }

  #keywordsOf(schema: JsonObject, dialect: Dialect, place: string): Keywords {
    const keywords: Record<string, unknown> = {};
    for (const keyword of Object.keys(schema)) {
      const rule = RULES.get(keyword);
      if (!rule || dialect < (rule.since ?? 0) || dialect > (rule.until ?? dialect)) continue;
      const value = schema[keyword];
      if (rule.accepts(value)) keywords[keyword] = value;
      // Some peers write `null` for a keyword that they mean to leave out.
      else if (value !== null || !this.untrusted) {
        throw invalidSchema(`${place}/${keyword}`, `must be ${rule.expected}, not ${quote(value)}`);
      }
    }
    return keywords;
  }

  #readPattern(source: string, place: string): void {
    if (this.patterns.has(source)) return;
    try {
      // Merely parsing a Unicode property is costly.
      if (this.untrusted) this.grow(source.length + 500 * (source.split(/\\p/i).length - 1));
      this.patterns.set(source, { regExp: toRegExp(source), place });
    } catch (error) {
      const { name, message } = error as Error;
      const problem = name === 'Error' ? message : 'is not a valid ECMAScript regular expression';
      throw invalidSchema(place, `the pattern ${quote(source)} ${problem}`);
    }
  }

  /** Records the names that a schema gives itself, and returns its base URI. */
  #identify(schema: Keywords, keywords: Keywords, outerBase: string, place: string, isRoot: boolean): string {
    const { $id, $anchor, $dynamicAnchor, $recursiveAnchor } = keywords;
    const [base, fragment] = $id ? locate($id, outerBase, place) : [outerBase];
    const isResource = isRoot || base !== outerBase;
    if (isResource) this.#name(base, schema);
    if (fragment && fragment[0] !== '/') this.#name(`${base}#${fragment}`, schema);
    if ($anchor) this.#name(`${base}#${$anchor}`, schema);
    if ($dynamicAnchor) this.#name(`${base}#${$dynamicAnchor}`, schema);
    if ($dynamicAnchor || ($recursiveAnchor && isResource)) {
      this.dynamicAnchors.set(base, (this.dynamicAnchors.get(base) ?? new Map()).set($dynamicAnchor ?? '', schema));
    }
    return base;
  }

  // Generators repeat a named schema wherever it is used. That is a mistake only if a reference has to choose.
  #name(uri: string, schema: Keywords): void {
    const known = this.#named.get(uri) ?? schema;
    this.#named.set(
      uri,
      known === schema || (known && JSON.stringify(known) === JSON.stringify(schema)) ? known : false,
    );
  }

  #resolve(reference: string, from: SchemaNode): Subschema {
    const [uri, fragment] = locate(reference, from.base, from.place);
    const isPointer = !fragment || fragment[0] === '/';
    let target: unknown = this.#named.get(isPointer ? uri : `${uri}#${fragment}`);
    if (target === false) throw invalidSchema(from.place, `the $ref ${quote(reference)} names more than one schema`);
    let parent = from;
    for (const step of isPointer ? fragment.split('/').slice(1) : []) {
      parent = this.nodes.get(target as Keywords) ?? parent;
      const key = pointerKey(step);
      const found = typeof target === 'object' && target && Object.hasOwn(target, key);
      target = found ? (target as JsonObject)[key] : undefined;
    }
    if (target === undefined) {
      throw invalidSchema(from.place, `the $ref ${quote(reference)} is not in this schema, and nothing is fetched`);
    }
    this.#read(target, parent.base, parent.dialect, reference, 1);
    return target as Subschema;
  }

  /** Throws if a schema comes back to itself without moving on to a property or an item. */
  #refuseLoop(schema: unknown, finished: Map<SchemaNode, boolean>): void {
    const node = this.nodes.get(schema as Keywords);
    if (!node || finished.get(node)) return;
    if (finished.has(node)) throw invalidSchema(node.place, 'its $ref leads back to it without end');
    finished.set(node, false);
    const { allOf, anyOf, oneOf, not, if: condition } = node.keywords;
    for (const next of [node.ref, allOf, anyOf, oneOf, not, condition].flat()) this.#refuseLoop(next, finished);
    finished.set(node, true);
  }
}

function dialectOf(uri: unknown, place: string): Dialect {
  const match = typeof uri === 'string' && DIALECT.exec(uri);
  if (match) return Number(match[1] ?? match[2] ?? 2018) as Dialect;
  throw invalidSchema(`${place}/$schema`, `the dialect ${quote(uri)} is not 2020-12, 2019-09 or draft-07`);
}

/** The resource that a reference names, and its decoded fragment. */
function locate(reference: string, base: string, place: string): [string, string] {
  const [path = '', ...fragment] = reference.split('#');
  const uri = resolveUri(path, base);
  if (uri.length > MAX_URI_LENGTH) throw invalidSchema(place, `a URI is over ${MAX_URI_LENGTH} characters long`);
  try {
    return [uri, decodeURIComponent(fragment.join('#'))];
  } catch {
    throw invalidSchema(place, `${quote(reference)} has a malformed percent-escape`);
  }
}
