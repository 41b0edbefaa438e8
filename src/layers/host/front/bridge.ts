// One server behind another transport or era, with nothing renamed and nothing governed.
import { busy, exactNumbers, hasHandshake, isObject, noop, withLimits } from '../../../extend.ts';
import {
  type ClientOptions,
  ErrorCode,
  type Implementation,
  isMcpError,
  type JsonObject,
  type ListName,
  type LogMessage,
  type MaybePromise,
  RpcError,
  Server,
  type ServerCall,
  type ServerOptions,
} from '../../../index.ts';
import type { Target } from '../../../node/index.ts';
import { watchResource } from '../calls/watch.ts';
import { configError } from '../config/mistakes.ts';
import { DEFAULT_INFO, DEFAULT_LIMITS, type Isolation } from '../config/options.ts';
import { failureOf } from '../failure.ts';
import { CALL_TOOL, DISCOVER, GET_PROMPT, READ_RESOURCE } from '../methods.ts';
import { DEFAULT_TENANT, META_CALL, type Party, tenantOf } from '../party.ts';
import { BridgedConnection } from '../servers/bridged.ts';
import type { ConnectionSetup, Principal } from '../servers/connection.ts';
import { hasPlaceholders, placeholderMistake } from '../servers/placeholders.ts';
import { Pool, type PoolLimits } from '../servers/pool.ts';
import { converse, partyOf } from './conversation.ts';
import {
  EVENT_METHODS,
  EVENT_STREAM,
  forwardFilters,
  mirroredMethods,
  mirroringOf,
  whileOpen,
  withStreamId,
} from './extensions.ts';
import { forwardWatches } from './subscriptions.ts';

/** How {@link createBridge} speaks to each side. */
export interface BridgeOptions {
  /** How the bridge names itself to the server. To its own clients it has the server's name. */
  info?: Implementation;
  /** The default is `caller`: each verified caller has a connection, or a child process, of its own. */
  isolation?: Isolation;
  /** Whether clients' roots reach the server. By default they do, unless the target has a placeholder. */
  roots?: boolean;
  limits?: Partial<PoolLimits>;
  /** For the side that faces the server, and the side that faces clients. */
  client?: Pick<ClientOptions, 'revisions' | 'limits' | 'methods' | 'trace' | 'tracePayloads' | 'onError' | 'onNoise'>;
  server?: ServerOptions;
  /** Gets the server's log messages that no client can be given, and a notice when roots are first withheld. */
  onLog?(message: LogMessage): void;
}

/** A server that stands for another. */
export interface Bridge {
  /** Serve this on any transport. */
  readonly server: Server;
  /** Ends the connections to the server behind it. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

const INITIALIZED = 'notifications/initialized';
/** Each connection has its own of these, so they are not passed on. */
const OWN_NOTIFICATION = /^notifications\/(?:cancelled|progress)$/;

/**
 * Connects to a server, and gives one that passes everything on to it. It throws if the server cannot be reached.
 *
 * @example await serveHttp((await createBridge({ command: 'node', args: ['server.js'] })).server, { port: 3000 });
 */
export async function createBridge(target: Target | Server, options: BridgeOptions = {}): Promise<Bridge> {
  const { isolation, roots } = options;
  const mistake = [undefined, 'caller', 'tenant', 'shared'].includes(isolation)
    ? placeholderMistake(target, isolation)
    : 'isolation must be "caller", "tenant" or "shared"';
  if (mistake) throw configError([mistake]);
  if (roots !== undefined && typeof roots !== 'boolean') throw configError(['roots must be true or false']);
  const methods = [...mirroredMethods(), ...(options.client?.methods ?? [])];
  let front: Server | undefined;
  const setup: ConnectionSetup = {
    info: options.info ?? DEFAULT_INFO,
    target,
    // What the server returns is its clients' to judge, and so is how long to wait for it.
    client: {
      ...options.client,
      methods,
      validator: false,
      limits: { totalTimeout: Infinity, ...options.client?.limits },
    },
    timeout: options.client?.limits?.requestTimeout ?? Infinity,
    mayAsk: () => true,
    onStrayLog: (message) => options.onLog?.(message),
    onFault: (error) => (options.client?.onError ? options.client.onError(error, {}) : front?.report(error)),
  };
  const { maxConnections, maxConnectionsPerCaller, idleTimeout } = DEFAULT_LIMITS;
  const limits = withLimits({ maxConnections, maxConnectionsPerCaller, idleTimeout }, options.limits);
  const announce = (list: ListName, { includes }: Principal) => front?.listChanged(list, { to: includes });
  const pool = new Pool(
    {
      target,
      isolation,
      // The first connection may become the local user's, whose client may have roots.
      roots: roots ?? ((isolation ?? 'caller') === 'caller' && !hasPlaceholders(target) ? true : undefined),
      onNotice: (data) => setup.onStrayLog({ level: 'notice', logger: 'mcp-keel', data }),
      limits,
      firstTenant: DEFAULT_TENANT,
    },
    (principal) => new BridgedConnection(setup, principal, announce),
  );
  const { negotiation, instructions } = await pool.first.open();
  const { info, capabilities } = negotiation.server;
  const { tools, prompts, resources } = capabilities;
  const forClient = (error: unknown) => Promise.reject(exceptionOf(error, server));
  const withConnection = async <Value>(
    party: Party,
    use: (connection: BridgedConnection) => MaybePromise<Value>,
  ): Promise<Value> => {
    try {
      return await use(pool.take(party));
    } catch (error) {
      return forClient(error);
    }
  };
  const server: Server = new Server(
    { ...info, name: `${info?.name ?? 'unnamed'}`, version: `${info?.version ?? ''}` },
    {
      instructions,
      inputSchemaOf(name, call) {
        const party = partyOf(call);
        const kind = EVENT_METHODS.includes(call.method) ? 'events' : 'tools';
        return withConnection(party, (connection) => connection.inputSchemaOf(kind, name, party));
      },
      ...options.server,
      limits: { handlerTimeout: Infinity, ...options.server?.limits },
      numbers: exactNumbers,
      // The engine would otherwise promise news that the server does not give.
      capabilities: {
        ...capabilities,
        ...(tools && { tools: { listChanged: false, ...tools } }),
        ...(prompts && { prompts: { listChanged: false, ...prompts } }),
        ...(resources && { resources: { listChanged: false, subscribe: false, ...resources } }),
      },
    },
  );
  front = server;
  for (const method of methods) server.declare(method);

  const forward = (call: ServerCall, party: Party): Promise<JsonObject> =>
    withConnection(party, async (connection) => {
      const { method } = call;
      if (method === 'tools/list' || method === 'events/list') connection.forgetSchemas();
      const mirroring = await mirroringOf(call, connection, party);
      return withStreamId(await connection.send(method, withCaller(call.params, party), party, mirroring), call);
    });
  // A newer server's questions are results, which pass through here like any other, with its state untouched.
  server.handle('*', (params, call) => {
    const party = partyOf(call);
    const { method } = call;
    if (method === EVENT_STREAM) return whileOpen(call, party, (listener) => forward(call, listener));
    if (call.id !== undefined) return forward(call, party);
    // A server may want a client's roots as soon as it is connected. Any other is started by the first request.
    if (method === INITIALIZED && party.capabilities?.roots)
      return withConnection(party, (each) => each.attend(party, () => each.open())).then(noop, noop);
    if (method === INITIALIZED || OWN_NOTIFICATION.test(method)) return undefined;
    return withConnection(party, (connection) => connection.notify(method, params, party)).catch(noop);
  });
  if (hasHandshake(negotiation.revision)) {
    const asking = [tools && CALL_TOOL, prompts && GET_PROMPT, resources && READ_RESOURCE];
    for (const method of asking.filter((each) => typeof each === 'string')) {
      server.handle(method, (_, call) => converse(call, (party) => forward(call, party)));
    }
  }
  forwardWatches(server, partyOf, (uri, party, onUpdate) =>
    withConnection(party, (connection) => watchResource(connection, withCaller({ uri }, party), party, onUpdate)),
  );
  forwardFilters(server, (call) => {
    try {
      return pool.take(partyOf(call));
    } catch (error) {
      throw exceptionOf(error, server);
    }
  });
  server.use((call, next) => {
    if (call.method === DISCOVER) pool.find(partyOf(call))?.outdateRoots();
    return next();
  });
  const close = () => pool.close();
  return { server, close, [Symbol.asyncDispose]: close };
}

/** Says who a verified caller is, in place of whatever it says itself. */
function withCaller(params: JsonObject, party: Party): JsonObject {
  if (!party.caller) return params;
  const _meta = isObject(params._meta) ? params._meta : {};
  const claimed = _meta[META_CALL];
  const ids = {
    runId: isObject(claimed) ? claimed.runId : undefined,
    tenant: tenantOf(party),
    caller: party.caller.id,
  };
  return { ...params, _meta: { ..._meta, [META_CALL]: ids } };
}

/** What a client is told of a failure behind the bridge. */
function exceptionOf(error: unknown, server: Server): unknown {
  if (!isMcpError(error)) return error;
  const { kind, outcome, code, retryable } = error;
  if (retryable && (code === ErrorCode.Busy || kind === 'limit'))
    return busy('the server behind the bridge has no room', error.option);
  if (code !== undefined) return new RpcError(code, error.message, error.data);
  if (kind === 'connection' || kind === 'auth') server.report(error);
  // The error's own message has the server's address and its stderr.
  const { message } = failureOf(error);
  return new RpcError(kind === 'not-negotiated' ? ErrorCode.MethodNotFound : ErrorCode.InternalError, message, {
    kind,
    outcome,
  });
}
