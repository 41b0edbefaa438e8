import type { Challenge } from '../../core.ts';
import type { Demand } from './challenge.ts';
import { type Discovery, discover } from './discovery.ts';
import { newDpopKey } from './dpop.ts';
import type { Grant, Occasion } from './grant.ts';
import type { Keeper } from './keeper.ts';
import { Network } from './network.ts';
import type { OAuthOptions } from './options.ts';
import { describeRefusal, problem } from './problem.ts';
import { addressOf } from './records.ts';
import { isDue, type Order, type Tokens, union } from './tokens.ts';

/** What all the servers of one authorizer share. */
export interface Setup {
  readonly options: OAuthOptions;
  readonly grant: Grant;
  readonly keeper: Keeper;
}

/** New grants for one request, however often the server changes its mind. */
const MAX_GRANTS = 3;

/** For this long after a grant, asking for the same again would only bring the same. */
const SETTLING_MS = 60_000;

/** Answers one server's refusals with the least that can help, and knows when to stop. */
export class Recovery {
  /** The demands of all the calls that wait. One grant asks for all their scopes, so the user is asked once. */
  readonly waiting = new Set<Demand>();
  readonly #setup: Setup;
  #grants = 0;
  #refreshed = false;
  /** A new token that the server refused. */
  #futileToken: string | undefined;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  /** Another request has been refused for the first time, and has its own allowance. */
  reset(): void {
    this.#grants = 0;
    this.#refreshed = false;
  }

  /** Finds better tokens than those refused: another process's, refreshed ones, or a new grant's. */
  async run(challenge: Challenge, demand: Demand, current: Tokens | undefined): Promise<Tokens> {
    const { options, grant, keeper } = this.#setup;
    const { serverUrl, signal } = challenge;
    const occasion: Occasion = { network: new Network(options, challenge), serverUrl, signal };
    // Each time anew, because the server may have moved to another issuer.
    const found = await discover(occasion.network, serverUrl, {
      metadataUrl: demand.metadataUrl,
      requiredIssuer: grant.issuer,
      currentIssuer: current?.authority.issuer.id,
    });
    const address = addressOf(found.authority);
    const stepUp = demand.reason === 'insufficient-scope';
    const fits = (tokens: Tokens) =>
      (!stepUp || includesAll(tokens.scopes, demand.scopes)) && (!needsDpop(demand, found) || !!tokens.dpopKey);
    const willDo = (tokens: Tokens) => tokens.accessToken !== demand.refusedToken && !isDue(tokens) && fits(tokens);

    // A refresh can neither widen a grant nor bind it to a key.
    const stored = await keeper.read(address);
    if (stored && !stepUp && fits(stored) && !this.#refreshed) {
      const tokens = await keeper.refresh(address, willDo, occasion);
      this.#refreshed = !willDo(stored);
      if (tokens) return tokens;
    }
    if (challenge.background && grant.interactive) {
      const tokens = await keeper.read(address);
      if (tokens && willDo(tokens)) return tokens;
      throw problem('Make a call to sign in: background traffic does not start a sign-in.');
    }
    return keeper.obtain(address, willDo, (old) => this.#order(challenge, demand, found, old), occasion);
  }

  async #order({ attempt }: Challenge, demand: Demand, found: Discovery, old: Tokens | undefined): Promise<Order> {
    const { options } = this.#setup;
    const stepUp = demand.reason === 'insufficient-scope';
    const wanted = demand.scopes.length > 0 ? demand.scopes : (options.scopes ?? found.scopes);
    const scopes = options.exactScopes ?? union(stepUp ? old?.scopes : [], options.scopes, wanted);
    const useDpop = options.dpop === true || needsDpop(demand, found);

    const justAsked =
      old !== undefined &&
      Date.now() - old.grantedAt < SETTLING_MS &&
      includesAll(old.scopes, scopes) &&
      (!useDpop || old.dpopKey !== undefined);
    const inVain = justAsked && (stepUp || attempt > 1 || old.accessToken === this.#futileToken);
    if (stepUp && options.exactScopes && old && includesAll(old.scopes, scopes) && this.#setup.grant.interactive) {
      const needed = describeRefusal(wanted.join(' '), undefined, [demand.refusedToken]);
      throw problem(`It needs ${needed}. Add that to the option exactScopes.`);
    }
    if (inVain || this.#grants >= MAX_GRANTS) {
      this.#futileToken = demand.refusedToken;
      const refusal = describeRefusal(demand.error, demand.description, [demand.refusedToken]);
      const advice = stepUp
        ? `Get access to ${describeRefusal(wanted.join(' '), undefined, [demand.refusedToken])}, then try again.${options.exactScopes ? ' Only exactScopes were asked for.' : ''}`
        : 'Check that the server and its issuer agree on the audience.';
      throw problem(`It refuses a newly issued token too, with ${refusal}. ${advice}`);
    }
    this.#grants++;
    const dpopKey = old?.dpopKey ?? (useDpop ? await newDpopKey(found.authority.issuer) : undefined);
    const alongside = options.exactScopes ? [] : [...this.waiting].flatMap((other) => other.scopes);
    return { authority: found.authority, scopes: union(scopes, alongside), dpopKey, needsConsent: old?.needsConsent };
  }
}

function needsDpop(demand: Demand, found: Discovery): boolean {
  return demand.requiresDpop || found.requiresDpop;
}

function includesAll(held: readonly string[], wanted: readonly string[]): boolean {
  const scopes = new Set(held);
  return wanted.every((scope) => scopes.has(scope));
}
