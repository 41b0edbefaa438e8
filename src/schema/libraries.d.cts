/** Loads Ajv, with the vocabulary of 2020-12. */
export function loadAjv(): typeof import('ajv/dist/2020.js');

/** Loads `@cfworker/json-schema`, which needs a global `URL`. */
export function loadCfworker(): typeof import('@cfworker/json-schema');
