import type { SchemaValidator } from '../protocol/schema.ts';
import { cachingValidator } from './caching-validator.ts';
import { evaluator } from './evaluator.ts';

/** The JSON Schema validator for any runtime: it needs ES2022 alone, and generates no code. */
export const portableValidator: SchemaValidator = /* @__PURE__ */ cachingValidator(evaluator);
