import type { JsonObject } from '../../../core.ts';
import { isObject, quote } from '../../../extend.ts';
import { readBytes } from '../../auth/common/index.ts';
import { newSecret, Signer } from '../webhooks/signature.ts';

/** The largest body that a server should send. */
export const MAX_BODY_BYTES = 262_144;
const TOLERANCE_SECONDS = 300;
/** The query parameter that says which subscription a POST is for. */
const SLOT = 'mcp-subscription';

/** One POST to a receiver, under any HTTP library. */
export interface ReceivedPost {
  readonly method: string | undefined;
  /** The whole URL, or its path and query. */
  readonly url: string;
  /** Takes a name in lower case. */
  header(name: string): string | null | undefined;
  /** The raw body. Rejects if it has more than `maxBytes`. */
  body(maxBytes: number): Promise<Uint8Array>;
}

/** A body, where there is one, is JSON. */
export interface ReceiverAnswer {
  readonly status: number;
  readonly body?: string;
}

/** Takes a body whose signature is right, and gives the status to answer with. */
type Sink = (body: JsonObject, bytes: number, messageId: string) => number;

/**
 * The end of a client's webhooks. Serve `fetch` at its URL, and give it to `followEvents`. One receiver serves any
 * number of clients and subscriptions in this process.
 */
export class WebhookReceiver {
  readonly #url: URL;
  readonly #slots = new Map<string | null, { signer: Signer; sink: Sink }>();

  /** `url` is where servers reach this receiver. */
  constructor(url: string | URL) {
    if (!URL.canParse(`${url}`)) throw new TypeError(`A webhook receiver needs its URL, and ${quote(url)} is none`);
    this.#url = new URL(url);
  }

  /** The handler for a server on Web standards. */
  readonly fetch = async (request: Request): Promise<Response> => {
    const { status, body } = await this.receive({
      method: request.method,
      url: request.url,
      header: (name) => request.headers.get(name),
      body: (maxBytes) => readBytes(request, maxBytes),
    });
    return new Response(body, { status, headers: body ? { 'content-type': 'application/json' } : {} });
  };

  async receive(post: ReceivedPost): Promise<ReceiverAnswer> {
    if (post.method !== 'POST') return { status: 405 };
    const [id, timestamp, signature] = ['id', 'timestamp', 'signature'].map((name) => post.header(`webhook-${name}`));
    const isFresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS;
    if (!id || !timestamp || !signature || !isFresh) return { status: 400 };
    const slotName = new URLSearchParams(post.url.slice(post.url.indexOf('?') + 1)).get(SLOT);
    const slot = this.#slots.get(slotName);
    // It is for a subscription that has ended, so the server need not try again.
    if (!slot) return { status: 410 };
    const bytes = await post.body(MAX_BODY_BYTES).catch(() => undefined);
    if (!bytes) return { status: 413 };
    if (!(await slot.signer.verify(signature, id, timestamp, bytes))) return { status: 401 };
    const body = parsed(bytes);
    if (!isObject(body)) return { status: 400 };
    if (body.type !== 'verification') return { status: slot.sink(body, bytes.length, id) };
    if (typeof body.challenge !== 'string') return { status: 400 };
    return { status: 200, body: JSON.stringify({ challenge: body.challenge }) };
  }

  /**
   * @internal Makes a place for one subscription. Its URL is its own, since a server takes a second subscription with
   * the same URL and arguments for a refresh of the first, and ignores its cursor.
   */
  open(sink: Sink): { url: string; secret: string; close(): void } {
    const [name, secret] = [crypto.randomUUID(), newSecret()];
    const url = new URL(this.#url);
    url.search += `${url.search ? '&' : ''}${SLOT}=${name}`;
    this.#slots.set(name, { signer: new Signer(secret), sink });
    return { url: url.href, secret, close: () => void this.#slots.delete(name) };
  }
}

function parsed(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}
