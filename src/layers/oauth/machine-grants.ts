import type { MaybePromise } from '../../core.ts';
import { checkOptions, type OptionKinds } from '../auth/common/index.ts';
import { type OAuthAuthorizer, TokenAuthorizer } from './authorizer.ts';
import { type Authority, discoverIssuer } from './discovery.ts';
import type { Network } from './network.ts';
import {
  CLIENT_OPTIONS,
  checkClient,
  checkOAuthOptions,
  OAUTH_OPTIONS,
  type OAuthClient,
  type OAuthOptions,
  type RegisteredClient,
  requireAccount,
  required,
} from './options.ts';
import { problem, shown } from './problem.ts';
import { Records } from './records.ts';
import { requestToken } from './token-endpoint.ts';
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

const CLIENT_CREDENTIALS_OPTIONS: OptionKinds<ClientCredentialsOptions> = { ...CLIENT_OPTIONS, ...OAUTH_OPTIONS };

const WORKLOAD_OPTIONS: OptionKinds<WorkloadOptions> = {
  issuer: 'string',
  assertion: 'function',
  clientId: 'string',
  ...OAUTH_OPTIONS,
};

const ENTERPRISE_OPTIONS: OptionKinds<EnterpriseOptions> = {
  identityProvider: 'object',
  idToken: 'function',
  ...CLIENT_CREDENTIALS_OPTIONS,
};

/**
 * Signs in as the client itself, with no user.
 *
 * @example
 * const auth = clientCredentials({ issuer: 'https://login.example', clientId: 'reports', clientSecret });
 */
export function clientCredentials(options: ClientCredentialsOptions): OAuthAuthorizer {
  checkOAuthOptions('clientCredentials', options, CLIENT_CREDENTIALS_OPTIONS);
  checkClient('', options);
  required('clientSecret or privateKey', options.clientSecret || options.privateKey);
  return unattended('client', options, options, 'client_credentials', async () => ({}));
}

/** Signs in with a JWT from the platform that the workload runs on, with no secret of its own. */
export function workloadIdentity(options: WorkloadOptions): OAuthAuthorizer {
  checkOAuthOptions('workloadIdentity', options, WORKLOAD_OPTIONS);
  const { clientId } = options;
  required('assertion', options.assertion);
  return unattended('workload', options, clientId ? { clientId } : undefined, JWT_BEARER, async ({ authority }) => ({
    // It often comes from a file, with a final newline.
    assertion: (await options.assertion(authority.issuer.id)).trim(),
  }));
}

/** Signs a user in on the word of their organization's identity provider, with no browser. */
export function enterpriseManaged(options: EnterpriseOptions): OAuthAuthorizer {
  checkOAuthOptions('enterpriseManaged', options, ENTERPRISE_OPTIONS);
  requireAccount(options);
  checkClient('', options);
  required('idToken', options.idToken);
  checkOptions('identityProvider', required('identityProvider', options.identityProvider), CLIENT_OPTIONS);
  checkClient('identityProvider.', options.identityProvider);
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
  if (response.issuedTokenType === ID_JAG) return response.accessToken;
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
  return new TokenAuthorizer(options, new Records(options, kind, client?.clientId), {
    interactive: false,
    issuer: required('issuer', options.issuer),
    client,
    async obtain(order, { network }) {
      const scope = (options.exactScopes ?? order.scopes).join(' ');
      const parameters = { ...options.authorizationParameters, ...(await parametersFor(order, network)), scope };
      return redeem(network, order, client, grantType, parameters);
    },
  });
}
