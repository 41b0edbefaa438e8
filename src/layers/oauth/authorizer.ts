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
   */
  signOut(serverUrl: string): Promise<{ revoked: boolean }>;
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

  async signOut(serverUrl: string): Promise<{ revoked: boolean }> {
    const { options, keeper, grant } = this.#setup;
    const tokens = await keeper.remove(serverUrl);
    signOuts.count++;
    const { href } = new URL(serverUrl);
    const known = [...this.#servers].filter(([url]) => new URL(url).href === href).map(([, access]) => access);
    for (const access of known) access.use(undefined);
    if (!tokens) return { revoked: false };
    const network = new Network(options, known[0]?.connection);
    return { revoked: await revoke(network, tokens, tokens.registered ?? grant.client) };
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
