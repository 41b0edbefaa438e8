import type { Challenge } from '../../core.ts';
import {
  customFetch,
  protectedResourceRequest,
  WWW_AUTHENTICATE_CHALLENGE,
  type WWWAuthenticateChallenge,
} from './library.ts';
import type { Reason } from './problem.ts';

/** What a 401 or 403 asks of us. */
export interface Demand {
  readonly reason: Reason;
  /** The access token that the refused request carried. */
  readonly refusedToken: string | undefined;
  readonly scopes: readonly string[];
  readonly metadataUrl: string | undefined;
  readonly error: string | undefined;
  readonly description: string | undefined;
  /** The server offers DPoP and nothing else. */
  readonly requiresDpop: boolean;
}

/** The scopes in a space-separated list. */
function splitScopes(list: string | undefined): string[] {
  return list?.split(' ').filter(Boolean) ?? [];
}

/** Reads a refusal's `WWW-Authenticate` header. One that cannot be parsed counts as one without parameters. */
export async function readDemand(challenge: Challenge): Promise<Demand> {
  const { sent, status } = challenge;
  const offers = (await parse(challenge.header('www-authenticate'))).filter(({ scheme }) =>
    /^(bearer|dpop)$/.test(scheme),
  );
  const parameter = (name: Lowercase<string>) => offers.map(({ parameters }) => parameters[name]).find(Boolean);
  const refusedToken = sent.authorization?.split(' ')[1];
  const error = parameter('error');
  const tooNarrow = status === 403 || error === 'insufficient_scope';
  return {
    reason: refusedToken === undefined ? 'not-signed-in' : tooNarrow ? 'insufficient-scope' : 'expired',
    refusedToken,
    scopes: splitScopes(parameter('scope')),
    metadataUrl: parameter('resource_metadata'),
    error,
    description: parameter('error_description'),
    requiresDpop: offers.length > 0 && offers.every(({ scheme }) => scheme === 'dpop'),
  };
}

/** The library parses challenges only in answer to a request of its own, so it is given one that goes nowhere. */
async function parse(header: string | undefined): Promise<readonly WWWAuthenticateChallenge[]> {
  if (!header) return [];
  const answer = async () => new Response(null, { status: 401, headers: { 'www-authenticate': header } });
  try {
    await protectedResourceRequest('-', 'GET', new URL('https://invalid'), undefined, null, { [customFetch]: answer });
  } catch (error) {
    const { code, cause } = error as { code?: string; cause: WWWAuthenticateChallenge[] };
    if (code === WWW_AUTHENTICATE_CHALLENGE) return cause;
  }
  return [];
}
