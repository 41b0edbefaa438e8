import { createHash, randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { calculateJwkThumbprint, decodeJwt, decodeProtectedHeader, exportJWK, generateKeyPair, SignJWT } from 'jose';
import { listen } from './servers.ts';

type Answer = { status?: number; headers?: Record<string, string>; body?: unknown };
type Seen = { path: string; params: Record<string, any>; headers: Record<string, any> };

export async function newKey() {
  const { privateKey, publicKey } = await generateKeyPair('ES256');
  const jwk = await exportJWK(publicKey);
  return { privateKey, jwk, kid: await calculateJwkThumbprint(jwk) };
}

/** The user's visit to the issuer below, which approves at once. */
export async function approve(url: string): Promise<string> {
  const response = await fetch(url, { redirect: 'manual' });
  await response.body?.cancel();
  return response.headers.get('location')!;
}

/** A small authorization server that a test can bend. It rotates refresh tokens, and takes each one once. */
export async function startIssuer() {
  const grants = new Map<string, Record<string, string>>();
  const issuer = {
    url: '',
    keys: [await newKey()],
    seen: [] as Seen[],
    metadata: {} as Record<string, unknown>,
    lifetime: 3600,
    dpopNonce: undefined as string | undefined,
    /** Runs first, and may answer in the issuer's place. `drop` cuts the connection. */
    intercept: (_request: Seen): Answer | 'drop' | undefined | Promise<undefined> => undefined,
    /** Changes each token response. */
    amend: (body: Record<string, unknown>) => body,
    revokeAll: () => grants.clear(),
    requestsTo: (path: string) => issuer.seen.filter((request) => request.path === path),
    grantTypes: () => issuer.requestsTo('/token').map(({ params }) => params.grant_type),
    sign(claims: Record<string, unknown>, key = issuer.keys[0]!, header: object = { kid: key.kid }) {
      const exp = Date.now() / 1000 + issuer.lifetime;
      return new SignJWT({ iss: issuer.url, sub: 'ada', scope: 'notes:read', exp, jti: randomUUID(), ...claims })
        .setProtectedHeader({ alg: 'ES256', ...header })
        .sign(key.privateKey);
    },
  };

  async function token({ params, headers }: Seen): Promise<Answer> {
    if (headers.dpop && decodeJwt(headers.dpop).nonce !== issuer.dpopNonce) {
      return { status: 400, headers: { 'dpop-nonce': issuer.dpopNonce! }, body: { error: 'use_dpop_nonce' } };
    }
    const handle = params.code ?? params.refresh_token;
    const grant = handle ? grants.get(handle) : params;
    grants.delete(handle);
    const challenge = params.code && createHash('sha256').update(params.code_verifier).digest('base64url');
    if (!grant || grant.resource !== params.resource || (params.code && challenge !== grant.code_challenge)) {
      return { status: 400, body: { error: 'invalid_grant' } };
    }
    const refresh_token = handle && randomUUID();
    if (refresh_token) grants.set(refresh_token, grant);
    const cnf = headers.dpop && { jkt: await calculateJwkThumbprint(decodeProtectedHeader(headers.dpop).jwk!) };
    const access_token = await issuer.sign({ aud: grant.resource, scope: grant.scope, cnf });
    const token_type = cnf ? 'DPoP' : 'Bearer';
    return { body: issuer.amend({ access_token, token_type, expires_in: issuer.lifetime, refresh_token }) };
  }

  const routes: Record<string, (request: Seen) => Answer | Promise<Answer>> = {
    '/.well-known/oauth-authorization-server': () => ({
      body: {
        issuer: issuer.url,
        authorization_endpoint: `${issuer.url}/authorize`,
        token_endpoint: `${issuer.url}/token`,
        registration_endpoint: `${issuer.url}/register`,
        jwks_uri: `${issuer.url}/jwks`,
        code_challenge_methods_supported: ['S256'],
        authorization_response_iss_parameter_supported: true,
        ...issuer.metadata,
      },
    }),
    '/jwks': () => ({ body: { keys: issuer.keys.map(({ jwk, kid }) => ({ ...jwk, kid })) } }),
    '/register': ({ params }) => ({ status: 201, body: { ...params, client_id: randomUUID() } }),
    '/authorize'({ params }) {
      const code = randomUUID();
      grants.set(code, params);
      const query = new URLSearchParams({ code, state: params.state, iss: issuer.url });
      return { status: 302, headers: { location: `${params.redirect_uri}?${query}` } };
    },
    '/token': token,
    '/revoke'({ params }) {
      grants.delete(params.token);
      return { body: '' };
    },
  };

  issuer.url = await listen((origin) => async (request, response) => {
    const { pathname: path, search } = new URL(request.url!, origin);
    const body = await text(request);
    const params = body.startsWith('{') ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body || search));
    const seen = { path, params, headers: request.headers };
    issuer.seen.push(seen);
    const answer = (await issuer.intercept(seen)) ?? (await routes[path]?.(seen)) ?? { status: 404 };
    if (answer === 'drop') return void response.destroy();
    response.writeHead(answer.status ?? 200, { 'content-type': 'application/json', ...answer.headers });
    response.end(typeof answer.body === 'string' ? answer.body : JSON.stringify(answer.body));
  });
  return issuer;
}
