import { StringDecoder } from 'node:string_decoder';
import { type Dispatcher, EnvHttpProxyAgent, Pool, fetch as undiciFetch } from 'undici';
import type { HttpSender, ResponseSink } from '../http/client/sender.ts';

/** Our own deadlines decide how long a call or a stream may be quiet. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

let sharedAgent: Dispatcher | undefined;

/** As curl does, this takes a proxy that is written without a scheme. */
function proxyFor(scheme: 'http' | 'https'): string | undefined {
  const proxy = process.env[`${scheme}_proxy`] ?? process.env[`${scheme.toUpperCase()}_PROXY`];
  if (!proxy) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** Plain HTTP is not tunnelled, since many proxies allow CONNECT only to port 443. */
function proxyAgent(options?: typeof NO_TIMEOUTS): Dispatcher {
  return new EnvHttpProxyAgent({
    ...options,
    httpProxy: proxyFor('http'),
    httpsProxy: proxyFor('https'),
    proxyTunnel: false,
  });
}

function fetchThrough(dispatcher: () => Dispatcher): typeof fetch {
  return ((input: string, init?: object) =>
    undiciFetch(input, { ...init, dispatcher: dispatcher() })) as unknown as typeof fetch;
}

/** A `fetch` that honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
export const fetchViaProxy: typeof fetch = /* @__PURE__ */ fetchThrough(() => {
  sharedAgent ??= proxyAgent(NO_TIMEOUTS);
  return sharedAgent;
});

/** Sends through undici's lowest level, on a pool of connections to one origin that are kept alive. */
export function undiciSender({ origin }: URL): HttpSender {
  const dispatcher = (proxyFor('http') ?? proxyFor('https')) ? proxyAgent() : new Pool(origin);
  let ownRequests: Dispatcher | undefined;
  return {
    fetch: fetchThrough(() => {
      ownRequests ??= proxyAgent();
      return ownRequests;
    }),
    send(url, method, headers, body, sink) {
      const handler = new ResponseHandler(sink);
      const path = url.pathname + url.search;
      dispatcher.dispatch({ origin, path, method, headers, body, ...NO_TIMEOUTS }, handler);
      handler.dispatched = true;
      return () => handler.abort();
    },
    async close() {
      const closing = [dispatcher.destroy(), ownRequests?.destroy()];
      // An authorizer may still use `fetch`, to revoke its tokens at a sign-out.
      ownRequests = undefined;
      await Promise.all(closing);
    },
  };
}

class ResponseHandler implements Dispatcher.DispatchHandler {
  dispatched = false;
  /** Gone once there is nothing more to tell it. */
  #sink: ResponseSink | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #decoder: StringDecoder | undefined;
  #isFirstText = true;

  constructor(sink: ResponseSink) {
    this.#sink = sink;
  }

  abort(): void {
    this.#sink = undefined;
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
      return Array.isArray(value) ? value.join(', ') : value;
    });
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#decoder ??= new StringDecoder();
    const text = this.#decoder.write(chunk);
    if (text === '') return;
    const hasByteOrderMark = this.#isFirstText && text.startsWith('\ufeff');
    this.#isFirstText = false;
    this.#sink?.text(hasByteOrderMark ? text.slice(1) : text);
  }

  onResponseEnd(): void {
    this.#sink?.end();
  }

  onResponseError(_: unknown, error: Error): void {
    // A request that undici refuses outright fails before `send` has returned.
    if (this.dispatched) this.#sink?.fail(error, this.#controller !== undefined);
    else queueMicrotask(() => this.onResponseError(_, error));
  }
}
