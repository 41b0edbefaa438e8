import type { Call } from '../../engine/call.ts';
import type { Reply } from '../../engine/reply.ts';
import type { Requests } from '../../engine/requests.ts';
import { METHOD_NOT_FOUND } from '../../jsonrpc/errors.ts';
import { BUSY, HEADER_MISMATCH, McpError, MISSING_CAPABILITY, UNSUPPORTED_REVISION } from '../../protocol/errors.ts';
import type { ServerTerms } from '../../server/terms.ts';
import { JSON_TYPE, STREAM_TYPE } from '../headers.ts';
import type { Exchange } from './exchange.ts';
import type { Site } from './site.ts';

/** The calls of all who have neither a session nor a caller. Only the server's own cap applies to them. */
const ANONYMOUS = '';
/** How long a client should wait before it resumes a stream that broke. */
const RETRY_MS = 1000;

export function streamKey(sessionKey: string, streamId: string): string {
  return `${streamId}:${sessionKey}`;
}

function statusOf(code: number | undefined, handshake: boolean): number {
  if (code === BUSY) return 503;
  // With a handshake, 404 would mean a lost session.
  if (code === undefined || handshake) return 200;
  if (code === METHOD_NOT_FOUND) return 404;
  return code === HEADER_MISMATCH || code === MISSING_CAPABILITY || code === UNSUPPORTED_REVISION ? 400 : 200;
}

/** The reply that is one POST: a JSON answer, unless there is something to stream first. */
export class PostReply implements Reply {
  readonly #site: Site;
  readonly #exchange: Exchange;
  readonly #terms: ServerTerms;
  readonly #sessionKey: string | undefined;
  /** Set once events are being kept for resumption. */
  #stream: { readonly id: string; readonly key: string; count: number } | undefined;
  #isWatching = false;

  constructor(site: Site, exchange: Exchange, terms: ServerTerms, sessionKey?: string) {
    this.#site = site;
    this.#exchange = exchange;
    this.#terms = terms;
    this.#sessionKey = sessionKey;
  }

  get load(): number {
    const key = this.#peerKey;
    return key === ANONYMOUS ? 0 : this.#site.peers.load(key);
  }

  get requests(): Requests | undefined {
    // A client that has gone before there was a stream has nothing to resume, so no question could reach it.
    const canAsk = this.#sessionKey !== undefined && this.#openStream();
    return canAsk ? this.#site.peers.requestsOf(this.#peerKey) : undefined;
  }

  backlog(): number {
    return this.#exchange.backlog();
  }

  send(text: string): void {
    if (this.#openStream()) this.#event(text);
  }

  hold(call: Call): void {
    const { peers, host } = this.#site;
    peers.obtain(this.#peerKey).calls.set(call, call);
    if (this.#isWatching) return;
    this.#isWatching = true;
    // A response that stays silent for long becomes a stream, so that proxies see signs of life.
    this.#exchange.watch(
      () => this.#openStream(),
      (byClient) => {
        if (!byClient || this.#terms.revision.handshake) return;
        host.abort(call, new McpError('cancelled', 'unknown', 'The client closed the response'), false);
      },
    );
    if (this.#site.closing) call.windDown?.();
  }

  release(call: Call): void {
    const { peers } = this.#site;
    peers.obtain(this.#peerKey).calls.delete(call);
    peers.tidy(this.#peerKey);
  }

  answer(text: string | undefined, code?: number): void {
    const exchange = this.#exchange;
    if (exchange.state === 'waiting') {
      const status = statusOf(code, this.#terms.revision.handshake);
      if (text !== undefined && (status !== 200 || exchange.accepts(JSON_TYPE))) exchange.respond(status, text);
      else if (!exchange.accepts(STREAM_TYPE)) exchange.respond(202);
    }
    if (text !== undefined && (exchange.state !== 'ended' || this.#stream)) this.#event(text);
    if (this.#stream) this.#site.streams.close(this.#stream.key, exchange.state === 'streaming');
    exchange.endStream();
  }

  disconnect(retryMs: number): void {
    if (!this.#terms.revision.primesStreams || this.#sessionKey === undefined || !this.#openStream()) return;
    this.#exchange.line(`retry: ${Math.max(Math.round(retryMs) || 0, 0)}`);
    this.#exchange.endStream();
  }

  get #peerKey(): string {
    const { caller } = this.#terms.origin;
    return this.#sessionKey ?? (caller ? `caller:${caller.id}` : ANONYMOUS);
  }

  /** Returns whether events can reach the client, now or when it resumes. */
  #openStream(): boolean {
    const exchange = this.#exchange;
    if (exchange.state !== 'waiting') return exchange.state === 'streaming' || this.#stream !== undefined;
    if (!exchange.accepts(STREAM_TYPE) || this.#isOpening) return false;
    exchange.openStream();
    if (this.#sessionKey === undefined) return true;
    const id = this.#site.uniqueId();
    this.#stream = { id, key: streamKey(this.#sessionKey, id), count: 0 };
    this.#site.streams.open(this.#stream.key);
    if (this.#terms.revision.primesStreams) exchange.event('', `${id}.0`, RETRY_MS);
    return true;
  }

  /** The head of the answer to `initialize` must wait for the session id. */
  get #isOpening(): boolean {
    return this.#terms.revision.handshake && this.#sessionKey === undefined && this.#site.hasSessions;
  }

  #event(text: string): void {
    const stream = this.#stream;
    if (stream) this.#site.streams.append(stream.key, text);
    this.#exchange.event(text, stream && `${stream.id}.${++stream.count}`);
  }
}
