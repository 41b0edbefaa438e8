import type { CompileOptions, Formats, SchemaCheck, SchemaValidator } from '../protocol/schema.ts';
import { Checker } from './checker.ts';
import { invalidSchema, SchemaDocument } from './document.ts';

/** Gives a quicker test of a document's values, whose "valid" can be trusted, or nothing if it has none. */
export type Accelerator = (document: SchemaDocument) => ((value: unknown) => boolean) | undefined;

const MAX_UNTRUSTED_LENGTH = 2 ** 20;
/** Characters of schema text in each of the cache's two generations. */
const GENERATION_SIZE = 2 ** 18;
/** What the checks of even the smallest schema take, in the same unit. */
const ENTRY_SIZE = 1000;
/** A schema is hot once its checks have taken about as long as loading an accelerator does. */
const HOT_STEPS = 3_000_000;
/** A check of fewer steps would hardly get quicker. */
const TRIVIAL_STEPS = 8;

interface Entry {
  readonly check: SchemaCheck;
  readonly formats: Formats | undefined;
  readonly size: number;
}

/** Makes a validator. Equal schemas share a check for as long as they stay in a bounded cache. */
export function createValidator(accelerate?: Accelerator): SchemaValidator {
  let young = new Map<string, Entry>();
  let old = new Map<string, Entry>();
  let filled = 0;

  function create(text: string, { untrusted = false, parsed = false, formats }: CompileOptions): Entry {
    if (untrusted && text.length > MAX_UNTRUSTED_LENGTH)
      throw invalidSchema('#', `over ${MAX_UNTRUSTED_LENGTH} characters long`);
    const read = () => new SchemaDocument(JSON.parse(text), untrusted);
    const document = read();
    // A peer's patterns must be vetted now. Our own schema is kept as text until it is used, which many never are.
    let checker = untrusted ? new Checker(document, parsed, formats) : undefined;
    let stepsToHot =
      accelerate && parsed && !untrusted && !(formats && text.includes('"format"')) ? HOT_STEPS : Infinity;
    let isValid: ((value: unknown) => boolean) | undefined;
    const check: SchemaCheck = (value) => {
      if (isValid?.(value)) return undefined;
      checker ??= new Checker(read(), parsed, formats);
      const issues = checker.check(value);
      if (issues || checker.run.steps < TRIVIAL_STEPS) return issues;
      stepsToHot -= checker.run.steps;
      if (stepsToHot < 0) {
        stepsToHot = Infinity;
        isValid = accelerate?.(read());
      }
      return undefined;
    };
    return { check, formats, size: ENTRY_SIZE + text.length + document.size };
  }

  return {
    compile(schema, options = {}) {
      try {
        const text = JSON.stringify(schema) ?? 'null';
        const key = (options.untrusted ? '?' : '') + (options.parsed ? '=' : '') + text;
        const fitting = (entry: Entry | undefined) => (entry?.formats === options.formats ? entry : undefined);
        const known = fitting(young.get(key));
        if (known) return known.check;
        const entry = fitting(old.get(key)) ?? create(text, options);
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

/** The validator with no accelerator, which runs wherever ES2022 does. */
export const portableValidator: SchemaValidator = /* @__PURE__ */ createValidator();
