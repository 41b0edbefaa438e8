import { createParser, type EventSourceMessage, type EventSourceParser } from 'eventsource-parser';
import type { CallOptions } from '../../client/options.ts';
import type { Environment } from '../../engine/environment.ts';
import type { InFlight } from '../../engine/in-flight.ts';
import { isThenable, noop } from '../../engine/maybe.ts';
import type { Outgoing } from '../../engine/outgoing.ts';
import { merge } from '../../jsonrpc/merge.ts';
import { quote } from '../../jsonrpc/text.ts';
import { limitError, McpError } from '../../protocol/errors.ts';
import { foreignCharset, KEEP_ALIVE_HEADER, mediaType, STREAM_TYPE } from '../headers.ts';
import type { AuthorizedRequest, Authorizer } from './authorizer.ts';
import type { CookieJar } from './cookies.ts';
import { authorizerFailure, isAnswerTo, isChallenge, networkFailure, placeOf } from './failures.ts';
import type { HeaderReader, HttpSender, ResponseSink } from './sender.ts';
import { SilenceWatch } from './silence.ts';
import { shownUrl } from './target.ts';

/** What all the trips of one connection share. */
export interface Route {
  readonly env: Environment;
  readonly sender: HttpSender;
  readonly serverUrl: string;
  readonly auth: Authorizer | undefined;
  /** For the authorizer's own requests. */
  readonly fetch: typeof fetch;
  readonly cookies: CookieJar;
  /** Aborts when the connection closes. */
  readonly signal: AbortSignal;
  /** The trips that are under way. */
  readonly trips: InFlight<Trip, Trip>;
}

/** Hears how a trip goes. Exactly one of `responded`, `streamEnded` and `failed` ends it, unless it is aborted. */
export interface TripListener {
  /** Whether the stream only waits for events, so that nothing else would show that it has died. */
  readonly isSubscription?: boolean;
  /** Whether someone waits for it though it has no `Outgoing`, so that the authorizer may ask them to sign in. */
  readonly isAwaited?: boolean;
  /** The final response has begun. */
  opened?(header: HeaderReader, isStream: boolean): void;
  event(event: EventSourceMessage): void;
  retry?(ms: number): void;
  /** A response that is not a stream, whole. */
  responded(status: number, header: HeaderReader, body: string): void;
  /** The stream has ended. An error says that it broke off. */
  streamEnded(error?: McpError): void;
  failed(error: McpError): void;
}

const MAX_REDIRECTS = 5;
const MAX_CHALLENGES = 8;
const MAX_POSTPONEMENTS = 3;
/** Room for the field names around a message in an event. */
const EVENT_OVERHEAD = 1024;
const NO_HEADERS: Readonly<Record<string, string>> = {};

/** One HTTP request, repeated for as long as the server says that it did not run: redirects, challenges, `Retry-After`. */
export class Trip implements ResponseSink {
  url: URL;
  readonly #route: Route;
  readonly #method: string;
  readonly #headers: Record<string, string>;
  readonly #body: string | undefined;
  readonly #listener: TripListener;
  /** The request that waits for it, if any. */
  readonly #request: Outgoing | undefined;
  #credentials = NO_HEADERS;
  #stop = noop;
  #status = 0;
  #header: HeaderReader = noop as HeaderReader;
  #text = '';
  #bytes = 0;
  #endsInCr = false;
  #parser: EventSourceParser | undefined;
  #silence: SilenceWatch | undefined;
  #charset: string | undefined;
  #repeats: { redirects: number; challenges: number; postponements: number } | undefined;

  constructor(
    route: Route,
    url: URL,
    method: string,
    headers: Record<string, string>,
    body: string | undefined,
    listener: TripListener,
    request?: Outgoing,
  ) {
    this.#route = route;
    this.url = url;
    this.#method = method;
    this.#headers = headers;
    this.#body = body;
    this.#listener = listener;
    this.#request = request;
    route.trips.set(this, this);
  }

  start(): this {
    const { auth } = this.#route;
    if (!auth) this.#send(NO_HEADERS);
    else
      this.#authorize(
        () => auth.headers(this.#describe()),
        (credentials) => this.#send(credentials),
      );
    return this;
  }

  abort(): void {
    if (this.#leave()) this.#stop();
  }

  head(status: number, header: HeaderReader): boolean {
    const { auth, env } = this.#route;
    this.#status = status;
    this.#header = header;
    this.#text = '';
    this.#bytes = 0;
    this.#charset = foreignCharset(header('content-type'));
    // A call with headers of its own may be another user's, whose cookies must not go with the other calls.
    const cookies = (this.#request?.options as CallOptions | undefined)?.headers ? undefined : header('set-cookie');
    if (cookies) this.#route.cookies.take(cookies, this.url, env.runtime.date());
    if (auth?.observe && !isChallenge(status, header)) env.guard((read) => auth.observe?.(read), header);
    if (status < 200 || status > 299) return false;
    const listener = this.#listener;
    const isStream = mediaType(header('content-type')) === STREAM_TYPE && status !== 202 && status !== 204;
    if (isStream) {
      this.#parser = createParser({
        maxBufferSize: Math.min(env.limits.maxMessageBytes + EVENT_OVERHEAD, Number.MAX_SAFE_INTEGER),
        onEvent: (event) => this.#isActive && listener.event(event),
        onComment: () => this.#silence?.heardComment(),
        onRetry: (ms) => listener.retry?.(ms),
        onError: ({ type }) => type === 'max-buffer-size-exceeded' && this.#overflow(),
      });
    }
    if (isStream && listener.isSubscription) {
      this.#silence = new SilenceWatch(env, Number(header(KEEP_ALIVE_HEADER)), () => {
        this.#stop();
        this.fail(new Error('its keep-alives have stopped'), true);
      });
    }
    listener.opened?.(header, isStream);
    return isStream;
  }

  grow(bytes: number): boolean {
    this.#bytes += bytes;
    if (this.#bytes > this.#route.env.limits.maxMessageBytes) this.#overflow();
    return this.#isActive;
  }

  text(chunk: string): void {
    this.#silence?.heard();
    // Some servers name another charset by mistake. Only text that could not be read shows that they meant it.
    if (this.#charset && this.#status < 300 && chunk.includes('\ufffd')) {
      this.#giveUp(
        new McpError('protocol', 'answered', `The answer is in the charset ${quote(this.#charset)}, not in UTF-8`),
      );
      return;
    }
    if (chunk !== '') this.#endsInCr = chunk.endsWith('\r');
    if (this.#parser) this.#parser.feed(chunk);
    else {
      this.#text += chunk;
      if (this.#text.length > this.#route.env.limits.maxMessageBytes) this.#overflow();
    }
  }

  end(): void {
    this.#stop = noop;
    if (this.#status >= 300 && this.#repeat()) return;
    // The parser holds back a final CR, in case an LF follows.
    if (this.#endsInCr && this.#isActive) this.#parser?.feed('\n');
    if (!this.#leave()) return;
    if (this.#parser) this.#listener.streamEnded();
    else this.#listener.responded(this.#status, this.#header, this.#text);
  }

  fail(cause: unknown, maybeSent: boolean): void {
    const error = networkFailure(placeOf(this.url, this.#route.sender), cause, maybeSent);
    if (!this.#parser) this.#giveUp(error);
    else if (this.#leave()) this.#listener.streamEnded(error);
  }

  get #isActive(): boolean {
    return this.#route.trips.get(this) !== undefined;
  }

  /** Returns false if it was over already. */
  #leave(): boolean {
    this.#silence?.stop();
    return this.#route.trips.delete(this);
  }

  #send(credentials: Readonly<Record<string, string>>): void {
    this.#credentials = credentials;
    const { cookies, env } = this.#route;
    let headers = credentials === NO_HEADERS ? this.#headers : merge(this.#headers, credentials);
    const cookie = cookies.isEmpty ? '' : cookies.headerFor(this.url, env.runtime.date(), headers.cookie);
    if (cookie) headers = merge(headers, { cookie });
    this.#stop = this.#route.sender.send(this.url, this.#method, headers, this.#body, this);
  }

  #describe(): AuthorizedRequest {
    const { serverUrl, fetch, env } = this.#route;
    return {
      method: this.#method,
      url: this.url.href,
      serverUrl,
      fetch,
      report: (error) => env.report(error),
    };
  }

  /** Waits for the authorizer. That may be waiting for a person, so the request's idle timeout stands still. */
  #authorize<T>(ask: () => T | PromiseLike<T>, next: (value: T) => void): void {
    let value: T | PromiseLike<T>;
    try {
      value = ask();
    } catch (exception) {
      value = Promise.reject(exception);
    }
    if (!isThenable(value)) {
      next(value);
      return;
    }
    const resume = this.#request?.pause() ?? noop;
    Promise.resolve(value)
      .finally(resume)
      .then((later) => this.#isActive && next(later))
      .catch((exception) => this.#giveUp(authorizerFailure(exception)));
  }

  /** Returns true if the response leads to another attempt, or to a failure of its own. */
  #repeat(): boolean {
    const { auth, env, signal } = this.#route;
    const status = this.#status;
    const header = this.#header;
    this.#repeats ??= { redirects: 0, challenges: 0, postponements: 0 };
    const repeats = this.#repeats;
    if (status < 400) return this.#redirect(++repeats.redirects);
    // A handler's own error may come under any status, as when it passes on an API's 429. Only a challenge is surely not one.
    if (header('www-authenticate') === undefined && isAnswerTo(this.#request?.id, this.#text)) return false;
    if (auth && isChallenge(status, header) && ++repeats.challenges <= MAX_CHALLENGES) {
      const background = this.#request === undefined && !this.#listener.isAwaited;
      const challenge = {
        ...this.#describe(),
        status,
        header,
        sent: this.#credentials,
        signal,
        background,
        attempt: repeats.challenges,
      };
      this.#authorize(
        () => auth.challenged(challenge),
        () => this.start(),
      );
      return true;
    }
    const retryAfter = status === 429 || status === 503 ? header('retry-after') : undefined;
    if (retryAfter === undefined || ++repeats.postponements > MAX_POSTPONEMENTS) return false;
    const delay = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - env.runtime.date();
    // A wait that would outlast the request is no use: the caller is better off with the refusal now.
    const patience = Math.min((this.#request?.due ?? Infinity) - env.runtime.now(), env.limits.totalTimeout);
    if (!(delay < patience)) return false;
    this.#stop = env.deadlines.after(delay, () => this.start());
    return true;
  }

  #redirect(count: number): boolean {
    const status = this.#status;
    const location = this.#header('location');
    if (location === undefined || !URL.canParse(location, this.url.href)) return false;
    const to = new URL(location, this.url);
    const keepsMethod = status === 307 || status === 308 || this.#method === 'GET';
    if (keepsMethod && to.origin === this.url.origin && count <= MAX_REDIRECTS) {
      this.url = to;
      this.start();
      return true;
    }
    const why =
      count > MAX_REDIRECTS ? 'too often' : `to ${shownUrl(to)}. Only 307 and 308 within one origin are followed`;
    this.#giveUp(
      new McpError('connection', 'answered', `${shownUrl(this.url)} redirects (HTTP ${status}) ${why}`, { status }),
    );
    return true;
  }

  #overflow(): void {
    this.#giveUp(limitError('The answer', 'maxMessageBytes', this.#route.env.limits.maxMessageBytes, 'answered'));
  }

  #giveUp(error: McpError): void {
    if (!this.#isActive) return;
    this.abort();
    this.#listener.failed(error);
  }
}

/** Whether an event holds a message. */
export function isMessage({ event = 'message', data }: EventSourceMessage): boolean {
  return event === 'message' && data !== '';
}

export function messageParser(onMessage: (text: string) => void): (chunk: string) => void {
  return createParser({ onEvent: (event) => isMessage(event) && onMessage(event.data) }).feed;
}
