import type { AuthorizedRequest, JsonObject } from '../../core.ts';
import { isObject, messageOf, quote, timerDelay } from '../../extend.ts';
import { type Depth, depthsOf, isLoopback, readText, systemResolver } from '../auth/common/index.ts';
import type { OAuthOptions } from './options.ts';
import { problem, reportTo, shown } from './problem.ts';

/** What a client's connection lends to its authorizer. */
export type Connection = Pick<AuthorizedRequest, 'fetch' | 'report'>;

/** A response, read to its end. */
export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  /** Absent unless it is a JSON object. Members that were null are left out. */
  readonly body: JsonObject | undefined;
}

const MAX_BODY_BYTES = 1024 * 1024;
const MAX_REDIRECTS = 3;

/** Every request that the layer makes, and the rules on where one may go. */
export class Network {
  readonly options: OAuthOptions;
  readonly #connection: Connection | undefined;

  constructor(options: OAuthOptions, connection?: Connection) {
    this.options = options;
    this.#connection = connection;
  }

  /** Passes on a failure that no caller waits for. */
  report(error: unknown): void {
    reportTo(this.options.onError ?? this.#connection?.report, error);
  }

  /** Parses a URL that the party at `namedBy` gave as its `what`, and throws unless it is safe to go there. */
  async check(what: string, value: unknown, namedBy: URL): Promise<URL> {
    const url = typeof value === 'string' && URL.canParse(value) ? new URL(value) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw problem(`The ${what} from ${namedBy.origin} is not a plain HTTPS URL: ${quote(value)}. Tell its operator.`);
    }
    if (this.options.trustedOrigins?.includes(url.origin)) return url;
    const advice = `If you trust it, add ${quote(url.origin)} to trustedOrigins.`;
    if (url.protocol === 'http:' && !(isLoopback(url) && isLoopback(namedBy))) {
      throw problem(`The ${what} ${shown(url)} is plain HTTP, which would expose credentials. ${advice}`);
    }
    if (url.origin === namedBy.origin) return url;
    const [target, source] = await Promise.all([this.#depthsOf(url), this.#depthsOf(namedBy)]);
    if (Math.max(...target) <= Math.min(...source)) return url;
    throw problem(`The ${what} ${shown(url)} is at a more private address than ${namedBy.origin}. ${advice}`);
  }

  /** Sends one request to a URL that has been checked. Trouble that may pass is thrown as transient. */
  async send(url: string | URL, init: RequestInit): Promise<Reply> {
    const send = this.options.fetch ?? this.#connection?.fetch ?? fetch;
    const signal = AbortSignal.timeout(timerDelay(this.options.requestTimeout ?? 30_000));
    let reply: Reply;
    try {
      const response = await send(String(url), { ...init, redirect: 'manual', signal });
      reply = { status: response.status, headers: response.headers, body: await readObject(response) };
    } catch (error) {
      const cause = signal.aborted ? 'no answer within requestTimeout' : messageOf((error as Error)?.cause ?? error);
      throw problem(`the request to ${shown(url)} failed (${quote(cause)})`, { transient: true });
    }
    if (reply.status < 500 && reply.status !== 429 && reply.status !== 408) return reply;
    throw problem(`${shown(url)} answered HTTP ${reply.status}`, { transient: true });
  }

  /** The JSON document at a checked URL, or nothing if there is none. Each redirect is checked in turn. */
  async document(start: URL): Promise<JsonObject | undefined> {
    let url = start;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { status, headers, body } = await this.send(url, { headers: { accept: 'application/json' } });
      const location = status >= 300 && status < 400 && headers.get('location');
      if (!location || !URL.canParse(location, url.href)) return status === 200 ? body : undefined;
      url = await this.check('redirect', new URL(location, url).href, url);
    }
    return undefined;
  }

  #depthsOf(url: URL): Promise<Depth[]> {
    const { resolve = systemResolver } = this.options;
    return depthsOf(url, async (hostname) => {
      try {
        return await resolve(hostname);
      } catch (error) {
        this.report(error);
        return [];
      }
    });
  }
}

async function readObject(response: Response): Promise<JsonObject | undefined> {
  const text = await readText(response, MAX_BODY_BYTES);
  // Drafts of OAuth had token replies as a form, and some issuers still send one.
  if (response.headers.get('content-type')?.startsWith('application/x-www-form-urlencoded'))
    return Object.fromEntries(new URLSearchParams(text));
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? Object.fromEntries(Object.entries(value).filter((entry) => entry[1] !== null)) : undefined;
  } catch {
    return undefined;
  }
}
