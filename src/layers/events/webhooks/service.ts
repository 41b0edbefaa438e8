import { type Caller, type JsonObject, RpcError, type ServerCall } from '../../../core.ts';
import {
  canonicalJson,
  errorForPeer,
  exceedsBytes,
  invalidParams,
  isObject,
  positiveNumbers,
  toBase64,
} from '../../../extend.ts';
import { EventsErrorCode, type SubscribeResult, type SubscriptionParams } from '../protocol.ts';
import type { EventType } from '../server/event-type.ts';
import { cursorOf } from '../server/log.ts';
import { argumentsOf, numberOf, startOf } from '../server/params.ts';
import type { EventStore, StoredWebhook, WebhookLeader, WebhookRecord, WebhookStore } from '../store.ts';
import { Courier, type Route } from './courier.ts';
import { memoryWebhooks } from './memory-store.ts';
import type { WebhookOptions } from './options.ts';
import { Poster } from './poster.ts';
import { bytesOfSecret, Signer } from './signature.ts';
import { Verifier } from './verifier.ts';

const DEFAULT_NUMBERS = {
  ttlMs: 3_600_000,
  timeoutMs: 5000,
  concurrency: 8,
  maxSubscriptions: 10_000,
  maxSubscriptionsPerCaller: 100,
};
const DEFAULT_RETRY_DELAYS = [2000, 15_000, 60_000, 300_000];
const SHORTEST_TTL_MS = 1000;
const LONGEST_TTL_MS = 365 * 86_400_000;
/** How long the secret before a rotation goes on signing. */
const ROTATION_MS = 300_000;
const MAX_ARGUMENT_BYTES = 16_384;

/** What tells one subscription from all others. */
type Key = Pick<WebhookRecord, 'id' | 'caller' | 'arguments'> & { readonly url: URL };

/** Serves `events/subscribe` and `events/unsubscribe`, and keeps a courier for each subscription that it leads. */
export class Webhooks {
  readonly #numbers: typeof DEFAULT_NUMBERS;
  readonly #retryDelaysMs: readonly number[];
  readonly #shared: EventStore | undefined;
  readonly #poster: Poster;
  readonly #verifier: Verifier;
  readonly #served = new Map<EventType, { store: WebhookStore; couriers: Map<string, Courier> }>();

  constructor(options: WebhookOptions, shared: EventStore | undefined) {
    const { send, trustedOrigins = [], retryDelaysMs = DEFAULT_RETRY_DELAYS, ...chosen } = options;
    if (!Array.isArray(trustedOrigins)) throw new TypeError('trustedOrigins must be an array');
    if (!Array.isArray(retryDelaysMs) || !retryDelaysMs.every((delay) => Number.isFinite(delay) && delay >= 0)) {
      throw new TypeError('retryDelaysMs must be an array of numbers, each 0 or more');
    }
    this.#numbers = positiveNumbers(DEFAULT_NUMBERS, chosen);
    this.#retryDelaysMs = retryDelaysMs;
    this.#shared = shared;
    this.#poster = new Poster(send, trustedOrigins, this.#numbers.timeoutMs);
    this.#verifier = new Verifier(this.#poster, this.#numbers.ttlMs);
  }

  serve(type: EventType): void {
    const couriers = new Map<string, Courier>();
    const leader: WebhookLeader = {
      take(id, stored) {
        const courier = couriers.get(id);
        if (stored && courier?.serves(stored.record)) return courier.renew(stored.record);
        courier?.stop();
        couriers.delete(id);
        if (stored && !type.end) couriers.set(id, new Courier(route, stored));
      },
      resign() {
        for (const courier of couriers.values()) courier.stop();
        couriers.clear();
      },
    };
    const store = this.#shared?.webhooks(type.descriptor.name, leader) ?? memoryWebhooks(leader);
    const { concurrency } = this.#numbers;
    const route: Route = { type, store, poster: this.#poster, retryDelaysMs: this.#retryDelaysMs, concurrency };
    this.#served.set(type, { store, couriers });
  }

  /** With a reason, the subscriptions end. Without one, they are left to another replica. */
  async withdraw(type: EventType, reason: RpcError | undefined): Promise<void> {
    const served = this.#served.get(type);
    if (!served) return;
    this.#served.delete(type);
    const error = errorForPeer(reason);
    await Promise.all(
      [...served.couriers.values()].map((courier) => (error ? courier.terminate(error) : courier.stop())),
    );
    await served.store.close();
  }

  async subscribe(type: EventType, params: SubscriptionParams, call: ServerCall): Promise<SubscribeResult> {
    const { id, caller, url, arguments: args } = await this.#keyOf(params, call);
    const { mode, secret } = params.delivery as JsonObject;
    if (mode !== 'webhook') throw invalidParams('"delivery.mode" must be "webhook"');
    if (typeof secret !== 'string' || !bytesOfSecret(secret)) {
      throw invalidParams('"delivery.secret" must be whsec_ and the Base64 of 24 to 64 bytes');
    }
    const wanted = Math.max(numberOf(params, 'ttlMs') ?? Infinity, SHORTEST_TTL_MS);
    await type.admit(args, caller);
    await type.log.catchUp();
    // "From now" is from before the challenge, which may take seconds.
    const start = startOf(params, type.log);
    const known = await this.#liveOne(type, id);
    if (!known) {
      const to = { subscriptionId: id, url, signers: [new Signer(secret)] };
      await this.#verifier.verify(caller.id, to, (error) => type.report(error));
    }
    const now = Date.now();
    const ttlMs = Math.min(wanted, this.#numbers.ttlMs, LONGEST_TTL_MS);
    // As with a stream, nothing is sent on the strength of credentials that have run out.
    const expiresAt = Math.floor(Math.min(now + ttlMs, caller.expiresAt ?? Infinity));
    const old = known?.record;
    const previous = old && old.secret !== secret ? { secret: old.secret, until: now + ROTATION_MS } : old?.previous;
    const record = {
      id,
      caller,
      arguments: args,
      url: url.href,
      secret,
      previous,
      createdAt: old?.createdAt ?? now,
      expiresAt,
    };
    const progress = known?.progress ?? { cursor: cursorOf(start.epoch, start.index), status: { active: true } };
    const option = await this.#storeOf(type).put({ record, progress }, this.#numbers);
    if (option) {
      const max = this.#numbers[option];
      const message = `The number of webhook subscriptions is at the limit of ${max} (${option})`;
      throw new RpcError(EventsErrorCode.ResourceExhausted, message, { limit: 'subscriptions', max });
    }
    return {
      id,
      refreshBefore: new Date(expiresAt).toISOString(),
      cursor: progress.cursor,
      truncated: known ? progress.owesGap === true : start.truncated,
      deliveryStatus: known && progress.status,
    };
  }

  async unsubscribe(type: EventType, params: SubscriptionParams, call: ServerCall): Promise<void> {
    const { id } = await this.#keyOf(params, call);
    if (await this.#storeOf(type).delete(id)) return;
    throw new RpcError(EventsErrorCode.NotFound, 'The caller has no such subscription', { kind: 'subscription' });
  }

  #storeOf(type: EventType): WebhookStore {
    type.requireServed();
    return this.#served.get(type)?.store as WebhookStore;
  }

  /** One that has lapsed is deleted, so that the new one starts from the client's cursor. */
  async #liveOne(type: EventType, id: string): Promise<StoredWebhook | undefined> {
    const stored = await this.#storeOf(type).get(id);
    if (!stored || stored.record.expiresAt > Date.now()) return stored;
    await this.#storeOf(type).delete(id, stored.record.expiresAt);
    return undefined;
  }

  async #keyOf(params: SubscriptionParams, { caller }: { caller: Caller | undefined }): Promise<Key> {
    if (!caller) throw new RpcError(EventsErrorCode.Forbidden, 'Webhooks are only for callers that are signed in');
    if (!isObject(params.delivery)) throw invalidParams('"delivery" must be an object');
    const url = this.#poster.admit(params.delivery.url);
    const args = argumentsOf(params);
    const canonical = canonicalJson(args);
    if (exceedsBytes(canonical, MAX_ARGUMENT_BYTES)) {
      throw invalidParams(`The arguments of a webhook subscription are over the limit of ${MAX_ARGUMENT_BYTES} bytes`);
    }
    const text = JSON.stringify([caller.id, url.href, params.name, canonical]);
    const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)));
    const id = `sub_${toBase64(digest.subarray(0, 18)).replaceAll('+', '-').replaceAll('/', '_')}`;
    return { id, caller, url, arguments: args };
  }
}
