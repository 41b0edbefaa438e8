import { quote } from '../../extend.ts';
import { BEARER_TYPES } from '../auth/common/index.ts';
import type { Authority } from './discovery.ts';
import type { JWK } from './library.ts';
import type { Network } from './network.ts';
import type { OAuthClient } from './options.ts';
import { problem, shown } from './problem.ts';
import { requestToken } from './token-endpoint.ts';

/** What a token is asked for. */
export interface Order {
  readonly authority: Authority;
  readonly scopes: readonly string[];
  readonly dpopKey?: JWK | undefined;
  /** The issuer has ignored `offline_access` before, as some do unless `prompt=consent` comes with it. */
  readonly needsConsent?: boolean | undefined;
}

/** A stored grant, with all that it takes to renew it. `scopes` holds those asked for as well as those granted. */
export interface Tokens extends Order {
  /** Only those asked for. An entry may lack them. */
  readonly askedScopes?: readonly string[] | undefined;
  readonly accessToken: string;
  readonly refreshToken?: string | undefined;
  /** The access token must be sent with a DPoP proof. */
  readonly bound: boolean;
  /** When to replace the access token: a little before it expires. */
  readonly renewAt?: number | undefined;
  /** When the grant was made. A refresh does not change it. */
  readonly grantedAt: number;
  /** The client that it was issued to, if we registered that one ourselves. */
  readonly registered?: OAuthClient | undefined;
}

const MAX_MARGIN_MS = 30_000;

/** Redeems a grant for tokens. */
export async function redeem(
  network: Network,
  { authority, scopes, dpopKey, needsConsent }: Order,
  client: OAuthClient | undefined,
  grantType: string,
  grant: Readonly<Record<string, string>>,
): Promise<Tokens> {
  const { issuer, resource } = authority;
  const grantedAt = Date.now();
  const parameters = { ...grant, resource: network.options.sendResource === false ? '' : resource };
  const reply = await requestToken(network, { issuer, client, grantType, parameters, dpopKey });
  const { accessToken, refreshToken, tokenType } = reply;
  const bound = tokenType === 'dpop';
  if (bound ? !dpopKey : !BEARER_TYPES.includes(tokenType)) {
    const type = quote(tokenType, 40);
    throw problem(
      `${shown(issuer.tokenEndpoint)} issued a token of the type ${type}, which we cannot use. Tell its operator.`,
    );
  }
  if (!/^[\x21-\x7e]+$/.test(accessToken)) {
    throw problem(`${shown(issuer.tokenEndpoint)} issued a token that cannot be sent in a header. Tell its operator.`);
  }
  const lifetime = reply.lifetimeSeconds * 1000;
  return {
    authority,
    scopes: union(scopes, reply.scopes),
    askedScopes: scopes,
    dpopKey,
    needsConsent,
    accessToken,
    refreshToken,
    bound,
    renewAt: lifetime > 0 ? grantedAt + lifetime - Math.min(MAX_MARGIN_MS, lifetime / 10) : undefined,
    grantedAt,
  };
}

/** Whether the access token is at or near its end. */
export function isDue(tokens: Tokens): boolean {
  return tokens.renewAt !== undefined && Date.now() >= tokens.renewAt;
}

/** The scopes of all the lists, each once. */
export function union(...lists: (readonly string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((list) => list ?? []))];
}
