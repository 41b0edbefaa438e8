import type { Caller, Guard, HttpAnswer, HttpRequest } from '../../core.ts';
import { isObject } from '../../extend.ts';
import { Answers, type Scheme } from './answers.ts';
import { proofCheck } from './dpop.ts';
import { claimRulesOf, httpUrl, type ProtectOptions } from './options.ts';
import { TokenCache } from './token-cache.ts';
import { tokenCheck } from './tokens.ts';

/** A guard that makes a server an OAuth resource server. */
export interface Protection extends Guard {
  /** Where the metadata is served. A framework must route this path to the MCP handler too. */
  readonly metadataPath: string;
}

const CREDENTIALS = /^(bearer|dpop)(?: +|$)/i;
const SECOND_CREDENTIALS = /, *(bearer|dpop) /i;
const TOKEN = /^[\x21-\x7e]{1,16384}$/;

/**
 * Requires an access token from `issuer`, meant for `resource`, on every request.
 *
 * @example
 * const auth = protect({ resource: 'https://notes.example/mcp', issuer: 'https://login.example' });
 * await serveHttp(server, { port: 3000, auth });
 */
export function protect(options: ProtectOptions): Protection {
  const rules = claimRulesOf(options);
  const { scopes: baseScopes = [], requireDpop } = options;
  const resource = httpUrl('resource', options.resource);
  const answers = new Answers(options, resource, rules);
  const checkToken = tokenCheck(options, rules);
  const checkProof = proofCheck(resource);
  // Keyed by the whole header, less any padding, so that a bearer token seen before costs one look-up and no promise.
  const admitted = new TokenCache(options);
  // Tokens that are bound to a key. Each request with one still needs a proof of its own.
  const keyBound = new TokenCache(options);

  function requireScopes(caller: Caller, needed: readonly string[]): HttpAnswer | undefined {
    const missing = needed.find((scope) => !caller.scopes?.includes(scope));
    if (missing === undefined) return undefined;
    const { claims = {} } = caller;
    return answers.tooNarrow(claims.cnf ? 'DPoP' : 'Bearer', needed, rules.scopes.optionFor(missing, claims));
  }

  async function examine(request: HttpRequest, header: string): Promise<Caller | HttpAnswer> {
    const [prefix = '', schemeName] = CREDENTIALS.exec(header) ?? [];
    if (schemeName === undefined) return answers.notSignedIn();
    const token = header.slice(prefix.length);
    if (SECOND_CREDENTIALS.test(token)) return answers.severalTokens();
    const scheme: Scheme = schemeName.toLowerCase() === 'dpop' ? 'DPoP' : 'Bearer';
    if (!TOKEN.test(token)) return answers.badToken(scheme, 'invalid');

    const caller = keyBound.get(token) ?? (await checkToken(token));
    if (typeof caller === 'string') return answers.badToken(scheme, caller);
    const { cnf: binding } = caller.claims;
    if (scheme === 'Bearer') {
      // As a plain bearer token, a bound one would be as good to a thief as to its owner.
      if (binding) return answers.badToken(scheme, 'bound');
      if (requireDpop) return answers.badToken(scheme, 'unbound');
      return requireScopes(caller, baseScopes) ?? admitted.remember(`${schemeName} ${token}`, caller);
    }
    if (!isObject(binding) || typeof binding.jkt !== 'string') return answers.badToken(scheme, 'unbound');
    keyBound.remember(token, caller);
    if (!(await checkProof(request, token, binding.jkt))) return answers.badProof();
    return requireScopes(caller, baseScopes) ?? caller;
  }

  return {
    metadataPath: answers.metadataPath,
    route: (request) => answers.metadata(request),
    authenticate(request) {
      const header = request.header('authorization');
      return header === undefined ? answers.notSignedIn() : (admitted.get(header) ?? examine(request, header));
    },
    authorize: (caller, _method, _params, settings) => settings?.scopes && requireScopes(caller, settings.scopes),
  };
}
