import type { SchemaCheck, SchemaValidator } from '../protocol/schema.ts';
import { invalidSchema, SchemaDocument } from './document.ts';

const MAX_UNTRUSTED_LENGTH = 2 ** 20;
/** Characters of schema text in each of the cache's two generations. */
const GENERATION_SIZE = 2 ** 19;
const ENTRY_SIZE = 200;

/**
 * Makes a validator that reads each schema at once, for its mistakes, and calls `prepare` at the first check.
 * Equal schemas share a check for as long as they stay in a bounded cache.
 */
export function cachingValidator(
  prepare: (document: SchemaDocument, untrusted: boolean) => SchemaCheck,
): SchemaValidator {
  let young = new Map<string, { check: SchemaCheck; size: number }>();
  let old: typeof young = new Map();
  let filled = 0;

  function create(text: string, untrusted: boolean) {
    if (untrusted && text.length > MAX_UNTRUSTED_LENGTH) {
      throw invalidSchema('#', `over ${MAX_UNTRUSTED_LENGTH} characters long`);
    }
    const size = ENTRY_SIZE + text.length + (read(text, untrusted).patterns?.size ?? 0);
    // Until it is used, a schema is kept as text alone, which its owner cannot change.
    let prepared: SchemaCheck | undefined;
    const check: SchemaCheck = (value) => {
      prepared ??= prepare(read(text, untrusted), untrusted);
      return prepared(value);
    };
    return { check, size };
  }

  return {
    compile(schema, options) {
      const untrusted = options?.untrusted === true;
      try {
        const text = JSON.stringify(schema) ?? 'null';
        const key = untrusted ? `?${text}` : text;
        let entry = young.get(key);
        if (entry) return entry.check;
        entry = old.get(key) ?? create(text, untrusted);
        filled += entry.size;
        if (filled > GENERATION_SIZE) {
          old = young;
          young = new Map();
          filled = entry.size;
        }
        young.set(key, entry);
        return entry.check;
      } catch (cause) {
        if ((cause as Error).name === 'Error') throw cause;
        throw invalidSchema('#', `it is not JSON, or is nested too deeply (${(cause as Error).message})`);
      }
    },
  };
}

function read(text: string, untrusted: boolean): SchemaDocument {
  return new SchemaDocument(JSON.parse(text), untrusted);
}
