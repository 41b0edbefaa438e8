import type { HttpAnswer, HttpRequest } from '../../core.ts';
import type { ClaimRules } from './claims.ts';
import { pathOf } from './common/index.ts';
import { FLAWS, type Flaw } from './flaws.ts';
import { ALGORITHMS } from './jwt.ts';
import type { ProtectOptions } from './options.ts';
import type { ScopeRules } from './scopes.ts';

/** How a token is presented. */
export type Scheme = 'Bearer' | 'DPoP';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';

/** All that a protected server says for itself: its metadata (RFC 9728) and its refusals (RFC 6750). */
export class Answers {
  readonly metadataPath: string;
  readonly #metadata: HttpAnswer;
  readonly #metadataUrl: string;
  readonly #scopeRules: ScopeRules;
  readonly #baseScopes: readonly string[];
  readonly #requireDpop: boolean;

  constructor(options: ProtectOptions, resource: URL, rules: ClaimRules) {
    this.#scopeRules = rules.scopes;
    this.metadataPath = WELL_KNOWN + pathOf(resource);
    this.#metadataUrl = resource.origin + this.metadataPath + resource.search.replaceAll('\\', '%5C');
    this.#baseScopes = rules.scopes.advertised(options.scopes ?? []);
    this.#requireDpop = options.requireDpop === true;
    const scopes = rules.scopes.advertised(options.scopesSupported ?? this.#baseScopes);
    this.#metadata = {
      status: 200,
      headers: { 'content-type': 'application/json', 'cache-control': 'max-age=300' },
      body: JSON.stringify({
        ...options.metadata,
        resource: options.resource,
        authorization_servers: rules.issuers.map(({ id }) => id),
        scopes_supported: scopes.length > 0 ? scopes : undefined,
        bearer_methods_supported: ['header'],
        dpop_signing_alg_values_supported: ALGORITHMS,
        dpop_bound_access_tokens_required: this.#requireDpop || undefined,
      }),
    };
  }

  /** The answer to a request for the metadata, and nothing for any other. */
  metadata({ path, method }: HttpRequest): HttpAnswer | undefined {
    if (!path.startsWith(this.metadataPath) || pathOf({ pathname: path }) !== this.metadataPath) return undefined;
    if (method === 'GET') return this.#metadata;
    if (method === 'HEAD') return { status: 200, headers: this.#metadata.headers };
    return { status: 405, headers: { allow: 'GET, HEAD' } };
  }

  notSignedIn(): HttpAnswer {
    return this.#refuse(401, 'Bearer', undefined, `Not signed in. Get an access token as ${this.#metadataUrl} says.`);
  }

  severalTokens(): HttpAnswer {
    return this.#refuse(400, 'Bearer', 'invalid_request', 'The request has several credentials. Send one token.');
  }

  badToken(scheme: Scheme, flaw: Flaw): HttpAnswer {
    return this.#refuse(401, flaw === 'bound' ? 'DPoP' : scheme, 'invalid_token', FLAWS[flaw]);
  }

  badProof(): HttpAnswer {
    const advice = 'The DPoP proof is missing, stale, used or for another request. Send a new one.';
    return this.#refuse(401, 'DPoP', 'invalid_dpop_proof', advice);
  }

  /** Names all that the operation needs, not only what is missing, so that one more sign-in is enough. */
  tooNarrow(scheme: Scheme, needed: readonly string[], helpfulOption: string | undefined): HttpAnswer {
    const scopes = this.#scopeRules.advertised([...this.#baseScopes, ...needed]);
    const hint = helpfulOption ? ` (It may be there in another form: the option of protect is ${helpfulOption}.)` : '';
    const advice = `The access token's scope is too narrow.${hint} Sign in again, asking for: ${scopes.join(' ')}`;
    return this.#refuse(403, scheme, 'insufficient_scope', advice, scopes);
  }

  #refuse(
    status: number,
    presented: Scheme,
    error: string | undefined,
    advice: string,
    scopes = this.#baseScopes,
  ): HttpAnswer {
    const scheme = this.#requireDpop ? 'DPoP' : presented;
    const parameters = Object.entries({
      // A request without credentials gets no error code.
      error,
      error_description: error && advice,
      scope: scopes.join(' '),
      resource_metadata: this.#metadataUrl,
      algs: scheme === 'DPoP' && ALGORITHMS.join(' '),
    }).flatMap(([name, value]) => (value ? `${name}="${value}"` : []));
    return {
      status,
      headers: {
        'www-authenticate': `${scheme} ${parameters.join(', ')}`,
        'content-type': 'application/json',
        'cache-control': 'no-store',
      },
      body: JSON.stringify({ error: error ?? 'unauthorized', error_description: advice }),
    };
  }
}
