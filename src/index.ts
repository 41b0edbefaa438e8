// mcp-keel on Node, Bun and Deno: the core with JSON Schema validation built in, and Ajv to speed up hot schemas.

import type { ClientOptions, Implementation, SchemaValidator, ServerOptions } from './core.ts';
import { BaseServer as CoreBaseServer, Client as CoreClient, Server as CoreServer } from './core.ts';
import { accelerate } from './schema/ajv.ts';
import { createValidator } from './schema/validator.ts';

export * from './core.ts';

/** The built-in JSON Schema validator. */
export const validator: SchemaValidator = /* @__PURE__ */ createValidator(accelerate);

/** A server that checks JSON Schemas with no set-up. */
export class Server<Context = unknown> extends CoreServer<Context> {
  constructor(info: Implementation, options?: ServerOptions) {
    super(info, { ...options, validator: options?.validator ?? validator });
  }
}

/** A server with no features, which checks JSON Schemas with no set-up. */
export class BaseServer<Context = unknown> extends CoreBaseServer<Context> {
  constructor(info: Implementation, options?: ServerOptions) {
    super(info, { ...options, validator: options?.validator ?? validator });
  }
}

/** A client that checks structured results against their tools' schemas. */
export class Client extends CoreClient {
  constructor(info: Implementation, options?: ClientOptions) {
    super(info, { ...options, validator: options?.validator ?? validator });
  }
}
