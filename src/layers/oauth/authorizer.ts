import type { AuthorizedRequest, Authorizer, Challenge, MaybePromise } from '../../core.ts';
import { quote } from '../../extend.ts';
import type { Grant } from './grant.ts';
import { Keeper } from './keeper.ts';
import { generateRandomState } from './library.ts';
import type { NetworkOptions } from './network.ts';
import type { RequestHeaders } from './presenter.ts';
import { Records } from './records.ts';
import type { Setup } from './recovery.ts';
import { Session } from './session.ts';
import { type CredentialStore, memoryStore } from './store.ts';
import type { Tokens } from './tokens.ts';

/** The options of every way to get tokens. */
export interface OAuthOptions extends NetworkOptions {
  /** Default: memory. */
  store?: CredentialStore;
  /** Whose tokens these are, where several users share a store. */
  account?: string;
  /** Scopes to ask for besides those in a challenge, and in place of those in the server's metadata. */
  scopes?: readonly string[];
  /** Binds tokens to a key even where the server does not demand it. */
  dpop?: boolean;
}

/** Supplies OAuth tokens to any number of servers, each its own. Pass it to `connect` as `auth`. */
export interface OAuthAuthorizer extends Authorizer {
  /** Forgets the tokens for a server, here and in the store. */
  signOut(serverUrl: string): Promise<void>;
}

/** The records of the principal that a kind of grant, a client and an account make up. */
export function recordsOf(options: OAuthOptions, kind: string, clientId = ''): Records {
  return new Records(options.store ?? memoryStore(), [kind, clientId, options.account ?? '']);
}

/** Returns a setting that must be there. One that is not was usually read from an unset environment variable. */
export function required<Value>(name: string, value: Value | undefined): Value {
  if (value) return value;
  throw new TypeError(`The option ${name} is required, and is ${quote(value)}`);
}

/** Parses a setting that must be a URL. */
export function requiredUrl(name: string, value: string | undefined): URL {
  if (URL.canParse(required(name, value))) return new URL(value as string);
  throw new TypeError(`The option ${name} must be an absolute URL, not ${quote(value)}`);
}

/** The authorizer behind every grant. */
export class TokenAuthorizer implements OAuthAuthorizer {
  readonly #setup: Setup;
  readonly #sessions = new Map<string, Session>();
  #identity = generateRandomState();

  constructor(options: OAuthOptions, records: Records, grant: Grant) {
    const trustedOrigins = (options.trustedOrigins ?? []).map((origin) => requiredUrl('trustedOrigins', origin).origin);
    // An issuer that the user named may be at a private address. Plain HTTP still takes an entry of the user's own.
    const issuer = grant.issuer === undefined ? undefined : requiredUrl('issuer', grant.issuer);
    if (issuer?.protocol === 'https:') trustedOrigins.push(issuer.origin);
    this.#setup = { options: { ...options, trustedOrigins }, grant, keeper: new Keeper(records, grant) };
  }

  headers(request: AuthorizedRequest): MaybePromise<RequestHeaders> {
    return this.#session(request.serverUrl).headers(request);
  }

  challenged(challenge: Challenge): Promise<void> {
    return this.#session(challenge.serverUrl).challenged(challenge);
  }

  observe(header: (name: string) => string | undefined): void {
    const nonce = header('dpop-nonce');
    // With several servers we cannot tell whose it is. Its owner will repeat it in a challenge.
    if (nonce && this.#sessions.size === 1) for (const session of this.#sessions.values()) session.nonce = nonce;
  }

  identity(): string {
    return this.#identity;
  }

  async signOut(serverUrl: string): Promise<void> {
    await this.#setup.keeper.remove(serverUrl);
    const { href } = new URL(serverUrl);
    for (const [url, session] of this.#sessions) if (new URL(url).href === href) session.use(undefined);
  }

  /** Stores and uses tokens that were obtained outside a challenge. */
  async adopt(serverUrl: string, tokens: Tokens): Promise<void> {
    await this.#setup.keeper.link(serverUrl, await this.#setup.keeper.save(tokens));
    this.#sessions.get(serverUrl)?.use(tokens);
  }

  #session(serverUrl: string): Session {
    let session = this.#sessions.get(serverUrl);
    if (!session) {
      session = new Session(this.#setup, () => {
        this.#identity = generateRandomState();
      });
      this.#sessions.set(serverUrl, session);
    }
    return session;
  }
}
