import { type Decoded, isMcpError, McpError, type RequestId } from '../../core.ts';
import { isObject, messageOf, noop, within } from '../../extend.ts';
import { mirroredHeaders, type RawHttp } from '../../node/index.ts';
import { readMessages } from './read-messages.ts';
import { agreedRevision, messagesIn, statedRevision } from './wire.ts';

/** Where an {@link HttpPipe} puts what comes back. */
export interface PipeSink {
  message(text: string): void;
  /** A POST has ended badly. `unanswered` are its requests; `hadMessages` says whether the server said anything. */
  failed(error: McpError, unanswered: readonly RequestId[], hadMessages: boolean): void;
}

/** How long the pipe waits for the GET stream to open, and for the DELETE that ends a session. */
const PATIENCE_MS = 1000;
const JSON_OR_STREAM = { accept: 'application/json, text/event-stream', 'content-type': 'application/json' };

/** Carries a client's messages over Streamable HTTP, character for character, adding only the headers that they need. */
export class HttpPipe {
  readonly #http: RawHttp;
  readonly #sink: PipeSink;
  readonly #closing = new AbortController();
  /** The session's id and revision. Without a handshake, the revision that a message last stated. */
  readonly #headers: Record<string, string> = {};
  readonly #inputSchemas = new Map<unknown, unknown>();
  /** For each request in flight, a function that cancels it, and returns whether the notification must still be sent. */
  readonly #cancellers = new Map<unknown, () => boolean>();
  readonly #posts = new Set<Promise<void>>();
  #hasHandshake = false;
  /** POSTs can overtake each other, so each waits for the handshake and the notifications before it. */
  #barrier: Promise<void> = Promise.resolve();

  constructor(http: RawHttp, sink: PipeSink) {
    this.#http = http;
    this.#sink = sink;
  }

  send(text: string): void {
    const messages = messagesIn(text);
    const post = this.#barrier.then(() => this.#post(text, messages)).finally(() => this.#posts.delete(post));
    this.#posts.add(post);
    const [first] = messages;
    if (first?.type === 'notification' || methodOf(first) === 'initialize') this.#barrier = post;
  }

  /** Resolves once all that was sent has been answered. */
  async idle(): Promise<void> {
    await Promise.all(this.#posts);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    if (!this.#headers['mcp-session-id']) return;
    const farewell = { method: 'DELETE', headers: this.#headers, signal: AbortSignal.timeout(PATIENCE_MS) };
    await this.#http.send(farewell).catch(noop);
  }

  async #post(body: string, messages: readonly Decoded[]): Promise<void> {
    const first = messages[0] as Decoded;
    const method = methodOf(first);
    const isCancellation = first.type === 'notification' && method === 'notifications/cancelled';
    if (isCancellation && this.#cancellers.get(first.params?.requestId)?.() === false) return;

    const own = new AbortController();
    const abort = () => own.abort();
    if (this.#closing.signal.aborted) return;
    const open = new Set(messages.flatMap((message) => (message.type === 'request' ? [message.id] : [])));
    const cancel = (): boolean => {
      open.delete(first.id as RequestId);
      // Without a handshake, closing the response is the cancellation.
      if (statedRevision(first)) abort();
      return !own.signal.aborted;
    };
    if (first.type === 'request') this.#cancellers.set(first.id, cancel);
    const signal = AbortSignal.any([own.signal, this.#closing.signal]);
    let hadMessages = false;
    try {
      const response = await this.#http.send({ method: 'POST', headers: this.#headersFor(first), body, signal });
      const session = method === 'initialize' && response.headers.get('mcp-session-id');
      if (session) this.#headers['mcp-session-id'] = session;
      await readMessages(response, this.#http.limits.maxMessageBytes, (text) => {
        const received = messagesIn(text);
        // An error page may be JSON without being a message.
        if (!response.ok && received[0]?.type === 'invalid') return;
        for (const each of received) {
          if ((each.type === 'result' || each.type === 'error') && open.delete(each.id as RequestId))
            this.#learn(method, each);
        }
        hadMessages = true;
        this.#sink.message(text);
        // A server may leave this stream open after its answer, which would hold up every later message.
        if (method === 'initialize' && open.size === 0) abort();
      });
      if (method === 'notifications/initialized' && response.ok) await this.#listen();
      if (open.size === 0 && (response.ok || hadMessages)) return;
      const { status } = response;
      const message = `The server answered HTTP ${status}${response.ok ? ' with no answer in it' : ''}`;
      this.#sink.failed(new McpError('connection', 'answered', message, { status }), [...open], hadMessages);
    } catch (cause) {
      const error = isMcpError(cause) ? cause : new McpError('connection', 'unknown', messageOf(cause), { cause });
      if (!signal.aborted) this.#sink.failed(error, [...open], hadMessages);
    } finally {
      if (this.#cancellers.get(first.id) === cancel) this.#cancellers.delete(first.id);
    }
  }

  #headersFor(message: Decoded): Record<string, string> {
    const stated = statedRevision(message);
    if (methodOf(message) === 'initialize' && !stated && !this.#hasHandshake) return JSON_OR_STREAM;
    if (stated && !this.#hasHandshake) this.#headers['mcp-protocol-version'] = stated;
    if (!('method' in message) || (this.#hasHandshake && !stated)) return { ...JSON_OR_STREAM, ...this.#headers };
    const schema = message.method === 'tools/call' ? this.#inputSchemas.get(message.params?.name) : undefined;
    const revision = stated ? { 'mcp-protocol-version': stated } : this.#headers;
    return { ...JSON_OR_STREAM, ...revision, ...mirroredHeaders(message.method, message.params, schema) };
  }

  #learn(method: string | undefined, answer: Decoded): void {
    const agreed = method === 'initialize' && agreedRevision(answer);
    if (agreed) {
      this.#hasHandshake = true;
      this.#headers['mcp-protocol-version'] = agreed;
    }
    const tools = method === 'tools/list' && answer.type === 'result' && isObject(answer.result) && answer.result.tools;
    for (const tool of [tools].flat().filter(isObject)) this.#inputSchemas.set(tool.name, tool.inputSchema);
  }

  /** Opens the optional stream for what a server says outside of any call. */
  async #listen(): Promise<void> {
    const headers = { ...this.#headers, accept: 'text/event-stream' };
    const opening = this.#http.send({ method: 'GET', headers, signal: this.#closing.signal });
    const { maxMessageBytes } = this.#http.limits;
    opening
      .then((response) => (response.ok ? readMessages(response, maxMessageBytes, this.#sink.message) : undefined))
      .catch(noop);
    await within(PATIENCE_MS, opening.catch(noop));
  }
}

function methodOf(message: Decoded | undefined): string | undefined {
  return message && 'method' in message ? message.method : undefined;
}
