import type { Limits } from '../engine/limits.ts';
import type { Handler, Middleware } from '../engine/middleware.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { type CompiledSchema, compileSchema } from '../protocol/compile.ts';
import { LISTS, type ListName, METHODS, type Method } from '../protocol/methods.ts';
import type { Schema } from '../protocol/schema.ts';
import type { Implementation, InputRequired, ServerCapabilities } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';
import { ServerDispatcher, type Subject } from './dispatcher.ts';
import { serveLifecycle } from './lifecycle.ts';
import type { ServerOptions } from './options.ts';

/** A part of a server that can be left out. It installs itself, and gives the methods by which it is used. */
export type Feature<Methods, Context = unknown> = (server: BaseServer<Context>) => Methods;

/** A registered symbol, so that the transports of one vendored copy can serve the server of another. */
const DISPATCHER: unique symbol = /* @__PURE__ */ Symbol.for('mcp-keel.dispatcher');

/** @internal For features and transports. */
export function dispatcherOf<Context>(server: BaseServer<Context>): ServerDispatcher {
  return (server as unknown as { [DISPATCHER]: ServerDispatcher })[DISPATCHER];
}

/**
 * A server with no features: it negotiates, and runs handlers and middleware. Install what you need from
 * `mcp-keel/features`, and the rest stays out of your bundle. `Server` is this with all of them.
 *
 * @example
 * const server = new BaseServer({ name: 'clock', version: '1.0.0' });
 * server.install(tools).tool({ name: 'now' }, () => new Date().toISOString());
 */
export class BaseServer<Context = unknown> {
  readonly #dispatcher: ServerDispatcher;
  readonly #installed = new Map<unknown, unknown>();

  constructor(info: Implementation, options: ServerOptions = {}) {
    if (typeof info?.name !== 'string' || typeof info.version !== 'string') {
      throw new TypeError('A server needs a name and a version');
    }
    if (!((options.pageSize ?? 1) >= 1)) throw new TypeError('pageSize must be 1 or more');
    this.#dispatcher = new ServerDispatcher(info, options);
    // Not a member with a computed name, which would keep the class in every bundle.
    Object.defineProperty(this, DISPATCHER, { value: this.#dispatcher });
    serveLifecycle(this.#dispatcher);
    this.#dispatcher.declare(options.capabilities ?? {});
  }

  get info(): Implementation {
    return this.#dispatcher.info;
  }

  get capabilities(): ServerCapabilities {
    return this.#dispatcher.capabilities;
  }

  get limits(): Limits {
    return this.#dispatcher.env.limits;
  }

  get options(): Readonly<ServerOptions> {
    return this.#dispatcher.options;
  }

  /** How much of `limits.maxHeldBytes` is in use. */
  get heldBytes(): number {
    return this.#dispatcher.env.memory.heldBytes;
  }

  /** Installs a feature, unless that has been done, and gives its methods. Do it before serving. */
  install<Methods>(feature: Feature<Methods, Context>): Methods {
    if (!this.#installed.has(feature)) this.#installed.set(feature, feature(this));
    return this.#installed.get(feature) as Methods;
  }

  /**
   * Serves a request or notification: one of your own, or one of MCP's in place of the built-in handler.
   * The name `*` catches every method for which nothing is registered.
   */
  handle<Params = JsonObject, Result = JsonObject>(
    method: string | Method<Params, Result>,
    // biome-ignore lint/suspicious/noConfusingVoidType: nothing stands for an empty result
    handler: Handler<ServerCall<Context>, Params, Result | InputRequired | void>,
  ): void {
    this.#dispatcher.handle(method, handler as Handler<ServerCall>);
    this.#declareFor(typeof method === 'string' ? METHODS.get(method) : method);
  }

  /** Declares capabilities, or puts a method that the server only sends into the negotiation matrix. */
  declare(added: ServerCapabilities | Method<unknown, unknown>): void {
    if (typeof added.method !== 'string') this.#dispatcher.declare(added as ServerCapabilities);
    else {
      this.#dispatcher.addMethod(added as Method);
      this.#declareFor(added as Method);
    }
  }

  /** Wraps every request and notification. The first one added is the outermost. */
  use(middleware: Middleware<ServerCall<Context>>): void {
    this.#dispatcher.use(middleware as Middleware<ServerCall>);
  }

  /** For an extension: says what the requests of a method address. That gives `call.settings`, and has headers checked. */
  addresses(method: string, find: (call: ServerCall<Context>) => Subject | undefined): void {
    this.#dispatcher.addresses(method, find as (call: ServerCall) => Subject | undefined);
  }

  /** For an extension: prepares a schema as a tool's would be. It throws for a mistake, with `label` in front. */
  compile(schema: Schema, label: string, side: 'input' | 'output' = 'input'): CompiledSchema {
    return compileSchema(schema, this.#dispatcher.env.validator, () => label, side);
  }

  /** Passes a failure that no caller can be given to `onError`. For layers. */
  report(error: unknown): void {
    this.#dispatcher.env.report(error);
  }

  #declareFor(row: Method<unknown, unknown> | undefined): void {
    const [name, key] = row?.server ?? [];
    if (name) this.#dispatcher.declare({ [name]: key && !LISTS.includes(name as ListName) ? { [key]: {} } : {} });
  }
}
