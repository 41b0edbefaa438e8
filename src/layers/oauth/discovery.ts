import type { JsonObject } from '../../core.ts';
import { quote } from '../../extend.ts';
import { fitsTemplate, isTemplate, metadataPlaces, pathOf, sameIssuer } from '../auth/common/index.ts';
import type { Network } from './network.ts';
import { detailsOf, problem, shown } from './problem.ts';

/** What we use of an authorization server's metadata. Every URL in it has been checked. */
export interface Issuer {
  /** The identifier under which its metadata is found, spelt as that spells it. */
  readonly id: string;
  /** Another identifier that it goes by, on the user's word. It may be a template, with a place for the tenant. */
  readonly published?: string | undefined;
  readonly tokenEndpoint: string;
  readonly authorizationEndpoint?: string;
  readonly registrationEndpoint?: string;
  readonly authMethods?: readonly string[];
  readonly dpopAlgorithms?: readonly string[];
  /** Absent where the metadata does not say. */
  readonly supportsPkce?: boolean | undefined;
  readonly supportsOfflineAccess: boolean;
  /** Absent where the metadata lists no values of `prompt`. */
  readonly supportsConsentPrompt?: boolean | undefined;
  readonly supportsClientDocuments: boolean;
  readonly sendsIss: boolean;
}

/** What a token is for, and who issues it. */
export interface Authority {
  /** The resource indicator, exactly as published. */
  readonly resource: string;
  readonly issuer: Issuer;
}

/** An authority, with what its resource says that a token needs. */
export interface Discovery {
  readonly authority: Authority;
  readonly scopes: readonly string[];
  readonly requiresDpop: boolean;
}

/** What is known before discovery. */
export interface Hints {
  /** From the challenge. */
  readonly metadataUrl: string | undefined;
  /** The only issuer that the credentials may go to. */
  readonly requiredIssuer: string | undefined;
  /** The issuer to stay with, if the server still lists it. */
  readonly currentIssuer: string | undefined;
}

const RESOURCE_METADATA = '/.well-known/oauth-protected-resource';
const OAUTH_METADATA = '/.well-known/oauth-authorization-server';

const stringsOf = (value: unknown): string[] | undefined =>
  Array.isArray(value) ? value.filter((entry) => typeof entry === 'string') : undefined;

/** Finds out who issues tokens for an MCP server. */
export async function discover(network: Network, serverUrl: string, hints: Hints): Promise<Discovery> {
  const server = new URL(serverUrl);
  await network.check('server', server.origin, server);
  const places = [server.origin + RESOURCE_METADATA + pathOf(server), server.origin + RESOURCE_METADATA];
  const announced = hints.metadataUrl && (await network.check('resource metadata', hints.metadataUrl, server));
  // Only if the announced document is certainly absent may another, perhaps of a wider resource, stand in for it.
  const metadata =
    (announced && (await firstDocument(network, [announced.href], 'resource'))) ||
    (await firstDocument(
      network,
      places.filter((place) => !announced || place !== announced.href),
      'resource',
    ));
  if (!metadata) {
    if (announced)
      throw problem(`It has no metadata at ${shown(announced)}, where it says to look. Tell its operator.`);
    const issuer = await discoverAtOrigin(network, server);
    chooseIssuer([issuer.id], hints, undefined);
    return { authority: { resource: server.origin + pathOf(server), issuer }, scopes: [], requiresDpop: false };
  }

  const { resource } = metadata;
  if (typeof resource !== 'string' || !covers(resource, server)) {
    throw problem(`Its metadata describes another resource, ${quote(resource)}. Check the server's URL.`);
  }
  const { publishedIssuer } = network.options;
  const issuerId = chooseIssuer(stringsOf(metadata.authorization_servers) ?? [], hints, publishedIssuer);
  await network.check('authorization server', issuerId, server);
  return {
    authority: { resource, issuer: await discoverIssuer(network, issuerId, publishedIssuer) },
    scopes: stringsOf(metadata.scopes_supported) ?? [],
    requiresDpop: metadata.dpop_bound_access_tokens_required === true,
  };
}

/** Reads the metadata of an issuer whose URL has been checked. */
export async function discoverIssuer(network: Network, id: string, published?: string): Promise<Issuer> {
  const metadata = await firstDocument(network, metadataPlaces(id), 'issuer');
  if (!metadata) throw problem(`The authorization server ${shown(id)} publishes no metadata. Tell its operator.`);
  return readIssuer(network, metadata, id, published);
}

/** Where an issuer revokes tokens, if it offers that. It is looked up when needed, so a sign-in never depends on it. */
export async function findRevocationEndpoint(network: Network, { id, published }: Issuer): Promise<string | undefined> {
  const metadata = await firstDocument(network, metadataPlaces(id), 'issuer');
  if (!metadata?.revocation_endpoint) return undefined;
  checkIdentifier(metadata, id, published);
  await network.check('revocation_endpoint', metadata.revocation_endpoint, new URL(id));
  return metadata.revocation_endpoint as string;
}

/** A server from before resource metadata is its own authorization server, perhaps with no metadata either. */
async function discoverAtOrigin(network: Network, { origin }: URL): Promise<Issuer> {
  const metadata = (await firstDocument(network, [origin + OAUTH_METADATA], 'issuer')) ?? {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
  };
  // That revision requires PKCE without announcing it.
  return readIssuer(network, { code_challenge_methods_supported: ['S256'], ...metadata }, origin, undefined);
}

function checkIdentifier({ issuer }: JsonObject, expected: string, published: string | undefined): void {
  if (sameIssuer(expected, issuer) || (published !== undefined && sameIssuer(published, issuer))) return;
  throw problem(
    `The metadata of ${quote(expected)} is for another issuer, ${quote(issuer)}. If you know that to be the same ` +
      'one, give it as the option publishedIssuer, along with your client and its issuer. Otherwise tell its operator.',
  );
}

async function readIssuer(
  network: Network,
  metadata: JsonObject,
  expected: string,
  published: string | undefined,
): Promise<Issuer> {
  checkIdentifier(metadata, expected, published);
  const id = sameIssuer(expected, metadata.issuer) ? (metadata.issuer as string) : expected;
  const offers = (list: string, value: string) => stringsOf(metadata[list])?.includes(value);
  const endpoint = async (name: string): Promise<string> => {
    await network.check(name, metadata[name], new URL(id));
    return metadata[name] as string;
  };
  const optionalEndpoint = (name: string) => (metadata[name] ? endpoint(name) : undefined);
  return {
    id,
    published,
    tokenEndpoint: await endpoint('token_endpoint'),
    authorizationEndpoint: await optionalEndpoint('authorization_endpoint'),
    registrationEndpoint: await optionalEndpoint('registration_endpoint'),
    authMethods: stringsOf(metadata.token_endpoint_auth_methods_supported),
    dpopAlgorithms: stringsOf(metadata.dpop_signing_alg_values_supported),
    supportsPkce: offers('code_challenge_methods_supported', 'S256'),
    supportsOfflineAccess:
      offers('scopes_supported', 'offline_access') === true &&
      offers('grant_types_supported', 'refresh_token') !== false,
    supportsConsentPrompt: offers('prompt_values_supported', 'consent'),
    supportsClientDocuments: metadata.client_id_metadata_document_supported === true,
    sendsIss: metadata.authorization_response_iss_parameter_supported === true,
  };
}

/** The first document that has `member`. An outage is not absence: it must not lead to a weaker way of signing in. */
async function firstDocument(network: Network, places: string[], member: string): Promise<JsonObject | undefined> {
  let outage: unknown;
  for (const place of new Set(places)) {
    try {
      const document = await network.document(new URL(place));
      if (document?.[member] !== undefined) return document;
    } catch (error) {
      if (!detailsOf(error).transient) throw error;
      outage ??= error;
    }
  }
  if (outage) throw outage;
  return undefined;
}

/** Whether a resource is the server, or a path above it. Otherwise a server could collect tokens meant for another. */
function covers(resource: string, server: URL): boolean {
  if (!URL.canParse(resource) || resource.includes('#')) return false;
  const url = new URL(resource);
  const sameQuery = url.search === '' || url.search === server.search;
  return url.origin === server.origin && sameQuery && `${pathOf(server)}/`.startsWith(`${pathOf(url)}/`);
}

function chooseIssuer(listed: readonly string[], hints: Hints, published: string | undefined): string {
  const { requiredIssuer, currentIssuer } = hints;
  const [first] = listed;
  if (first === undefined) throw problem('Its metadata lists no authorization server. Tell its operator.');
  const kept = listed.find((issuer) => sameIssuer(issuer, requiredIssuer ?? currentIssuer));
  if (kept !== undefined || requiredIssuer === undefined) return kept ?? first;
  // A server for all tenants lists an address such as /organizations/, while a client belongs to one tenant's.
  const fits = (issuer: string) => published !== undefined && isTemplate(published) && fitsTemplate(published, issuer);
  if (fits(requiredIssuer) && listed.some(fits)) return requiredIssuer;
  throw problem(
    `It takes tokens from ${quote(listed)}, but the credentials belong to ${quote(requiredIssuer)} and were not sent. ` +
      'Check the option issuer. If the server takes many tenants, give their template as publishedIssuer.',
  );
}
