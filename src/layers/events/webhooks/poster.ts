import { invalidParams, quote } from '../../../extend.ts';
import type { DeliveryFailure } from '../protocol.ts';
import { isWrittenPrivate } from './address.ts';
import type { WebhookAnswer, WebhookOptions } from './options.ts';
import type { Signer } from './signature.ts';

const MAX_URL_LENGTH = 2048;

/** Where one subscription's messages go, and what signs them. */
export interface Destination {
  readonly subscriptionId: string;
  readonly url: URL;
  readonly signers: readonly Signer[];
}

/** A body, and the id that it keeps over all attempts. */
export interface Message {
  readonly id: string;
  readonly body: string;
}

/** `type` is that of a body which is no event. */
export function newMessage(body: string, type?: string): Message {
  return { id: `msg_${type ? `${type}_` : ''}${crypto.randomUUID().replaceAll('-', '')}`, body };
}

export function controlMessage(type: string, fields: object): Message {
  return newMessage(JSON.stringify({ type, ...fields }), type);
}

/** Why an attempt has failed, if it has. A redirect is not followed, and counts as the receiver's refusal. */
export function failureOf(answer: WebhookAnswer): DeliveryFailure | undefined {
  if (answer.failure) return answer.failure;
  if (answer.status >= 200 && answer.status < 300) return undefined;
  return answer.status >= 500 ? 'http_5xx' : 'http_4xx';
}

/** Says which URLs may be posted to, and signs and sends single messages. */
export class Poster {
  readonly #send: WebhookOptions['send'];
  readonly #trusted: ReadonlySet<string>;
  readonly #timeoutMs: number;

  constructor(send: WebhookOptions['send'], trustedOrigins: readonly string[], timeoutMs: number) {
    if (typeof send !== 'function') {
      throw new TypeError('webhooks needs the option send, such as webhookSender() of mcp-keel/events/node');
    }
    this.#send = send;
    this.#trusted = new Set(trustedOrigins.map(checkedOrigin));
    this.#timeoutMs = timeoutMs;
  }

  /** Throws for a URL that a caller may not have us post to. */
  admit(text: unknown): URL {
    if (typeof text !== 'string' || text.length > MAX_URL_LENGTH || !URL.canParse(text)) {
      throw invalidParams(`"delivery.url" must be a URL of at most ${MAX_URL_LENGTH} characters`);
    }
    const url = new URL(text);
    if (url.username || url.password) throw invalidParams('"delivery.url" must not hold a user name or password');
    // A `blob:` URL has the origin of the URL inside it.
    if (url.host && this.#trusted.has(url.origin)) return url;
    if (url.protocol !== 'https:') throw invalidParams('"delivery.url" must start with https://');
    if (isWrittenPrivate(url)) throw invalidParams('"delivery.url" must have a public address');
    return url;
  }

  async post(to: Destination, { id, body }: Message, report: (error: unknown) => void): Promise<WebhookAnswer> {
    const { url, signers, subscriptionId } = to;
    try {
      const timestamp = `${Math.floor(Date.now() / 1000)}`;
      const bytes = new TextEncoder().encode(body);
      const signatures = await Promise.all(signers.map((signer) => signer.sign(id, timestamp, bytes)));
      const headers = {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': signatures.join(' '),
        'x-mcp-subscription-id': subscriptionId,
      };
      const trusted = this.#trusted.has(url.origin);
      const answer = await this.#send({ url, headers, body, trusted, timeoutMs: this.#timeoutMs });
      if (answer?.failure || typeof answer?.status === 'number') return answer;
      throw new TypeError('The option send of webhooks must give a status or a failure');
    } catch (error) {
      report(error);
      return { failure: 'connection_refused' };
    }
  }
}

function checkedOrigin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new TypeError(`trustedOrigins has ${quote(text)}, which is no origin such as http://127.0.0.1:4000`);
}
