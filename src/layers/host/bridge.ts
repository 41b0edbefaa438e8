// One server behind another transport or era, with nothing renamed and nothing governed.

import { hasHandshake } from '../../extend.ts';
import {
  type ClientOptions,
  ErrorCode,
  type Implementation,
  isMcpError,
  type JsonObject,
  type LogMessage,
  RpcError,
  Server,
  type ServerOptions,
  type Tool,
} from '../../index.ts';
import type { Target } from '../../node/index.ts';
import { Conversations, partyOf } from './conversation.ts';
import { failureOf } from './failure.ts';
import { DEFAULT_INFO } from './options.ts';
import type { Party } from './party.ts';
import { anyQuestion } from './questions.ts';
import { Relay } from './relay.ts';
import { CALL_TOOL, GET_PROMPT, READ_RESOURCE } from './routes.ts';
import { forwardWatches, Watches } from './watches.ts';

/** How {@link createBridge} speaks to each side. */
export interface BridgeOptions {
  /** How the bridge names itself to the server. To its own clients it has the server's name. */
  info?: Implementation;
  /** For the side that faces the server, and the side that faces clients. */
  client?: Pick<ClientOptions, 'revisions' | 'limits' | 'trace' | 'tracePayloads' | 'onError' | 'onNoise'>;
  server?: ServerOptions;
  /** Gets the server's log messages that are not known to belong to one client's request. */
  onLog?(message: LogMessage): void;
}

/** A server that stands for another. */
export interface Bridge {
  /** Serve this on any transport. */
  readonly server: Server;
  /** Ends the connection to the server behind it. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Each connection has its own of these, so they are not passed on. */
const OWN_NOTIFICATION = /^notifications\/(?:initialized|cancelled|progress)$/;

/**
 * Connects to a server, and gives one that passes everything on to it. It throws if the server cannot be reached.
 *
 * @example await serveHttp((await createBridge({ command: 'node', args: ['server.js'] })).server, { port: 3000 });
 */
export async function createBridge(target: Target | Server, options: BridgeOptions = {}): Promise<Bridge> {
  let front: Server | undefined;
  const relay = new Relay(options.info ?? DEFAULT_INFO, {
    ...options.client,
    // What the server returns is its clients' to judge.
    validator: false,
    capabilities: anyQuestion(true),
    mayAsk: () => true,
    onListChanged: (list) => front?.listChanged(list),
    onStrayLog: (message) => options.onLog?.(message),
  });
  const { client } = relay;
  const { revision, server: behind } = await relay.open(target);
  const { tools, prompts, resources } = behind.capabilities;
  /** The input schemas that have passed through, so that the headers which mirror arguments can be checked. */
  const schemas = new Map<string, JsonObject>();
  const server = new Server(
    { ...behind.info, name: `${behind.info?.name ?? 'unnamed'}`, version: `${behind.info?.version ?? ''}` },
    {
      instructions: client.instructions,
      inputSchemaOf: (name) => schemas.get(name),
      ...options.server,
      // The engine would otherwise promise news that the server does not give.
      capabilities: {
        ...behind.capabilities,
        ...(tools && { tools: { listChanged: false, ...tools } }),
        ...(prompts && { prompts: { listChanged: false, ...prompts } }),
        ...(resources && { resources: { listChanged: false, subscribe: false, ...resources } }),
      },
    },
  );
  front = server;

  const forward = (method: string, params: JsonObject, party: Party): Promise<JsonObject> =>
    relay.send(method, params, party).catch((error) => {
      if (!isMcpError(error)) throw error;
      if (error.code !== undefined) throw new RpcError(error.code, error.message, error.data);
      const { kind, outcome } = error;
      if (kind === 'connection' || kind === 'auth') server.report(error);
      const code = kind === 'not-negotiated' ? ErrorCode.MethodNotFound : ErrorCode.InternalError;
      // The error's own message has the server's address, which may hold a key, and its stderr.
      throw new RpcError(code, failureOf(error, false, false).message, { kind, outcome });
    });
  // A newer server's questions are results, which pass through here like any other, with its state untouched.
  server.handle('*', (params, call) => {
    if (call.method === 'tools/list') {
      return forward(call.method, params, partyOf(call)).then((page) => {
        if (params.cursor == null) schemas.clear();
        for (const { name, inputSchema } of page.tools as Tool[]) schemas.set(name, inputSchema);
        return page;
      });
    }
    if (call.id !== undefined) return forward(call.method, params, partyOf(call));
    return OWN_NOTIFICATION.test(call.method) ? undefined : client.notify(call.method, params).catch(() => undefined);
  });
  if (hasHandshake(revision)) {
    const conversations = new Conversations(server.limits.stateLifetime);
    const methods = [tools && CALL_TOOL, prompts && GET_PROMPT, resources && READ_RESOURCE];
    for (const method of methods.filter((each) => typeof each === 'string')) {
      server.handle(method, (params, call) => conversations.carry(call, (party) => forward(method, params, party)));
    }
  }
  const watches = new Watches((uri) => server.resourceUpdated(uri));
  watches.moveTo(client);
  forwardWatches(
    server,
    () => [watches],
    async () => watches,
  );
  const close = () => relay.close();
  return { server, close, [Symbol.asyncDispose]: close };
}
