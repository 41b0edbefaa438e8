// A raw HTTP client that shares nothing with the engine, so that tests see exactly what is on the wire.
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished, vi } from 'vitest';

export const MODERN = '2026-07-28';
export const LEGACY = '2025-11-25';
export const HANDSHAKE_REVISIONS = ['2025-03-26', '2025-06-18', LEGACY];
export const VERSION_KEY = 'io.modelcontextprotocol/protocolVersion';
export const CAPABILITIES_KEY = 'io.modelcontextprotocol/clientCapabilities';
export const POST_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

/** A header that is `undefined` is left out. */
export type Headers = Record<string, string | undefined>;

export const until = <T>(check: () => T) => vi.waitUntil(check, { timeout: 10_000, interval: 2 });
export const textOf = (result) => result.content[0].text;
export const rpc = (id, method: string, params?) => ({ jsonrpc: '2.0', id, method, params });

/** A response whose head has arrived. Its body is not read before a test asks for it. */
export class Reply {
  readonly status: number;
  readonly headers: Record<string, any>;
  readonly #response: IncomingMessage;
  readonly #chunks: AsyncIterator<string>;
  #unread = '';

  constructor(response: IncomingMessage) {
    this.status = response.statusCode!;
    this.headers = response.headers;
    this.#response = response.setEncoding('utf8').on('error', () => {});
    this.#chunks = response[Symbol.asyncIterator]();
  }

  async text(): Promise<string> {
    while (await this.#readMore());
    return this.#unread;
  }

  async json(): Promise<any> {
    return JSON.parse(await this.text());
  }

  /** The fields of the next block of an event stream, or nothing at its end. A comment has the name ''. */
  async block(): Promise<Record<string, string> | undefined> {
    while (!this.#unread.includes('\n\n')) if (!(await this.#readMore())) return undefined;
    const end = this.#unread.indexOf('\n\n');
    const lines = this.#unread.slice(0, end).split('\n');
    this.#unread = this.#unread.slice(end + 2);
    return Object.fromEntries(lines.map((line) => /^([^:]*): ?(.*)$/s.exec(line)!.slice(1)));
  }

  /** The next event that holds a message. */
  async event(): Promise<{ id?: string; message: any } | undefined> {
    for (let block = await this.block(); block; block = await this.block()) {
      if (block.data) return { id: block.id, message: JSON.parse(block.data) };
    }
  }

  async message(): Promise<any> {
    return (await this.event())?.message;
  }

  /** All further messages, to the end of the stream. */
  async messages(): Promise<any[]> {
    const all = [];
    for (let message = await this.message(); message; message = await this.message()) all.push(message);
    return all;
  }

  /** The last message, in whichever form it comes. */
  async answer(): Promise<any> {
    return this.headers['content-type'] === 'text/event-stream' ? (await this.messages()).at(-1) : this.json();
  }

  /** The status, and the code and id of the JSON-RPC error. */
  async refusal(): Promise<unknown[]> {
    const { error, id } = await this.json();
    return [this.status, error?.code, id ?? undefined];
  }

  drop(): void {
    this.#response.destroy();
  }

  async #readMore(): Promise<boolean> {
    const { done, value } = await this.#chunks.next();
    this.#unread += value ?? '';
    return !done;
  }
}

export function send(url: string, method: string, headers: Headers = {}, body?, signal?: AbortSignal): Promise<Reply> {
  const present = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
  return new Promise((resolve, reject) => {
    const outgoing = request(url, { method, headers: present, agent: false, signal }, (response) =>
      resolve(new Reply(response)),
    );
    onTestFinished(() => void outgoing.destroy());
    const text = typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body;
    // As bytes, or Node would write the head in the body's encoding.
    outgoing.on('error', reject).end(text && Buffer.from(text));
  });
}

export const post = (url: string, body, headers: Headers = {}, signal?: AbortSignal) =>
  send(url, 'POST', { ...POST_HEADERS, ...headers }, body, signal);

/** A request as 2026-07-28 has it. `headers` and `params._meta` override what is right. */
export function modern(url: string, method: string, params: any = {}, headers: Headers = {}, signal?: AbortSignal) {
  const _meta = { [VERSION_KEY]: MODERN, [CAPABILITIES_KEY]: {}, ...params._meta };
  const mirrored = { 'mcp-protocol-version': MODERN, 'mcp-method': method, 'mcp-name': params.name ?? params.uri };
  return post(url, rpc(7, method, { ...params, _meta }), { ...mirrored, ...headers }, signal);
}

export const echo = (url: string, headers: Headers = {}, text = 'hi') =>
  modern(url, 'tools/call', { name: 'echo', arguments: { text } }, headers);

export const initializing = (protocolVersion = LEGACY, capabilities = {}) =>
  rpc(0, 'initialize', { protocolVersion, capabilities, clientInfo: { name: 'raw', version: '1' } });

/** The requests of one session, to one server. */
export function inSession(url: string, headers: Headers) {
  return {
    id: headers['mcp-session-id']!,
    at: (other: string) => inSession(other, headers),
    with: (more: Headers) => inSession(url, { ...headers, ...more }),
    post: (body, signal?: AbortSignal) => post(url, body, headers, signal),
    request: (method: string, params?, id: unknown = 7) => post(url, rpc(id, method, params), headers),
    call: (name: string, args = {}, id: unknown = 7) =>
      post(url, rpc(id, 'tools/call', { name, arguments: args, _meta: { progressToken: 'p' } }), headers),
    get: (lastEventId?: string) =>
      send(url, 'GET', { accept: 'text/event-stream', ...headers, 'last-event-id': lastEventId }),
    end: () => send(url, 'DELETE', headers),
  };
}

export async function handshake(url: string, { revision = LEGACY, capabilities = {}, headers = {} } = {}) {
  const reply = await post(url, initializing(revision, capabilities), headers);
  if (!(await reply.answer()).result) throw new Error(`initialize got HTTP ${reply.status}`);
  const session = inSession(url, {
    ...headers,
    'mcp-session-id': reply.headers['mcp-session-id'],
    'mcp-protocol-version': revision === '2025-03-26' ? undefined : revision,
  });
  await session.post(rpc(undefined, 'notifications/initialized'));
  return session;
}

/** A POST whose head is sent, and whose body is the test's to write or to withhold. */
export async function unfinishedPost(url: string, headers: Headers) {
  const { port, host, pathname } = new URL(url);
  const socket = connect(Number(port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  const lines = Object.entries({ host, ...POST_HEADERS, ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`POST ${pathname} HTTP/1.1\r\n${lines.join('')}\r\n`);
  let received = '';
  socket.on('data', (chunk) => {
    received += chunk;
  });
  return { socket, response: () => until(() => received.includes('}') && received) };
}
