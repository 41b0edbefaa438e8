import type { Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { Agent, type Dispatcher, Pool, ProxyAgent, fetch as undiciFetch } from 'undici';
import type { HttpSender, ResponseSink } from '../http/client/sender.ts';
import { quote } from '../jsonrpc/text.ts';
import { proxyFor } from './proxy.ts';
import { Utf8Decoder } from './utf8.ts';

/** Our own deadlines decide how long a call or a stream may be quiet. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

/** Plain HTTP is not tunnelled, since many proxies allow CONNECT only to port 443. */
function agentFor(proxy: URL | undefined): Dispatcher {
  return proxy ? new ProxyAgent({ uri: proxy.href, proxyTunnel: false, ...NO_TIMEOUTS }) : new Agent(NO_TIMEOUTS);
}

/** One agent for each proxy. Their idle sockets close by themselves, and keep no process alive. */
const sharedAgents = /* @__PURE__ */ new Map<string | undefined, Dispatcher>();

/** A `fetch` that honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
export const fetchViaProxy = (async (input: string | URL | Request, init?: object) => {
  const proxy = proxyFor(new URL(typeof input === 'object' && 'url' in input ? input.url : input));
  const dispatcher = sharedAgents.get(proxy?.href) ?? agentFor(proxy);
  sharedAgents.set(proxy?.href, dispatcher);
  return undiciFetch(input as string, { ...init, dispatcher });
}) as unknown as typeof fetch;

/** Sends through undici's lowest level, on a pool of connections to one origin that are kept alive. */
export function undiciSender(serverUrl: URL): HttpSender {
  const { origin } = serverUrl;
  const proxy = proxyFor(serverUrl);
  const dispatcher = proxy ? agentFor(proxy) : new Pool(origin);
  return {
    proxy: proxy?.origin,
    // Without this header any coding is allowed, and a proxy that compresses a stream holds its events back.
    headers: { 'accept-encoding': 'identity' },
    fetch: fetchViaProxy,
    send(url, method, headers, body, sink) {
      const handler = new ResponseHandler(sink);
      const path = url.pathname + url.search;
      dispatcher.dispatch({ origin, path, method, headers, body, ...NO_TIMEOUTS }, handler);
      handler.dispatched = true;
      return () => handler.abort();
    },
    close: () => dispatcher.destroy(),
  };
}

/** An empty body is no error, as with a 202 that claims a coding. A body that is cut short fails as JSON. */
function decompressorFor(coding: string): Transform {
  if (coding === 'br') return createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH });
  if (/^(?:x-)?gzip$|^deflate$/.test(coding)) return createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  throw new Error(`its reply has the Content-Encoding ${quote(coding)}, which we cannot read`);
}

class ResponseHandler implements Dispatcher.DispatchHandler {
  dispatched = false;
  /** The sink is dropped when the request is aborted, so that it hears nothing more. */
  #sink: ResponseSink | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #decoder: Utf8Decoder | undefined;
  #decompressor: Transform | undefined;
  #isFirstText = true;

  constructor(sink: ResponseSink) {
    this.#sink = sink;
  }

  abort(): void {
    this.#sink = undefined;
    this.#decompressor?.destroy();
    this.#controller?.abort(new Error('The request was given up'));
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (!this.#sink) this.abort();
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    if (status < 200) return;
    this.#sink?.head(status, (name) => {
      const value = headers[name];
      return Array.isArray(value) ? value.join(name === 'set-cookie' ? '\n' : ', ') : value;
    });
    const coding = `${headers['content-encoding'] ?? 'identity'}`.trim().toLowerCase();
    // Some servers write `none` or a charset here. Only the name of a compression means anything.
    if (/gzip|deflate|br|zstd|compress/.test(coding) && this.#sink) this.#decompress(coding);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.#decompressor) this.#pass(chunk);
    else if (!this.#decompressor.write(chunk)) controller.pause();
  }

  /** The sink counts the text as it comes, and aborts at the size limit, so a small reply cannot unpack into a vast one. */
  #decompress(coding: string): void {
    const fail = (error: unknown): void => {
      const sink = this.#sink;
      this.abort();
      sink?.fail(error, true);
    };
    try {
      this.#decompressor = decompressorFor(coding)
        .on('data', (chunk: Buffer) => this.#pass(chunk))
        .on('drain', () => this.#controller?.resume())
        .on('end', () => this.#sink?.end())
        .on('error', fail);
    } catch (error) {
      fail(error);
    }
  }

  #pass(chunk: Buffer): void {
    this.#decoder ??= new Utf8Decoder();
    const text = this.#decoder.write(chunk);
    if (text === '') return;
    const hasByteOrderMark = this.#isFirstText && text.startsWith('\ufeff');
    this.#isFirstText = false;
    this.#sink?.text(hasByteOrderMark ? text.slice(1) : text);
  }

  onResponseEnd(): void {
    if (this.#decompressor) this.#decompressor.end();
    else this.#sink?.end();
  }

  onResponseError(_: unknown, error: Error): void {
    this.#decompressor?.destroy();
    // A request that undici refuses outright fails before `send` has returned.
    if (this.dispatched) this.#sink?.fail(error, this.#controller !== undefined);
    else queueMicrotask(() => this.onResponseError(_, error));
  }
}
