import { RpcError } from '../../../core.ts';
import { type DeliveryFailure, EventsErrorCode } from '../protocol.ts';
import { controlMessage, type Destination, failureOf, type Poster } from './poster.ts';
import { isSameSecret } from './signature.ts';

const WINDOW_MS = 60_000;
/** Challenges in one window that have not been echoed: of one caller, and of all callers to one host. */
const MAX_PER_CALLER = 20;
const MAX_PER_HOST = 100;
const MAX_REMEMBERED = 10_000;

/** Has a receiver prove that it wants deliveries, so that nobody can point them at a stranger. */
export class Verifier {
  readonly #poster: Poster;
  readonly #lifetimeMs: number;
  /** By caller and URL, oldest first. */
  readonly #proofs = new Map<string, { readonly done: Promise<void>; readonly until: number }>();
  #window = { endsAt: 0, unechoed: new Map<string, number>() };

  constructor(poster: Poster, lifetimeMs: number) {
    this.#poster = poster;
    this.#lifetimeMs = lifetimeMs;
  }

  verify(callerId: string, to: Destination, report: (error: unknown) => void): Promise<void> {
    const key = `${to.url.href} ${callerId}`;
    const known = this.#proofs.get(key);
    if (known && known.until > Date.now()) return known.done;
    const giveBack = this.#charge(callerId, to.url.hostname);
    const done = this.#challenge(to, report).then((reason) => {
      if (!reason) return giveBack();
      this.#proofs.delete(key);
      throw new RpcError(EventsErrorCode.CallbackEndpointError, `The webhook was not verified: ${reason}`, { reason });
    });
    this.#proofs.delete(key);
    this.#proofs.set(key, { done, until: Date.now() + this.#lifetimeMs });
    if (this.#proofs.size > MAX_REMEMBERED) this.#proofs.delete(this.#proofs.keys().next().value as string);
    return done;
  }

  async #challenge(to: Destination, report: (error: unknown) => void): Promise<DeliveryFailure | undefined> {
    const challenge = crypto.randomUUID();
    const answer = await this.#poster.post(to, controlMessage('verification', { challenge }), report);
    if (answer.failure) return answer.failure;
    return !failureOf(answer) && isSameSecret(echoIn(answer.body), challenge) ? undefined : 'challenge_failed';
  }

  /** Counts a challenge, or throws if there have been too many. Returns how to take it off the count. */
  #charge(callerId: string, host: string): () => void {
    const now = Date.now();
    if (now >= this.#window.endsAt) this.#window = { endsAt: now + WINDOW_MS, unechoed: new Map() };
    const { endsAt, unechoed } = this.#window;
    const limits = new Map([
      [`caller ${callerId}`, MAX_PER_CALLER],
      [`host ${host}`, MAX_PER_HOST],
    ]);
    for (const [key, max] of limits) {
      if ((unechoed.get(key) ?? 0) < max) continue;
      const data = { limit: 'verification', max, retryAfterMs: endsAt - now };
      throw new RpcError(EventsErrorCode.ResourceExhausted, 'Too many webhooks have not echoed their challenge', data);
    }
    const count = (change: number): void => {
      for (const key of limits.keys()) unechoed.set(key, (unechoed.get(key) ?? 0) + change);
    };
    count(1);
    return () => count(-1);
  }
}

function echoIn(body: string): string {
  try {
    const { challenge } = JSON.parse(body);
    return typeof challenge === 'string' ? challenge : '';
  } catch {
    return '';
  }
}
