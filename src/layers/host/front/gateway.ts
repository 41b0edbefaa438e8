// A host as an ordinary server.

import { andThen, busy, exactNumbers, isObject, noop } from '../../../extend.ts';
import {
  type ClientCapabilities,
  ErrorCode,
  isMcpError,
  type JsonObject,
  RpcError,
  Server,
  type ServerCall,
  type ServerOptions,
  ToolError,
} from '../../../index.ts';
import { showsPages } from '../../apps/index.ts';
import { Invocation, type Invoked, type InvokeOptions } from '../calls/invocation.ts';
import { type Failure, refusalIn } from '../failure.ts';
import type { Host } from '../host.ts';
import {
  CALL_TOOL,
  COMPLETE,
  DISCOVER,
  FIELD_NAMES,
  FIELDS,
  GET_PROMPT,
  READ_RESOURCE,
  ROOTS_CHANGED,
  SUBSCRIBE,
} from '../methods.ts';
import type { Parts } from '../parts.ts';
import { META_CALL, type Party, tenantOf } from '../party.ts';
import { converse, partyOf } from './conversation.ts';
import { forwardWatches } from './subscriptions.ts';

const TASKS = 'io.modelcontextprotocol/tasks';

/**
 * Serves a host to MCP clients, on any transport. Each verified caller has its own connections to the host's servers.
 *
 * @example await serveHttp(createGateway(host), { port: 3000, auth });
 */
export function createGateway(host: Host, options: ServerOptions = {}): Server {
  const { parts } = host;
  const { invoker, lists } = parts;
  const partyFor = (call: ServerCall) => governed(partyOf(call));
  const server = new Server(host.info, {
    ...options,
    numbers: exactNumbers,
    capabilities: { logging: {}, ...options.capabilities },
    inputSchemaOf: (name, call) => inputSchemaOf(parts, name, partyFor(call)),
  });
  const connectionsOf = (party: Party) => [...parts.backends.values()].flatMap(({ pool }) => pool.find(party) ?? []);
  const forward = (method: string, params: JsonObject, party: InvokeOptions): Promise<JsonObject> => {
    const ids = isObject(params._meta) ? params._meta[META_CALL] : undefined;
    if (isObject(ids) && typeof ids.runId === 'string') party.runId = ids.runId;
    return invoker
      .run(new Invocation(method, params, governed(party), true))
      .then((invoked) => answerOf(method, invoked));
  };

  for (const field of FIELD_NAMES) {
    server.handle(FIELDS[field].method, (_, call) =>
      lists.forParty(field, partyFor(call)).then(
        (items) => ({ [field]: items }),
        (error) => Promise.reject(isMcpError(error) && error.retryable ? busy(error.message, error.option) : error),
      ),
    );
  }
  for (const method of [CALL_TOOL, GET_PROMPT, READ_RESOURCE]) {
    server.handle(method, (params, call) => converse(call, (party) => forward(method, params, party)));
  }
  server.handle(COMPLETE, (params, call) => forward(COMPLETE, params, partyOf(call)));
  server.handle(ROOTS_CHANGED, async (params, call) => {
    const party = partyFor(call);
    await Promise.all(
      connectionsOf(party).map((each) => each.state === 'up' && each.notify(ROOTS_CHANGED, params, party).catch(noop)),
    );
  });
  const renewWatches = forwardWatches(server, partyFor, async (uri, party, onUpdate) => {
    const { result, failure, callId } = await invoker.watch(uri, party, onUpdate);
    if (!result) throw exceptionOf(SUBSCRIBE, failure, callId);
    return result;
  });
  parts.updateListeners.add(renewWatches);
  server.use((call, next) => {
    if (call.method !== 'initialize' && call.method !== DISCOVER) return next();
    if (call.method === DISCOVER) for (const connection of connectionsOf(partyFor(call))) connection.outdateRoots();
    if (options.instructions !== undefined) return next();
    const instructions = lists.instructions(tenantOf(call));
    return andThen(next(), (result) => (instructions ? { ...result, instructions, cacheScope: undefined } : result));
  });
  host.onChange((change) => change.uri === undefined && server.listChanged(change.list, { to: change.concerns }));
  return server;
}

/** The schema that the call is about to be routed to. A call that is refused has no headers to check. */
function inputSchemaOf(
  { router, directory }: Parts,
  name: string,
  party: Party,
): ReturnType<NonNullable<ServerOptions['inputSchemaOf']>> {
  const schemaIn = (entry: { listed: JsonObject } | undefined) => entry?.listed.inputSchema as JsonObject | undefined;
  const fallback = (error: unknown) => (refusalIn(error) ? undefined : schemaIn(directory.tools.get(name)));
  try {
    const found = router.find(CALL_TOOL, { name }, { party, tenant: tenantOf(party) });
    return 'then' in found ? found.then(({ entry }) => schemaIn(entry), fallback) : schemaIn(found.entry);
  } catch (error) {
    return fallback(error);
  }
}

/** A task would outlive the policy and the audit of its call, so no server is told that the caller could take one. */
function governed<Options extends Party>(party: Options): Options {
  const { capabilities = {} } = party;
  party.showsPages = showsPages(capabilities);
  if (!capabilities.extensions?.[TASKS] && !capabilities.tasks) return party;
  const { [TASKS]: _, ...others } = capabilities.extensions ?? {};
  const extensions = Object.keys(others).length > 0 ? others : undefined;
  party.capabilities = { ...capabilities, tasks: undefined, extensions } satisfies ClientCapabilities;
  return party;
}

function answerOf(method: string, { callId, result, failure, replacedBy }: Invoked): JsonObject {
  if (!result) {
    // The gateway declares completions for all its servers, and not each has them.
    if (method === COMPLETE && failure.code === 'not-negotiated') return { completion: { values: [] } };
    throw exceptionOf(method, failure, callId);
  }
  // What one tenant may read, a shared cache must not give to another.
  if (result.cacheScope === 'public') result.cacheScope = 'private';
  if (!replacedBy) return result;
  return { ...result, _meta: { ...(result._meta as JsonObject), [META_CALL]: { callId, replacedBy } } };
}

function exceptionOf(method: string, failure: Failure, callId: string): Error {
  const { error, message, action, replacement, retryAfterMs } = failure;
  if (error) return new RpcError(error.code, error.message, error.data);
  const data = {
    class: failure.class,
    code: failure.code,
    action,
    outcome: failure.outcome,
    replacement,
    retryAfterMs,
    callId,
  };
  if (method !== CALL_TOOL) {
    return new RpcError(failure.class === 'policy' ? ErrorCode.InvalidRequest : ErrorCode.InternalError, message, data);
  }
  // A model reads a tool's failure, and can act on it.
  const codes: Record<string, string> = { argument: 'bad_arguments', policy: 'denied', connection: 'unavailable' };
  return new ToolError(message, {
    code: failure.code === 'timeout' ? 'timeout' : (codes[failure.class] ?? 'internal'),
    data,
  });
}
