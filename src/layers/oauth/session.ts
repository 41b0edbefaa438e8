import type { AuthorizedRequest, Challenge, MaybePromise } from '../../core.ts';
import { type Demand, readDemand } from './challenge.ts';
import { Network } from './network.ts';
import { type Presenter, presenterOf, type RequestHeaders } from './presenter.ts';
import { describeRefusal, problem, shown, toMcpError } from './problem.ts';
import { linkTo } from './records.ts';
import { Recovery, type Setup } from './recovery.ts';
import { isDue, type Tokens } from './tokens.ts';

/** Refusals of one request before it fails: enough for a refresh, a sign-in and a step-up, with nonces between. */
const MAX_ATTEMPTS = 6;

/** An authorizer's dealings with one MCP server. */
export class Session {
  /** The server's latest DPoP nonce. */
  nonce: string | undefined;
  readonly #setup: Setup;
  readonly #recovery: Recovery;
  readonly #onChange: () => void;
  #tokens: Tokens | undefined;
  #present: Presenter = () => ({});
  /** When the next request should look for better tokens first. At the start, that is in the store. */
  #reviewAt = 0;
  #review: Promise<void> | undefined;
  #running: { readonly purpose: string; readonly signal: AbortSignal; readonly done: Promise<void> } | undefined;

  constructor(setup: Setup, onChange: () => void) {
    this.#setup = setup;
    this.#recovery = new Recovery(setup);
    this.#onChange = onChange;
  }

  headers(request: AuthorizedRequest): MaybePromise<RequestHeaders> {
    if (Date.now() < this.#reviewAt) return this.#present(request);
    this.#review ??= this.#renewEarly(request).finally(() => {
      this.#review = undefined;
    });
    return this.#review.then(() => this.#present(request));
  }

  async challenged(challenge: Challenge): Promise<void> {
    const demand = await readDemand(challenge);
    this.#recovery.waiting.add(demand);
    try {
      await this.#answer(challenge, demand);
    } catch (error) {
      throw toMcpError(error, demand.reason, shown(challenge.serverUrl), challenge.status);
    } finally {
      this.#recovery.waiting.delete(demand);
    }
  }

  use(tokens: Tokens | undefined): void {
    const changed = tokens?.accessToken !== this.#tokens?.accessToken;
    this.#tokens = tokens;
    this.#reviewAt = tokens?.renewAt ?? Number.POSITIVE_INFINITY;
    this.#present = presenterOf(tokens, () => this.nonce);
    if (changed) this.#onChange();
  }

  async #renewEarly({ serverUrl, fetch }: AuthorizedRequest): Promise<void> {
    const { keeper, grant, options } = this.#setup;
    try {
      const tokens = await keeper.readFor(serverUrl);
      // Even if they are due, these are what to send should the renewal fail. Meanwhile other requests wait.
      this.use(tokens);
      if (!tokens || !isDue(tokens)) return;
      const occasion = { network: new Network(options, fetch), serverUrl };
      const link = linkTo(tokens.authority);
      const willDo = (stored: Tokens) => !isDue(stored);
      let renewed = await keeper.refresh(link, willDo, occasion);
      if (!grant.interactive) renewed ??= await keeper.obtain(link, willDo, async () => tokens, occasion);
      if (renewed) return this.use(renewed);
    } catch {
      // The request may succeed as it is. If it is refused, the same steps run again and their failure is reported.
    }
    this.#reviewAt = Number.POSITIVE_INFINITY;
  }

  async #answer(challenge: Challenge, demand: Demand): Promise<void> {
    const { refusedToken, error, description, scopes } = demand;
    if (challenge.attempt === 1) this.#recovery.reset();
    const nonce = challenge.header('dpop-nonce');
    this.nonce = nonce ?? this.nonce;

    const forbidden = challenge.status === 403 && error !== 'insufficient_scope' && scopes.length === 0;
    if ((forbidden && refusedToken) || error === 'invalid_dpop_proof' || challenge.attempt > MAX_ATTEMPTS) {
      const refusal = describeRefusal(error, description, [refusedToken]);
      throw problem(`It refuses with ${refusal}, and another token would not help. Ask its operator for access.`);
    }
    if (error === 'use_dpop_nonce' && nonce && challenge.sent.dpop) return;

    // Calls that want the same share one outcome, so a user who says no is asked once. The others take turns.
    const purpose = `${demand.reason} ${challenge.background} ${scopes}`;
    while (this.#running) {
      const running = this.#running;
      await running.done.catch((failure) => {
        if (running.purpose === purpose && !running.signal.aborted) throw failure;
      });
    }
    if (this.#tokens?.accessToken !== refusedToken) return;
    const done = this.#recover(challenge, demand).finally(() => {
      this.#running = undefined;
    });
    this.#running = { purpose, signal: challenge.signal, done };
    await done;
  }

  async #recover(challenge: Challenge, demand: Demand): Promise<void> {
    const tokens = await this.#recovery.run(challenge, demand, this.#tokens);
    this.use(tokens);
    await this.#setup.keeper.link(challenge.serverUrl, tokens);
  }
}
