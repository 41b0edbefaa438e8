import type { SchemaValidator } from '../protocol/schema.ts';
import { ajvLibrary } from './ajv.ts';
import { cachingValidator, type Library } from './caching-validator.ts';
import { cfworkerLibrary } from './cfworker.ts';
import { loadAjv, loadCfworker } from './libraries.cjs';

/** Checks with Ajv, or with `@cfworker/json-schema` where code generation is forbidden. The first check loads it. */
export const defaultValidator: SchemaValidator = /* @__PURE__ */ cachingValidator(chooseLibrary);

function chooseLibrary(): Library {
  try {
    new Function('');
    return ajvLibrary(loadAjv);
  } catch {
    return cfworkerLibrary(() => loadCfworker().validate);
  }
}
