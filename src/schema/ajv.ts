import type { SchemaDocument } from './document.ts';
import type { Keywords, Subschema } from './keywords.ts';
import { BUDGETS, Run } from './run.ts';

const MAX_SUBSCHEMAS = 300;
const BOUNDS = /^(minimum|maximum|exclusiveM(in|ax)imum)$/;
const COPIED = /^(type|pattern|(min|max)(Length|Items))$/;
const DROPPED = /^(\$(schema|id|anchor|defs|ref)|definitions)$/;

/**
 * Ajv's function for a trusted schema. There is none if code generation is forbidden, or if the schema uses something
 * in which Ajv departs from the standard or can be made slow by a value. Never rejects.
 */
export async function compileWithAjv(document: SchemaDocument): Promise<((value: unknown) => boolean) | undefined> {
  try {
    const schema = translate(document);
    // Throws where code generation is forbidden, before Ajv is loaded in vain.
    new Function('');
    const { Ajv } = (await import('ajv')).default;
    // Ajv tells patterns apart by their `toString`.
    const regExp = (source: string) => {
      const matches = document.pattern(source);
      return { test: (text: string) => matches(text, new Run(text, BUDGETS.trusted)), toString: () => source };
    };
    // An instance keeps all that it compiles, so each schema gets its own.
    return new Ajv({
      meta: false,
      validateSchema: false,
      strict: false,
      strictNumbers: true,
      ownProperties: true,
      messages: false,
      logger: false,
      code: { regExp: Object.assign(regExp, { code: 'regExp' }) },
    }).compile(schema);
  } catch {
    return undefined; // The evaluator carries on, with the same verdicts.
  }
}

/** Rewrites a document as plain draft-07, with its references inlined. Throws if that cannot be done. */
function translate(document: SchemaDocument): Subschema {
  let subschemas = 0;
  const insist = (condition: unknown) => {
    if (!condition) throw new Error('Left to the evaluator');
  };
  const isPlainName = (name: string) => name !== '' && !(name in Object.prototype);
  const isPrimitive = (value: unknown) => typeof value !== 'object' || value === null;

  function rewrite(schema: Subschema): Subschema {
    if (typeof schema === 'boolean') return schema;
    insist(++subschemas <= MAX_SUBSCHEMAS); // This also ends a recursive schema.
    const { keywords, ref } = document.site(schema);
    const result: Record<string, unknown> = {};
    for (const [keyword, value] of Object.entries(keywords)) {
      if (DROPPED.test(keyword)) continue;
      if (keyword === 'properties') {
        insist(Object.keys(value).every(isPlainName));
        result[keyword] = Object.fromEntries(
          Object.entries<Subschema>(value).map(([key, each]) => [key, rewrite(each)]),
        );
      } else if (keyword === 'allOf' || keyword === 'anyOf' || keyword === 'oneOf')
        result[keyword] = value.map(rewrite);
      else if (keyword === 'additionalProperties' || keyword === 'propertyNames') result[keyword] = rewrite(value);
      else if (keyword === 'items' && !Array.isArray(value)) result[keyword] = rewrite(value);
      else {
        if (keyword === 'required') insist(value.every(isPlainName));
        else if (keyword === 'const') insist(isPrimitive(value));
        else if (keyword === 'enum') insist(value.length < 200 && value.every(isPrimitive));
        // Without a `type`, Ajv lets `Infinity` pass any bound.
        else insist(BOUNDS.test(keyword) ? keywords.type : COPIED.test(keyword));
        result[keyword] = value;
      }
    }
    return ref === undefined ? (result as Keywords) : { allOf: [result, rewrite(ref)] };
  }
  return rewrite(document.root);
}
