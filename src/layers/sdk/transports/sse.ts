import type { ServerResponse } from 'node:http';
import { isObject, messageOf } from '../../../extend.ts';
import type { JSONRPCMessage, MessageExtraInfo, Transport } from '../wire/messages.ts';
import { DEFAULT_MAX_BODY, type RebindingOptions, readBody, refuse, refuseRebinding } from './http-checks.ts';
import { type NodeRequest, NodeRequestInfo, nodeIo } from './node-request.ts';

export type SSEServerTransportOptions = RebindingOptions;

/** A client that has this much unread has stopped reading. */
const MAX_UNREAD = 64 * 1_048_576;

/** The old HTTP+SSE transport: one response carries all that the server writes, and each POST brings a message. */
export class SSEServerTransport implements Transport {
  onclose?: (() => void) | undefined;
  onerror?: ((error: Error) => void) | undefined;
  onmessage?: ((message: JSONRPCMessage, extra?: MessageExtraInfo) => void) | undefined;
  readonly sessionId: string = crypto.randomUUID();
  readonly #endpoint: string;
  readonly #stream: ServerResponse;
  readonly #options: SSEServerTransportOptions;
  #isOpen = false;

  /** `endpoint` is the path to which the client is to POST. */
  constructor(endpoint: string, response: ServerResponse, options: SSEServerTransportOptions = {}) {
    this.#endpoint = endpoint;
    this.#stream = response;
    this.#options = options;
  }

  async start(): Promise<void> {
    if (this.#isOpen) throw new Error('SSEServerTransport is started already. A server does that in connect()');
    this.#isOpen = true;
    const url = new URL(this.#endpoint, 'http://localhost');
    url.searchParams.set('sessionId', this.sessionId);
    this.#stream.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache, no-transform' });
    this.#stream.write(`event: endpoint\ndata: ${url.pathname}${url.search}${url.hash}\n\n`);
    this.#stream.on('close', () => this.close());
  }

  async handlePostMessage(request: NodeRequest, response: ServerResponse, parsedBody?: unknown): Promise<void> {
    const io = nodeIo(request, response, parsedBody);
    if (!this.#isOpen) return refuse(io, 500, 'SSE connection not established');
    if (refuseRebinding(io, this.#options)) return;
    if (!/^application\/json\b/i.test(io.header('content-type') ?? '')) {
      return refuse(io, 400, 'Content-Type must be application/json');
    }
    const body = await readBody(io, DEFAULT_MAX_BODY);
    if (body === undefined) return;
    try {
      const text = typeof body === 'string' ? body : new TextDecoder('utf-8', { fatal: true }).decode(body);
      await this.handleMessage(JSON.parse(text), new NodeRequestInfo(request));
      io.respond(202, [], 'Accepted');
    } catch (error) {
      refuse(io, 400, `Invalid message: ${messageOf(error)}`);
    }
  }

  async handleMessage(message: unknown, extra?: MessageExtraInfo): Promise<void> {
    if (!isObject(message) || message.jsonrpc !== '2.0') throw new Error('it is not JSON-RPC 2.0');
    this.onmessage?.(message as unknown as JSONRPCMessage, extra);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.#isOpen) throw new Error('Not connected');
    if (this.#stream.writableLength > MAX_UNREAD) {
      this.#stream.destroy();
      throw new Error(`The client has left over ${MAX_UNREAD} bytes unread, so its stream was closed`);
    }
    this.#stream.write(`event: message\ndata: ${JSON.stringify(message)}\n\n`);
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#stream.end();
    this.onclose?.();
  }
}
