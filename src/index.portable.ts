// mcp-keel everywhere else: the twin of index.ts, so that bundles for browsers, workerd and bare engines hold no Ajv.

import type { ClientOptions, Implementation, SchemaValidator, ServerOptions } from './core.ts';
import { BaseServer as CoreBaseServer, Client as CoreClient, Server as CoreServer } from './core.ts';
import { portableValidator } from './schema/validator.ts';

export * from './core.ts';

/** The built-in JSON Schema validator. */
export const validator: SchemaValidator = portableValidator;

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
