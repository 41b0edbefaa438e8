// Peers that speak the wire format by hand, so that a test can say what the engine never would.
import type { AttachOptions, ClientOptions, Server } from 'mcp-keel';
import { onTestFinished } from 'vitest';
import { CLIENT_INFO, MODERN, newClient, type Revision, SERVER_INFO } from './harness.ts';

export const META = 'io.modelcontextprotocol/';

const toText = (message: any) =>
  typeof message === 'string'
    ? message
    : JSON.stringify(Array.isArray(message) ? message.map(enveloped) : enveloped(message));

const enveloped = (message: object) => ({ jsonrpc: '2.0', ...message });

export const modernMeta = (capabilities = {}) => ({
  [`${META}protocolVersion`]: MODERN,
  [`${META}clientCapabilities`]: capabilities,
});

/** A call of a tool that needs no handshake before it, as text with no newline. */
export const callLine = (id: number, name: string, args?: object) =>
  toText({ id, method: 'tools/call', params: { name, arguments: args, _meta: modernMeta() } });

export const initialize = (protocolVersion: string, capabilities = {}) => ({
  id: 'init',
  method: 'initialize',
  params: { protocolVersion, capabilities, clientInfo: CLIENT_INFO },
});

export const cancellation = (requestId: unknown) => ({ method: 'notifications/cancelled', params: { requestId } });

/** A client's end of a pipe. Given a revision with a handshake, it has made that. */
export function rawClient(server: Server<any>, revision?: Revision, options?: AttachOptions) {
  const lines: string[] = [];
  const link = server.attach((line) => void lines.push(line), options);
  onTestFinished(() => link.abort());
  /** What the server has written since the last call. */
  const take = (): any[] => lines.splice(0).map((line) => JSON.parse(line));
  /** Writes a message or any text, and gives what the server has written so far. */
  const send = (message: any) => {
    link.receive(toText(message));
    return take();
  };
  /** Like `send`, for a request in the manner of the revision. */
  const request = (id: unknown, method: string, params?: any) =>
    send({
      id,
      method,
      params: revision === MODERN ? { ...params, _meta: { ...modernMeta(), ...params?._meta } } : params,
    });
  if (revision && revision !== MODERN) {
    send(initialize(revision));
    send({ method: 'notifications/initialized' });
  }
  return { link, lines, take, send, request };
}

const EVERYTHING = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

/** For each method, its result. A method that is left out, or gives `undefined`, gets no answer. */
type Script = Record<string, (params: any, message: any) => unknown>;

/** A client that is not connected yet, and the server's end of its pipe. */
export function unconnected(script: Script, options?: ClientOptions) {
  const client = newClient(options);
  /** What the client has written. */
  const received: any[] = [];
  const send = (message: any) => link.receive(toText(message));
  const link = client.attach((line) => {
    const message = JSON.parse(line);
    received.push(message);
    const result: any = script[message.method]?.(message.params, message);
    if (result === undefined) return;
    queueMicrotask(() => send({ id: message.id, ...(result?.error ? result : { result }) }));
  });
  onTestFinished(() => link.abort());
  return { client, link, received, send };
}

/** A connected client, and a server that declares everything and answers from a script. */
export async function rawServer(revision: Revision, script: Script = {}, options?: ClientOptions) {
  const peer = unconnected(
    {
      initialize: () => ({ protocolVersion: revision, capabilities: EVERYTHING, serverInfo: SERVER_INFO }),
      'server/discover': () => ({ supportedVersions: [revision], capabilities: EVERYTHING }),
      ...script,
    },
    { revisions: [revision], ...options },
  );
  await peer.client.connect();
  peer.received.length = 0;
  return peer;
}
