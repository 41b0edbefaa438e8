import { quote } from '../../extend.ts';
import { isLoopback, type OptionKinds } from '../auth/common/index.ts';
import type { Issuer } from './discovery.ts';
import type { Network } from './network.ts';
import type { OAuthClient, RegisteredClient } from './options.ts';
import { problem, shown } from './problem.ts';
import { Slot } from './records.ts';
import type { CredentialStore } from './store.ts';
import { acceptedBody } from './token-endpoint.ts';

/** How the application is known to authorization servers. The first of these ways that applies is used. */
export interface RegistrationOptions {
  /** A client that was registered beforehand. */
  client?: RegisteredClient;
  /** The HTTPS URL of the application's client ID metadata document, for issuers that take those. */
  clientMetadataUrl?: string;
  /** The name that users see when the application registers itself. Default: "MCP client". */
  clientName?: string;
  /** Further members of that registration (RFC 7591), such as `logo_uri`. */
  clientMetadata?: Readonly<Record<string, unknown>>;
}

export const REGISTRATION_OPTIONS: OptionKinds<RegistrationOptions> = {
  client: 'object',
  clientMetadataUrl: 'string',
  clientName: 'string',
  clientMetadata: 'object',
};

/** A client that we registered ourselves. */
interface Registration {
  readonly client: OAuthClient;
  readonly redirectUri: string;
  readonly expiresAt?: number | undefined;
}

const AUTH_METHODS = ['none', 'client_secret_basic', 'client_secret_post'];

/** Registers the application with each issuer, once for all the accounts and processes that share a store. */
export class Registrar {
  readonly #options: RegistrationOptions;
  readonly #store: CredentialStore;
  readonly #application: readonly string[];

  /** `redirectUri` is absent where it is chosen anew for each sign-in. */
  constructor(options: RegistrationOptions, store: CredentialStore, redirectUri: string | undefined) {
    const { clientMetadataUrl: url } = options;
    if (url !== undefined && !/^https:\/\/[^/\s]+\/[^\s#]+$/.test(url)) {
      throw new TypeError(`The option clientMetadataUrl must be an HTTPS URL with a path, not ${quote(url)}`);
    }
    this.#options = options;
    this.#store = store;
    this.#application = [options.clientName ?? '', redirectUri ?? ''];
  }

  /** The redirect URI that the issuer already knows, if we have registered there. */
  async knownRedirectUri(issuer: Issuer): Promise<string | undefined> {
    return (await this.#slot(issuer).read())?.redirectUri;
  }

  /** The client to sign in as, where none was registered beforehand. */
  async clientAt(network: Network, issuer: Issuer, redirectUri: string): Promise<OAuthClient> {
    const { clientMetadataUrl } = this.#options;
    if (clientMetadataUrl && issuer.supportsClientDocuments) return { clientId: clientMetadataUrl };
    const slot = this.#slot(issuer);
    return slot.lock(async () => {
      const known = await slot.read();
      if (known?.redirectUri === redirectUri && Date.now() < (known.expiresAt ?? Infinity)) return known.client;
      const registration = await this.#register(network, issuer, redirectUri);
      await slot.write(registration);
      return registration.client;
    });
  }

  /** Has the next sign-in register again, unless somebody already has. */
  forget(issuer: Issuer, clientId: string | undefined): Promise<void> {
    const slot = this.#slot(issuer);
    return slot.lock(async () => {
      const known = await slot.read();
      if (known && known.client.clientId === clientId) await slot.write(undefined);
    });
  }

  #slot(issuer: Issuer): Slot<Registration> {
    const path = ['client', issuer.id, ...this.#application];
    return new Slot(this.#store, path, ({ client }) => typeof (client as OAuthClient)?.clientId === 'string');
  }

  async #register(network: Network, issuer: Issuer, redirectUri: string): Promise<Registration> {
    const { registrationEndpoint: endpoint, authMethods } = issuer;
    const advice = `Register the application with ${shown(issuer.id)} yourself, and pass the option client.`;
    if (!endpoint) throw problem(`Its authorization server does not let clients register themselves. ${advice}`);
    const redirect = new URL(redirectUri);
    const reply = await network.send(endpoint, {
      method: 'POST',
      headers: { 'content-type': 'application/json', accept: 'application/json' },
      // No scope is registered: that would rule out a later step-up.
      body: JSON.stringify({
        client_name: this.#options.clientName ?? 'MCP client',
        application_type: redirect.protocol === 'https:' && !isLoopback(redirect) ? 'web' : 'native',
        grant_types: ['authorization_code', 'refresh_token'],
        response_types: ['code'],
        token_endpoint_auth_method: AUTH_METHODS.find((method) => authMethods?.includes(method)) ?? 'none',
        ...this.#options.clientMetadata,
        redirect_uris: [redirectUri],
      }),
    });
    if (reply.status >= 300 && reply.body?.error === undefined) {
      throw problem(`${shown(endpoint)} refused to register the client, with HTTP ${reply.status}. ${advice}`);
    }
    const body = acceptedBody(reply, endpoint, [], advice);
    const { client_id: clientId, client_secret: secret, client_secret_expires_at: expiry } = body;
    if (typeof clientId !== 'string' || !clientId) throw problem(`${shown(endpoint)} gave no client_id. ${advice}`);

    // Some servers hand out a secret that they have no use for.
    const method = body.token_endpoint_auth_method;
    const isPublic = method === 'none' || (method === undefined && authMethods?.every((each) => each === 'none'));
    const client: OAuthClient = { clientId };
    if (typeof secret === 'string' && !isPublic) client.clientSecret = secret;
    if (method === 'client_secret_basic' || method === 'client_secret_post') client.authMethod = method;
    return { client, redirectUri, expiresAt: typeof expiry === 'number' && expiry > 0 ? expiry * 1000 : undefined };
  }
}
