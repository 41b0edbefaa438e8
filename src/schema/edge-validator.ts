import { validate } from '@cfworker/json-schema';
import type { SchemaValidator } from '../protocol/schema.ts';
import { cachingValidator } from './caching-validator.ts';
import { cfworkerLibrary } from './cfworker.ts';

/** Checks with `@cfworker/json-schema`, which generates no code. */
export const edgeValidator: SchemaValidator = /* @__PURE__ */ cachingValidator(() => cfworkerLibrary(() => validate));
