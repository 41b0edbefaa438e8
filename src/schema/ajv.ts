// Ajv as an accelerator. It may say that a value is valid, and nothing else: every refusal is the checker's.
import type { SchemaDocument } from './document.ts';
import type { Keywords, Subschema } from './keywords.ts';
import { loadAjv } from './load-ajv.cjs';
import { isPlainPattern } from './patterns.ts';

/** Ajv takes a fraction of a millisecond to compile each subschema, and the process waits meanwhile. */
const MAX_SUBSCHEMAS = 300;

/** The keywords that hold no schema, and on which Ajv agrees with the checker whatever their values are. */
const AGREED = /^(?:type|m(?:in|ax)(?:imum|Length|Items|Properties)|exclusiveM(?:in|ax)imum)$/;
const IGNORED = /^(?:\$schema|\$id|\$defs|definitions|format)$/;

/** Gives a quick test of values that come from `JSON.parse`, or nothing where Ajv might disagree or cannot run. */
export function accelerate(document: SchemaDocument): ((value: unknown) => boolean) | undefined {
  if (document.nodes.size > MAX_SUBSCHEMAS) return undefined;
  try {
    const schema = agreedForm(document, document.root);
    // This throws where code generation is forbidden, before Ajv is loaded in vain.
    new Function('');
    const options = {
      meta: false,
      validateSchema: false,
      strict: false,
      strictNumbers: true,
      messages: false,
      logger: false,
    } as const;
    const validate = new (loadAjv().Ajv2020)(options).compile(schema);
    return (value) => {
      try {
        return validate(value) === true;
      } catch {
        // The built-in engine for patterns overflows its stack on millions of characters.
        return false;
      }
    };
  } catch {
    return undefined;
  }
}

/** A copy of a subschema with only the keywords that count. Throws for one on which Ajv is not known to agree. */
function agreedForm(document: SchemaDocument, schema: Subschema): Subschema {
  if (typeof schema === 'boolean') return schema;
  const inner = (each: Subschema) => agreedForm(document, each);
  const isScalar = (value: unknown) => typeof value !== 'object' || value === null;
  // Ajv overlooks an absent property with the empty name, and takes inherited ones for present.
  const isOrdinary = (name: string) => name !== '' && !(name in Object.prototype);
  const copy = (keyword: string, value: never): unknown => {
    const list = value as unknown[];
    if (AGREED.test(keyword)) return value;
    if (keyword === 'const' && isScalar(value)) return value;
    if (keyword === 'enum' && list.length > 0 && list.every(isScalar)) return value;
    if (keyword === 'required' && (value as string[]).every(isOrdinary)) return value;
    if (keyword === 'pattern' && isPlainPattern(value)) return document.regExp(value).source;
    if (/^(?:items|additionalProperties)$/.test(keyword) && !Array.isArray(value)) return inner(value);
    if (/^(?:all|any|one)Of$/.test(keyword)) return (value as Subschema[]).map(inner);
    if (keyword === 'properties' && Object.keys(value).every(isOrdinary)) {
      return Object.fromEntries(Object.entries<Subschema>(value).map(([name, each]) => [name, inner(each)]));
    }
    throw new Error(`Ajv is not known to agree on ${keyword}`);
  };
  const keywords = Object.entries(document.nodeOf(schema).keywords).filter(([keyword]) => !IGNORED.test(keyword));
  return Object.fromEntries(keywords.map(([keyword, value]) => [keyword, copy(keyword, value as never)])) as Keywords;
}
