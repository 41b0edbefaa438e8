import { onAbort } from '../engine/abort.ts';
import { type EngineOptions, Environment } from '../engine/environment.ts';
import { InFlight } from '../engine/in-flight.ts';
import type { Limits } from '../engine/limits.ts';
import { noop } from '../engine/maybe.ts';
import { CookieJar } from '../http/client/cookies.ts';
import { checkedHeaders, type HttpTarget, parseServerUrl } from '../http/client/target.ts';
import { type Route, Trip } from '../http/client/trip.ts';
import { naming, userAgent } from '../http/client/user-agent.ts';
import type { Implementation } from '../protocol/types/index.ts';
import { fetchSender } from '../web/fetch-sender.ts';

/** One request to a server's URL. The body is given whole, since a redirect or a sign-in sends it again. */
export interface RawRequest {
  readonly method: string;
  /** With names in lower case. With `authorization` among them, the target's `auth` is not asked. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | undefined;
  /** Aborts the request, and the reading of its response. */
  readonly signal: AbortSignal;
}

/** The options of `rawHttp`. `Retry-After` is waited for only if it is shorter than `limits.totalTimeout`. */
export type RawHttpOptions = Pick<EngineOptions, 'limits' | 'onError'>;

/** Sends requests as a client does, with its credentials, cookies and redirects, and leaves the responses unread. */
export interface RawHttp {
  readonly limits: Limits;
  /** Resolves with the last response, of any status. Rejects with an `McpError`, or with the reason of the signal. */
  send(request: RawRequest): Promise<Response>;
}

/** `defaultFetch` is used unless the target has a `fetch` of its own. */
export function createRawHttp(
  target: HttpTarget,
  info: Implementation,
  options: RawHttpOptions,
  defaultFetch: typeof globalThis.fetch,
): RawHttp {
  const url = parseServerUrl(target.url);
  const targetHeaders = checkedHeaders(target.headers);
  const agent = userAgent(info);
  const fetch = target.fetch ?? defaultFetch;
  const env = new Environment(options);
  const shared = { env, serverUrl: `${target.url}`, fetch: naming(agent, fetch), cookies: new CookieJar() };

  const send = ({ method, headers, body, signal }: RawRequest): Promise<Response> => {
    let stopWatching = noop;
    return new Promise<Response>((resolve, reject) => {
      signal.throwIfAborted();
      let latest: Response;
      // The trip reads a refusal whole, to decide whether to try again. Of a success it gets only the head.
      const sender = fetchSender(async (input, init) => {
        latest = await fetch(input, { ...init, body, signal: AbortSignal.any([signal, init?.signal as AbortSignal]) });
        return latest.ok ? new Response(null, latest) : latest;
      });
      const finish = (text = ''): void => resolve(latest.ok ? latest : new Response(text || null, latest));
      const auth = 'authorization' in headers ? undefined : target.auth;
      const route: Route = { ...shared, sender, auth, signal, trips: new InFlight() };
      const trip = new Trip(route, url, method, { ...agent, ...headers, ...targetHeaders }, undefined, {
        isAwaited: method === 'POST',
        event: noop,
        responded: (_status, _header, text) => finish(text),
        streamEnded: () => finish(),
        // A redirect that is not followed is a response like any other.
        failed: (error) => (error.kind === 'connection' && error.outcome === 'answered' ? finish() : reject(error)),
      });
      stopWatching = onAbort(signal, () => {
        trip.abort();
        reject(signal.reason);
      });
      trip.start();
    }).finally(() => stopWatching());
  };
  return { limits: env.limits, send };
}
