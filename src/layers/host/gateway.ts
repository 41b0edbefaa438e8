// A host's registry as an ordinary server.

import { isObject } from '../../extend.ts';
import {
  type ClientCapabilities,
  ErrorCode,
  type JsonObject,
  RpcError,
  Server,
  type ServerOptions,
  ToolError,
} from '../../index.ts';
import { Conversations } from './conversation.ts';
import type { Failure } from './failure.ts';
import type { Host } from './host.ts';
import { type Invoked, type InvokeOptions, META_CALL } from './invocation.ts';
import { tenantOf } from './party.ts';
import { CALL_TOOL, COMPLETE, GET_PROMPT, READ_RESOURCE, SUBSCRIBE } from './routes.ts';
import { forwardWatches } from './watches.ts';

const TASKS = 'io.modelcontextprotocol/tasks';

/**
 * Serves a host to MCP clients, on any transport. The tenant is that of the verified caller.
 *
 * @example await serveHttp(createGateway(host), { port: 3000, auth });
 */
export function createGateway(host: Host, options: ServerOptions = {}): Server {
  const { directory, routes } = host.pool;
  const server = new Server(host.info, {
    ...options,
    capabilities: { logging: {}, ...options.capabilities },
    inputSchemaOf: (name, call) => routes.listed(name, tenantOf(call))?.inputSchema as JsonObject | undefined,
  });
  const conversations = new Conversations(server.limits.stateLifetime);
  const forward = async (method: string, params: JsonObject, party: InvokeOptions): Promise<JsonObject> => {
    const ids = isObject(params._meta) ? params._meta[META_CALL] : undefined;
    if (isObject(ids) && typeof ids.runId === 'string') party.runId = ids.runId;
    party.capabilities = withoutTasks(party.capabilities);
    const invoked = await host.invoke<JsonObject>(method, params, party);
    if (invoked.failure?.code === 'internal' && invoked.failure.cause) server.report(invoked.failure.cause);
    return answerOf(method, invoked);
  };

  server.handle('tools/list', (_, call) => ({ tools: host.listTools(tenantOf(call)) }));
  server.handle('prompts/list', (_, call) => ({ prompts: host.listPrompts(tenantOf(call)) }));
  server.handle('resources/list', (_, call) => ({ resources: host.listResources(tenantOf(call)) }));
  server.handle('resources/templates/list', (_, call) => ({
    resourceTemplates: host.listResourceTemplates(tenantOf(call)),
  }));
  for (const method of [CALL_TOOL, GET_PROMPT, READ_RESOURCE]) {
    server.handle(method, (params, call) => conversations.carry(call, (party) => forward(method, params, party)));
  }
  server.handle(COMPLETE, (params, call) => forward(COMPLETE, params, { caller: call.caller, parent: call }));
  forwardWatches(
    server,
    (uri) => [...new Set(directory.resources(uri).map(({ backend }) => backend.watches))],
    async (uri, call) => {
      await forward(SUBSCRIBE, { uri }, { caller: call.caller, parent: call });
      return routes.sourceOf(uri, tenantOf(call))?.watches;
    },
  );
  host.onChange((change) => {
    if (change.uri === undefined) return server.listChanged(change.list);
    // Tenants may each have a server of their own with this URI.
    const { uri, server: source } = change;
    server.resourceUpdated(uri, { to: (caller) => routes.sourceOf(uri, tenantOf({ caller }))?.name === source });
  });
  return server;
}

/** A task would outlive the policy and the audit of its call, so no server is told that the caller could take one. */
function withoutTasks(capabilities: ClientCapabilities | undefined): ClientCapabilities | undefined {
  if (!capabilities?.extensions?.[TASKS] && !capabilities?.tasks) return capabilities;
  const { [TASKS]: _, ...extensions } = capabilities.extensions ?? {};
  return { ...capabilities, tasks: undefined, extensions };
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
  const { error, message, action, replacement } = failure;
  if (error) return new RpcError(error.code, error.message, error.data);
  const data = { class: failure.class, code: failure.code, action, outcome: failure.outcome, replacement, callId };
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
