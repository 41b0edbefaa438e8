import { quote } from '../../extend.ts';
import { checkOptions, type OptionKinds, type Resolver } from '../auth/common/index.ts';
import type { CryptoKey, PrivateKey } from './library.ts';
import type { CredentialStore } from './store.ts';

/** The `account` of a store that has only one user. */
export const SINGLE_USER: unique symbol = Symbol.for('mcp-keel/single-user');

/** How an authorizer reaches metadata and authorization servers. */
export interface NetworkOptions {
  /** Default: the connection's own fetch, which honours its proxy; without a connection, the global one. */
  fetch?: typeof fetch;
  /** Origins that may be used although they are plain HTTP, or private while the server is public. */
  trustedOrigins?: readonly string[];
  /** Gives a host name's addresses, to tell private from public. Default: the system's resolver, where there is one. */
  resolve?: Resolver;
  /** The time allowed for each request, in milliseconds. Default: 30 s. */
  requestTimeout?: number;
  /** Hears of failures that no caller waits for, such as an early renewal's. Default: the client's `onError`. */
  onError?(error: unknown): unknown;
}

/** For issuers that depart from the specification. docs/providers.md says which needs what. */
export interface ProviderOptions {
  /** Further parameters of the authorization request or, without a user, of the token request. `''` leaves one out. */
  authorizationParameters?: Readonly<Record<string, string>>;
  /** The only scopes to ask for, whatever the server names. */
  exactScopes?: readonly string[];
  /** `false` leaves out the `resource` parameter. The token is then not tied to one server, so connect to only one. */
  sendResource?: boolean;
  /** The identifier in the issuer's metadata, where that is not its address. `{tenantid}` in it stands for any tenant. */
  publishedIssuer?: string;
}

/** The options of every way to get tokens. */
export interface OAuthOptions extends NetworkOptions, ProviderOptions {
  /** Default: memory. */
  store?: CredentialStore;
  /** Whose tokens these are. Where a user signs in, a `store` needs it: the user's id, or {@link SINGLE_USER}. */
  account?: string | typeof SINGLE_USER;
  /** Scopes to ask for besides those in a challenge, and in place of those in the server's metadata. */
  scopes?: readonly string[];
  /** Binds tokens to a key even where the server does not demand it. */
  dpop?: boolean;
}

/** A client as an authorization server knows it. With neither a secret nor a key, it is a public client. */
export interface OAuthClient {
  clientId: string;
  clientSecret?: string;
  /** Signs a JWT in place of a secret (`private_key_jwt`). Give `{ key, kid }` if the server needs a key id. */
  privateKey?: CryptoKey | PrivateKey;
  /** The audience of that JWT: the issuer's identifier, which is the default, or the URL that it is sent to. */
  assertionAudience?: 'issuer' | 'endpoint';
  /** Further members of that JWT's header, such as a certificate's thumbprint in `x5t`. */
  assertionHeader?: Readonly<Record<string, string>>;
  /** How the secret is sent. Default: the first of these that the server supports. */
  authMethod?: 'client_secret_basic' | 'client_secret_post';
}

/** A client that was registered beforehand. Its credentials go to its issuer and to no other, whatever a server says. */
export interface RegisteredClient extends OAuthClient {
  /** The authorization server's issuer identifier. */
  issuer: string;
}

export const OAUTH_OPTIONS: OptionKinds<OAuthOptions> = {
  store: 'object',
  account: 'any',
  scopes: 'array',
  dpop: 'boolean',
  authorizationParameters: 'object',
  exactScopes: 'array',
  sendResource: 'boolean',
  publishedIssuer: 'string',
  fetch: 'function',
  trustedOrigins: 'array',
  resolve: 'function',
  requestTimeout: 'number',
  onError: 'function',
};

export const CLIENT_OPTIONS: OptionKinds<RegisteredClient> = {
  issuer: 'string',
  clientId: 'string',
  clientSecret: 'string',
  privateKey: 'object',
  assertionAudience: 'string',
  assertionHeader: 'object',
  authMethod: 'string',
};

/** The parameters that keep a grant safe, or that another option sets. */
const OWN_PARAMETERS =
  /^(response_(type|mode)|client_(id|secret|assertion.*)|redirect_uri|state|code.*|request(_uri)?|grant_type|assertion|scope|resource)$/;

/** Throws for an option of `owner` that would be dropped, or that would undo a check. */
export function checkOAuthOptions<Options extends OAuthOptions>(
  owner: string,
  options: Options,
  kinds: OptionKinds<Options>,
): void {
  checkOptions(owner, options, kinds);
  const { scopes, exactScopes, publishedIssuer, authorizationParameters = {} } = options;
  if (scopes && exactScopes) throw new TypeError('Give either scopes or exactScopes: exactScopes are the only ones');
  if (publishedIssuer !== undefined) requiredUrl('publishedIssuer', publishedIssuer);
  for (const [name, value] of Object.entries(authorizationParameters)) {
    if (OWN_PARAMETERS.test(name)) {
      throw new TypeError(`authorizationParameters cannot set ${quote(name)}. See exactScopes and sendResource`);
    }
    if (typeof value !== 'string') throw new TypeError(`${quote(name)} in authorizationParameters must be a string`);
  }
}

/** Checks a client's settings. `prefix` is the way to them in the options, such as `client.`. */
export function checkClient(prefix: string, client: RegisteredClient): void {
  requiredUrl(`${prefix}issuer`, client.issuer);
  required(`${prefix}clientId`, client.clientId);
  const choices = {
    authMethod: ['client_secret_basic', 'client_secret_post'],
    assertionAudience: ['issuer', 'endpoint'],
  };
  for (const [name, allowed] of Object.entries(choices)) {
    const value = client[name as keyof typeof choices];
    if (value === undefined || allowed.includes(value)) continue;
    throw new TypeError(`The option ${prefix}${name} must be ${allowed.join(' or ')}, not ${quote(value)}`);
  }
}

/** An account that turns out to be undefined would give every such user the tokens of the first. */
export function requireAccount({ store, account }: OAuthOptions): void {
  if (!store || account) return;
  throw new TypeError(
    `With a store, the option account is required, and is ${quote(account)}. Give the user's id, or SINGLE_USER if ` +
      'the store has only one user.',
  );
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
