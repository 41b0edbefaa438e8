import type { CacheHints, Implementation, JsonObject, MaybePromise } from '../../../core.ts';
import { andThen, describeIssues, invalidParams, isObject } from '../../../extend.ts';
import type { Connection } from '../bridge/connection.ts';
import type { ServedCall } from '../bridge/served-call.ts';
import { ProtocolServer, type ProtocolServerOptions, type RunOnce } from '../protocol-server.ts';
import { type AnySchema, type SchemaOutput, validate } from '../schemas/schema.ts';
import type * as Types from '../types.ts';
import { notImplemented } from '../wire/errors.ts';
import { methodSchema } from '../wire/message-schemas.ts';
import type { Notification, Request } from '../wire/messages.ts';
import { makeContext, type Send, type ServerContext, sender } from './context.ts';
import { V2 } from './dialect.ts';
import { type InputRequiredOptions, Rounds } from './rounds.ts';

export interface ServerOptions extends ProtocolServerOptions {
  /** By method, the hints on results that give none of their own. */
  cacheHints?: Partial<Record<string, CacheHints>>;
  /** Checks the state that a request brings back. Handlers read what it returns, if anything, in place of the state. */
  requestState?: { verify?(state: string, context: ServerContext): unknown } | undefined;
  /** Bounds the questions that a client with a handshake is asked for one call. */
  inputRequired?: InputRequiredOptions;
}

type KnownRequest =
  | Types.ListToolsRequest
  | Types.CallToolRequest
  | Types.ListPromptsRequest
  | Types.GetPromptRequest
  | Types.ListResourcesRequest
  | Types.ListResourceTemplatesRequest
  | Types.ReadResourceRequest
  | Types.SubscribeRequest
  | Types.UnsubscribeRequest
  | Types.CompleteRequest
  | Types.SetLevelRequest
  | Types.PingRequest
  | Types.InitializeRequest;

type Handler<Input> = (input: Input, context: ServerContext) => MaybePromise<object>;

function checkedParams({ method, params = {} }: Request, schema: AnySchema): MaybePromise<never> {
  return andThen(validate(schema, params), (verdict) => {
    if (verdict.issues) throw invalidParams(`Invalid params for ${method}: ${describeIssues(verdict.issues)}`);
    return verdict.value as never;
  });
}

/** The low-level server of v2. */
export class Server extends ProtocolServer<ServerContext> {
  readonly #options: ServerOptions;
  readonly #rounds: Rounds;

  constructor(info: Implementation, options: ServerOptions = {}) {
    super(V2, info, options);
    this.#options = options;
    this.#rounds = new Rounds(this, options.inputRequired);
  }

  getNegotiatedProtocolVersion(): string | undefined {
    return this.client?.revision;
  }

  request<Answer = JsonObject>(...args: Parameters<Send>): Promise<Answer> {
    return sender(this)(...args);
  }

  setRequestHandler<Method extends KnownRequest['method']>(
    method: Method,
    handler: Handler<Extract<KnownRequest, { method: Method }>>,
  ): void;
  setRequestHandler<Params extends AnySchema>(
    method: string,
    schemas: { params: Params; result?: AnySchema },
    handler: Handler<SchemaOutput<Params>>,
  ): void;
  setRequestHandler(method: string, second: Handler<never> | { params: AnySchema }, handler?: Handler<never>): void {
    if (typeof second === 'function') this.handle(method, second);
    else {
      this.handle<Request>(method, (request, context) =>
        andThen(checkedParams(request, second.params), (params) => handler?.(params, context)),
      );
    }
  }

  setNotificationHandler(method: string, handler: (notification: Notification) => unknown): void;
  setNotificationHandler<Params extends AnySchema>(
    method: string,
    schemas: { params: Params },
    handler: (params: SchemaOutput<Params>, notification: Notification) => unknown,
  ): void;
  setNotificationHandler(
    method: string,
    second: ((notification: Notification) => unknown) | { params: AnySchema },
    handler?: (params: never, notification: Notification) => unknown,
  ): void {
    const hear = (notification: Notification): unknown =>
      typeof second === 'function'
        ? second(notification)
        : andThen(checkedParams(notification, second.params), (params) => handler?.(params, notification));
    this.handleNotification(method, hear, methodSchema(method));
  }

  use(): never {
    throw notImplemented('Server.use');
  }

  acceptResultType(): never {
    throw notImplemented('Server.acceptResultType');
  }

  /** @internal */
  protected override withHints(method: string, result: unknown): unknown {
    const hints = this.#options.cacheHints?.[method];
    return hints && isObject(result) && result.resultType !== 'input_required' ? { ...hints, ...result } : result;
  }

  /** @internal */
  protected override run(once: RunOnce, params: JsonObject, served: ServedCall): MaybePromise<unknown> {
    return andThen(once(params), (first) => this.#rounds.settle(first, once, served));
  }

  /** @internal */
  protected contextOf(served: ServedCall, connection: Connection): MaybePromise<ServerContext> {
    const context = makeContext(this, served, connection);
    const state = served.call.params.requestState;
    return state === undefined || !this.#options.requestState?.verify ? context : this.#verified(state, context);
  }

  async #verified(state: unknown, context: ServerContext): Promise<ServerContext> {
    try {
      if (typeof state !== 'string') throw new TypeError('requestState must be a string');
      const decoded = await this.#options.requestState?.verify?.(state, context);
      if (decoded !== undefined) context.mcpReq.requestState = () => decoded as never;
      return context;
    } catch (error) {
      this.report(error);
      throw invalidParams('Invalid or expired requestState', { reason: 'invalid_request_state' });
    }
  }
}
