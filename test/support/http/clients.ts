// Both of our clients, and a scripted server to hold them against.
import type { ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { ClientOptions } from 'mcp-keel';
import { connect as connectNode } from 'mcp-keel/node';
import { connect as connectWeb } from 'mcp-keel/web';
import { onTestFinished } from 'vitest';
import { listen } from './sites.ts';
import { LEGACY, MODERN } from './wire.ts';

export const CLIENTS = ['undici', 'fetch'] as const;
export const ERAS = [LEGACY, MODERN] as const;

export async function open(
  kind: (typeof CLIENTS)[number],
  { url, headers, auth, fetch }: any,
  options: ClientOptions = {},
) {
  const connect = kind === 'undici' ? connectNode : connectWeb;
  const settings = { ...options, limits: { shutdownGrace: 500, ...options.limits } };
  const client = await connect({ url, headers, auth, fetch }, { name: 'test', version: '1' }, settings);
  onTestFinished(() => client.close());
  return client;
}

export const failure = (promise: Promise<unknown>): Promise<any> =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, and got ${JSON.stringify(value)}`)),
    (error) => error,
  );

export const said = (value: string) => ({ content: [{ type: 'text', text: value }] });
export const answerTo = (id, result = said('ok')) => ({ jsonrpc: '2.0', id, result });
export const errorFor = (id, code: number, message = 'No', data?) => ({
  jsonrpc: '2.0',
  id,
  error: { code, message, data },
});
export const event = (message, id?: string) => `${id ? `id: ${id}\n` : ''}data: ${JSON.stringify(message)}\n\n`;

/** One request to a scripted server. */
export class Visit {
  /** The JSON-RPC method, or else the HTTP one. */
  readonly what: string;
  readonly path: string;
  readonly headers: Record<string, any>;
  readonly body: any;
  readonly response: ServerResponse;
  readonly at = performance.now();

  constructor(request, body: string, response: ServerResponse) {
    this.body = body ? JSON.parse(body) : {};
    this.what = this.body.method ?? request.method;
    this.path = request.url;
    this.headers = request.headers;
    this.response = response;
  }

  reply(status: number, body: unknown = '', headers = {}) {
    const isJson = typeof body !== 'string';
    this.response.writeHead(status, { ...(isJson && { 'content-type': 'application/json' }), ...headers });
    return this.response.end(isJson ? JSON.stringify(body) : body);
  }

  answer(result?, headers = {}) {
    return this.reply(200, answerTo(this.body.id, result), headers);
  }

  /** Opens an event stream, and leaves it open. */
  stream(start = '') {
    this.response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    this.response.write(start);
    return this.response;
  }
}

const capabilities = { tools: { listChanged: true }, resources: { subscribe: true } };
export const welcome = (protocolVersion: string) => ({
  protocolVersion,
  capabilities,
  serverInfo: { name: 'mock', version: '1' },
});

/** A plain server of one revision. The script sees each request first, and takes it by returning something. */
export async function mock(revision: string, script: (visit: Visit, nth: number) => unknown = () => {}) {
  const visits: Visit[] = [];
  const all = (what: string) => visits.filter((visit) => visit.what === what);
  const listening = await listen(async (request, response) => {
    const visit = new Visit(request, await text(request).catch(() => ''), response);
    visits.push(visit);
    const nth = all(visit.what).length;
    if (script(visit, nth)) return;
    if (visit.what === 'GET') visit.reply(405);
    else if (visit.body.id === undefined || !visit.body.method) visit.reply(202);
    else if (visit.what === 'initialize') visit.answer(welcome(revision), { 'mcp-session-id': `s${nth}` });
    else if (visit.what !== 'server/discover') visit.answer();
    else if (revision === MODERN) visit.answer({ supportedVersions: [MODERN], capabilities });
    else visit.reply(400, errorFor(null, -32000, 'Not initialized'));
  });
  return { ...listening, visits, all };
}

/** A scripted server whose script sees only `tools/call`. */
export const mockCalls = (revision: string, script: (visit: Visit, nth: number) => unknown) =>
  mock(revision, (visit, nth) => visit.what === 'tools/call' && script(visit, nth));
