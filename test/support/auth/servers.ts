import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { Server } from 'mcp-keel';
import { type ProtectOptions, protect } from 'mcp-keel/auth';
import { connect, createNodeHandler } from 'mcp-keel/node';
import { onTestFinished } from 'vitest';

/** An HTTP server on loopback that ends with the test. Its handler is made once its origin is known. */
export async function listen(handlerFor: (origin: string) => RequestListener | Promise<RequestListener>) {
  const http = createServer().listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(http.address() as any).port}`;
  http.on('request', await handlerFor(origin));
  return origin;
}

/** A protected server. `whoami` returns its caller; everything named `write` needs the scope notes:write. */
export async function startNotes(options: Omit<ProtectOptions, 'resource'>) {
  const errors: unknown[] = [];
  const server = new Server({ name: 'notes', version: '1.0.0' }, { onError: (error) => errors.push(error) });
  const writers = { scopes: ['notes:write'] };
  server.tool({ name: 'whoami', inputSchema: { type: 'object' } }, (_args, call) => JSON.stringify(call.caller));
  server.tool({ name: 'write', inputSchema: { type: 'object' } }, () => 'written', writers);
  server.prompt({ name: 'write' }, () => 'written', writers);
  server.resource({ name: 'write', uri: 'notes://write' }, () => 'written', writers);

  let handler: RequestListener;
  const notes = {
    server,
    errors,
    url: '',
    /** The status of every answer at the endpoint. */
    statuses: [] as number[],
    /** Protects the server anew, which also has it forget the tokens that it has seen. */
    reconfigure(changes: Partial<ProtectOptions> = {}) {
      const auth = protect({ resource: notes.url, scopes: ['notes:read'], ...options, ...changes });
      handler = createNodeHandler(server, { auth });
    },
  };
  const origin = await listen(() => (request, response) => {
    if (request.url === '/mcp') response.on('finish', () => notes.statuses.push(response.statusCode));
    handler(request, response);
  });
  notes.url = `${origin}/mcp`;
  notes.reconfigure();
  return notes;
}

/** Our client, closed with the test. */
export async function connectTo(url: string, auth: any, options?: any) {
  const client = await connect({ url, auth }, { name: 'app', version: '1.0.0' }, options);
  onTestFinished(() => client.close());
  return client;
}

export async function callText(client: any, name: string): Promise<string> {
  return (await client.callTool({ name, arguments: {} })).content[0].text;
}

export const whoami = async (client: any) => JSON.parse(await callText(client, 'whoami'));

/** The error of a promise that must reject. */
export const failureOf = (promise: Promise<unknown>): Promise<any> =>
  promise.then(
    () => Promise.reject(new Error('It was expected to fail')),
    (error) => error,
  );
