import type { MaybePromise } from '../../core.ts';
import {
  type OAuthAuthorizer,
  type OAuthOptions,
  recordsOf,
  required,
  requiredUrl,
  TokenAuthorizer,
} from './authorizer.ts';
import { type Authority, discoverIssuer } from './discovery.ts';
import type { Network } from './network.ts';
import { problem, shown } from './problem.ts';
import { type OAuthClient, type RegisteredClient, requestToken } from './token-endpoint.ts';
import { type Order, redeem } from './tokens.ts';

const URN = 'urn:ietf:params:oauth:';
const JWT_BEARER = `${URN}grant-type:jwt-bearer`;
const ID_JAG = `${URN}token-type:id-jag`;

/** A client with a secret or a private key. */
export interface ClientCredentialsOptions extends OAuthOptions, RegisteredClient {}

/** A workload that its platform vouches for. */
export interface WorkloadOptions extends OAuthOptions {
  /** The authorization server that trusts the platform. The assertion goes to no other. */
  issuer: string;
  /** Gives the platform's current JWT for an audience, which is the issuer. Called for each new token. */
  assertion(audience: string): MaybePromise<string>;
  /** For an authorization server that wants one. */
  clientId?: string;
}

/** The client at the MCP server's authorization server, and the user at their organization's identity provider. */
export interface EnterpriseOptions extends OAuthOptions, RegisteredClient {
  /** The identity provider, and the client that the user signed in to there. */
  identityProvider: RegisteredClient;
  /** Gives the user's current ID token. Called for each new token. */
  idToken(): MaybePromise<string>;
}

/**
 * Signs in as the client itself, with no user.
 *
 * @example
 * const auth = clientCredentials({ issuer: 'https://login.example', clientId: 'reports', clientSecret });
 */
export function clientCredentials(options: ClientCredentialsOptions): OAuthAuthorizer {
  required('clientId', options.clientId);
  required('clientSecret or privateKey', options.clientSecret || options.privateKey);
  return unattended('client', options, options, 'client_credentials', async () => ({}));
}

/** Signs in with a JWT from the platform that the workload runs on, with no secret of its own. */
export function workloadIdentity(options: WorkloadOptions): OAuthAuthorizer {
  const { clientId } = options;
  required('assertion', options.assertion);
  return unattended('workload', options, clientId ? { clientId } : undefined, JWT_BEARER, async ({ authority }) => ({
    // It often comes from a file, with a final newline.
    assertion: (await options.assertion(authority.issuer.id)).trim(),
  }));
}

/** Signs a user in on the word of their organization's identity provider, with no browser. */
export function enterpriseManaged(options: EnterpriseOptions): OAuthAuthorizer {
  required('clientId', options.clientId);
  required('idToken', options.idToken);
  requiredUrl('identityProvider.issuer', options.identityProvider?.issuer);
  return unattended('enterprise', options, options, JWT_BEARER, async ({ authority, scopes }, network) => ({
    assertion: await exchangeIdToken(network, options, authority, scopes),
  }));
}

/** Trades the ID token for an identity assertion grant that is good at one issuer, for one resource. */
async function exchangeIdToken(
  network: Network,
  options: EnterpriseOptions,
  { issuer, resource }: Authority,
  scopes: readonly string[],
): Promise<string> {
  const client = options.identityProvider;
  await network.check('identity provider', client.issuer, new URL(client.issuer));
  const response = await requestToken(network, {
    issuer: await discoverIssuer(network, client.issuer),
    client,
    grantType: `${URN}grant-type:token-exchange`,
    parameters: {
      subject_token: (await options.idToken()).trim(),
      subject_token_type: `${URN}token-type:id_token`,
      requested_token_type: ID_JAG,
      audience: issuer.id,
      resource,
      scope: scopes.join(' '),
    },
  });
  if (response.issued_token_type === ID_JAG) return response.access_token;
  throw problem(
    `${shown(client.issuer)} did not issue an identity assertion grant. Ask its administrator to allow it.`,
  );
}

function unattended(
  kind: string,
  options: OAuthOptions & { issuer: string },
  client: OAuthClient | undefined,
  grantType: string,
  parametersFor: (order: Order, network: Network) => Promise<Record<string, string>>,
): OAuthAuthorizer {
  return new TokenAuthorizer(options, recordsOf(options, kind, client?.clientId), {
    interactive: false,
    issuer: required('issuer', options.issuer),
    client,
    async obtain(order, { network }) {
      const parameters = { ...(await parametersFor(order, network)), scope: order.scopes.join(' ') };
      return redeem(network, order, client, grantType, parameters);
    },
  });
}
