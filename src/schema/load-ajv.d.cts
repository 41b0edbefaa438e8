/** Loads Ajv, with the vocabulary of 2020-12. */
export function loadAjv(): typeof import('ajv/dist/2020.js');
