import type { SchemaCheck, SchemaValidator } from '../protocol/schema.ts';
import { invalidSchema, SchemaDocument } from './document.ts';
import { normalize } from './normalize.ts';

/** A JSON Schema library, fitted to our documents. */
export interface Library {
  /** Throws if the patterns of an untrusted schema cannot be bounded. Loads nothing. */
  vet(document: SchemaDocument): void;
  /** Loads the library, if need be, and hands it the schema. Without `mayInherit`, a property that is there is own. */
  prepare(document: SchemaDocument, mayInherit: boolean): SchemaCheck;
}

const MAX_UNTRUSTED_LENGTH = 2 ** 20;
/** Characters of schema text in each of the cache's two generations. */
const GENERATION_SIZE = 2 ** 18;
/** What a library holds for even the smallest schema, in the same unit. */
const ENTRY_SIZE = 1000;

function namesInherited(schemaText: string): boolean {
  return Object.getOwnPropertyNames(Object.prototype).some((name) => schemaText.includes(`"${name}"`));
}

/**
 * Makes a validator that reads each schema at once, for its mistakes, and turns to the library at the first check.
 * Equal schemas share a check for as long as they stay in a bounded cache.
 */
export function cachingValidator(choose: () => Library): SchemaValidator {
  let library: Library;
  let young = new Map<string, { check: SchemaCheck; size: number }>();
  let old: typeof young = new Map();
  let filled = 0;

  function create(text: string, untrusted: boolean, parsed: boolean) {
    if (untrusted && text.length > MAX_UNTRUSTED_LENGTH) {
      throw invalidSchema('#', `over ${MAX_UNTRUSTED_LENGTH} characters long`);
    }
    const read = () => new SchemaDocument(JSON.parse(text), untrusted);
    const document = read();
    library ??= choose();
    if (untrusted) {
      normalize(document, (schema) => schema); // Throws if its references multiply it beyond the limit.
      library.vet(document);
    }
    // Until it is used, a schema is kept as text alone, which its owner cannot change.
    let prepared: SchemaCheck | undefined;
    const check: SchemaCheck = (value) => {
      prepared ??= library.prepare(read(), !parsed || namesInherited(text));
      return prepared(value);
    };
    return { check, size: ENTRY_SIZE + text.length + document.size };
  }

  return {
    compile(schema, options) {
      const untrusted = options?.untrusted === true;
      const parsed = options?.parsed === true;
      try {
        const text = JSON.stringify(schema) ?? 'null';
        const key = (untrusted ? '?' : '') + (parsed ? '=' : '') + text;
        let entry = young.get(key);
        if (entry) return entry.check;
        entry = old.get(key) ?? create(text, untrusted, parsed);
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
