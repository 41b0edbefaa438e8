import type { AuthorizedRequest, Challenge, MaybePromise } from '../../core.ts';
import { Turns } from '../auth/common/index.ts';
import { type Demand, readDemand } from './challenge.ts';
import { type Connection, Network } from './network.ts';
import { type Presenter, presenterOf, type RequestHeaders } from './presenter.ts';
import { describeRefusal, problem, shown, toMcpError } from './problem.ts';
import { addressOf } from './records.ts';
import { Recovery, type Setup } from './recovery.ts';
import { isDue, type Tokens } from './tokens.ts';

/** Refusals of one request before it fails: enough for a refresh, a sign-in and a step-up, with nonces between. */
const MAX_ATTEMPTS = 6;

/** How long tokens are used without a look at the store, where another process may have signed out. */
const REVIEW_INTERVAL_MS = 1000;

/** The sign-outs in this process. After one, every authorizer looks at its store before its next request. */
export const signOuts = { count: 0 };

/** An authorizer's dealings with one MCP server. */
export class ServerAccess {
  /** The server's latest DPoP nonce. */
  nonce: string | undefined;
  /** The connection that asked last. A sign-out reaches the issuer through it. */
  connection: Connection | undefined;
  readonly #setup: Setup;
  readonly #recovery: Recovery;
  readonly #onChange: () => void;
  readonly #turns = new Turns();
  #tokens: Tokens | undefined;
  #present: Presenter = () => ({});
  /** When a request must next look at the store first, and renew tokens that are due. */
  #reviewAt = 0;
  #signOutsSeen = 0;
  #storeIsFailing = false;
  /** The access token whose early renewal has been tried. It is not tried again until the server refuses it. */
  #renewalTried: string | undefined;

  constructor(setup: Setup, onChange: () => void) {
    this.#setup = setup;
    this.#recovery = new Recovery(setup);
    this.#onChange = onChange;
  }

  headers(request: AuthorizedRequest): MaybePromise<RequestHeaders> {
    if (Date.now() < this.#reviewAt && this.#signOutsSeen === signOuts.count) return this.#present(request);
    // A review that began before a sign-out may have read the tokens that it removed, so that one is not joined.
    const review = this.#turns.shared(`review ${signOuts.count}`, () => this.#review(request));
    return review.then(() => this.#present(request));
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
    this.#reviewAt = Math.min(this.#reviewAt, tokens?.renewAt ?? Number.POSITIVE_INFINITY);
    if (!changed) return;
    this.#present = presenterOf(tokens, () => this.nonce);
    this.#onChange();
  }

  /** Takes up what the store holds, and renews it if it is due. It never fails: the request may succeed as it is. */
  async #review({ serverUrl, fetch, report }: AuthorizedRequest): Promise<void> {
    this.connection = { fetch, report };
    const network = new Network(this.#setup.options, this.connection);
    const signOutsBefore = signOuts.count;
    let expected = this.#tokens;
    /** A recovery or a sign-out that has ended meanwhile knows better than we do. */
    const useUnlessOvertaken = (tokens: Tokens | undefined) => {
      if (this.#tokens === expected) this.use(tokens);
      expected = tokens;
    };
    try {
      useUnlessOvertaken(await this.#setup.keeper.readFor(serverUrl));
      this.#storeIsFailing = false;
    } catch (error) {
      if (!this.#storeIsFailing) network.report(error);
      this.#storeIsFailing = true;
    }
    const tokens = this.#tokens;
    if (tokens && isDue(tokens) && tokens.accessToken !== this.#renewalTried) {
      const renewed = await this.#renew(tokens, network, serverUrl).catch((error) => network.report(error));
      this.#renewalTried = tokens.accessToken;
      if (renewed) useUnlessOvertaken(renewed);
    }
    const renewAt = this.#tokens && !isDue(this.#tokens) ? this.#tokens.renewAt : undefined;
    this.#reviewAt = Math.min(Date.now() + REVIEW_INTERVAL_MS, renewAt ?? Number.POSITIVE_INFINITY);
    this.#signOutsSeen = signOutsBefore;
  }

  async #renew(tokens: Tokens, network: Network, serverUrl: string): Promise<Tokens | undefined> {
    const { keeper, grant } = this.#setup;
    const [address, occasion] = [addressOf(tokens.authority), { network, serverUrl }];
    const willDo = (stored: Tokens) => !isDue(stored);
    const refreshed = await keeper.refresh(address, willDo, occasion);
    if (refreshed || grant.interactive) return refreshed;
    const sameAgain = async () => ({ ...tokens, scopes: tokens.askedScopes ?? tokens.scopes });
    return keeper.obtain(address, willDo, sameAgain, occasion);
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
    let settled = false;
    while (!settled) {
      settled = await this.#turns.shared(purpose, async () => {
        try {
          await this.#turns.alone('recovery', () => this.#recover(challenge, demand), challenge.signal);
        } catch (failure) {
          // One connection's closing must not fail the calls of another, which then try for themselves.
          if (!challenge.signal.aborted) throw failure;
          return false;
        }
        return true;
      });
      if (!settled && challenge.signal.aborted) throw problem('The connection was closed meanwhile. Connect again.');
    }
  }

  async #recover(challenge: Challenge, demand: Demand): Promise<void> {
    if (this.#tokens?.accessToken !== demand.refusedToken) return;
    const tokens = await this.#recovery.run(challenge, demand, this.#tokens);
    try {
      await this.#setup.keeper.assign(challenge.serverUrl, tokens);
    } finally {
      this.use(tokens);
    }
  }
}
