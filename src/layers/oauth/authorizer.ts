import type { AuthorizedRequest, Authorizer, Challenge, MaybePromise } from '../../core.ts';
import type { Grant } from './grant.ts';
import { Keeper } from './keeper.ts';
import { generateRandomState } from './library.ts';
import { Network } from './network.ts';
import { type OAuthOptions, requiredUrl } from './options.ts';
import type { RequestHeaders } from './presenter.ts';
import type { Records } from './records.ts';
import type { Setup } from './recovery.ts';
import { revoke } from './revocation.ts';
import { ServerAccess, signOuts } from './server-access.ts';
import type { Tokens } from './tokens.ts';

/** Supplies OAuth tokens to any number of servers, each its own. Pass it to `connect` as `auth`. */
export interface OAuthAuthorizer extends Authorizer {
  /**
   * Removes the tokens for a server from the store, and from every authorizer that shares it. Then it has the issuer
   * revoke them, if it offers that. `revoked` says whether it did; the cause of a failure goes to `onError`.
   * `wasSignedIn` is false if there were no tokens for that URL.
   */
  signOut(serverUrl: string): Promise<{ wasSignedIn: boolean; revoked: boolean }>;
}

/** The authorizer behind every grant. */
export class TokenAuthorizer implements OAuthAuthorizer {
  readonly #setup: Setup;
  readonly #servers = new Map<string, ServerAccess>();
  #identity = generateRandomState();

  constructor(options: OAuthOptions, records: Records, grant: Grant) {
    const trustedOrigins = (options.trustedOrigins ?? []).map((origin) => requiredUrl('trustedOrigins', origin).origin);
    // An issuer that the user named may be at a private address. Plain HTTP still takes an entry of the user's own.
    const issuer = grant.issuer === undefined ? undefined : requiredUrl('issuer', grant.issuer);
    if (issuer?.protocol === 'https:') trustedOrigins.push(issuer.origin);
    this.#setup = { options: { ...options, trustedOrigins }, grant, keeper: new Keeper(records, grant) };
  }

  headers(request: AuthorizedRequest): MaybePromise<RequestHeaders> {
    return this.#access(request.serverUrl).headers(request);
  }

  challenged(challenge: Challenge): Promise<void> {
    return this.#access(challenge.serverUrl).challenged(challenge);
  }

  observe(header: (name: string) => string | undefined): void {
    const nonce = header('dpop-nonce');
    // With several servers we cannot tell which one sent the nonce. That server will repeat it in a challenge.
    if (nonce && this.#servers.size === 1) for (const access of this.#servers.values()) access.nonce = nonce;
  }

  /** It changes with any sign-out too, so that no client answers from its cache for a user who has just left. */
  identity(): string {
    return `${this.#identity} ${signOuts.count}`;
  }

  async signOut(serverUrl: string): Promise<{ wasSignedIn: boolean; revoked: boolean }> {
    const { options, keeper, grant } = this.#setup;
    const spellings = spellingsOf(serverUrl, [...this.#servers.keys()]);
    const removed: Tokens[] = [];
    for (const url of spellings) removed.push(...[(await keeper.remove(url)) ?? []].flat());
    signOuts.count++;
    const known = [...this.#servers].filter(([url]) => spellings.has(new URL(url).href)).map(([, access]) => access);
    for (const access of known) access.use(undefined);
    const network = new Network(options, known[0]?.connection);
    const revoked = await Promise.all(removed.map((each) => revoke(network, each, each.registered ?? grant.client)));
    return { wasSignedIn: removed.length > 0, revoked: removed.length > 0 && revoked.every(Boolean) };
  }

  /** Stores and uses tokens that were obtained outside a challenge. */
  async adopt(serverUrl: string, tokens: Tokens): Promise<void> {
    await this.#setup.keeper.assign(serverUrl, await this.#setup.keeper.save(tokens));
    this.#servers.get(serverUrl)?.use(tokens);
  }

  #access(serverUrl: string): ServerAccess {
    let access = this.#servers.get(serverUrl);
    if (!access) {
      access = new ServerAccess(this.#setup, () => {
        this.#identity = generateRandomState();
      });
      this.#servers.set(serverUrl, access);
    }
    return access;
  }
}

/** A URL with and without a final slash. Without a query, it also stands for the `known` ones that only add one. */
function spellingsOf(serverUrl: string, known: readonly string[]): Set<string> {
  const placeOf = ({ origin, pathname }: URL) => origin + pathname.replace(/\/$/, '');
  const url = new URL(serverUrl);
  const place = placeOf(url);
  const withQueries = url.search ? [] : known.filter((each) => placeOf(new URL(each)) === place);
  const spellings = [serverUrl, place + url.search, `${place}/${url.search}`, ...withQueries];
  return new Set(spellings.map((each) => new URL(each).href));
}
