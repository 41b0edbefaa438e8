// The words in which identity providers differ. No other file knows a provider; docs/providers.md has the options for each.

/** Values of `token_type` that mean a bearer token. Slack says whose token it is instead, and some gateways its format. */
export const BEARER_TYPES = ['bearer', 'user', 'bot', 'bearertoken', 'jwt'];

/** Scopes that a token gets whichever service it is for. Cognito's lets a user change their own account. */
export const ISSUER_WIDE_SCOPES = ['aws.cognito.signin.user.admin'];

/** Error codes that say that a refresh token will never work again. */
export const GRANT_REFUSALS = [
  'invalid_grant',
  'bad_refresh_token', // GitHub
  'invalid_refresh_token', // Slack
  'token_revoked', // Slack
];

/** Error codes that say that the client's id or secret is wrong. A new sign-in with them would fail too. */
export const CLIENT_REFUSALS = [
  'invalid_client',
  'unauthorized_client', // Keycloak
  'access_denied', // Auth0
  'incorrect_client_credentials', // GitHub
  'invalid_client_id', // Slack
  'bad_client_secret', // Slack
];

/** Error codes that say that the issuer is in trouble for now. */
export const PASSING_ERRORS = [
  'server_error',
  'temporarily_unavailable',
  'slow_down',
  // Slack, which sends them with HTTP 200
  'internal_error',
  'fatal_error',
  'ratelimited',
  'request_timeout',
  'service_unavailable',
];

/** The claims in which providers say each thing, in the order that they are tried. */
export const TOKEN_CLAIMS = {
  /** Whether it is an access, refresh or ID token. The other kinds may share an access token's keys and audience. */
  kind: ['token_use', 'token_type', 'typ'],
  client: ['client_id', 'azp'],
  scopes: ['scope', 'scp'],
  /** Rights that count as scopes only where the option `scopeClaims` says so: Entra ID's and Auth0's. */
  rights: ['roles', 'permissions'],
  tenant: ['tenant', 'tenant_id', 'tid', 'org_id'],
  /** The tenant that fills an issuer template. */
  directory: ['tid'],
} as const;

/** What an issuer's refusal may say, and the option that helps then. The first match counts. */
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/AADSTS(9010010|90100\d?)\b|'resource'.*not supported/, 'Set the option sendResource to false.'],
  [/AADSTS(70011|1002012)\b|\/\.default/, "Set the option exactScopes, as in ['api://APP_ID/.default']."],
  [/audience.*assertion|assertion.*audience|AADSTS700023\b/i, "Set the client's assertionAudience to 'endpoint'."],
  [/x5t|AADSTS700027\b/, "Give the certificate's thumbprint as x5t in the client's assertionHeader."],
  [/AADSTS9009[45]\b/, "Ask an administrator to consent, and set authorizationParameters to { prompt: '' }."],
  [/audience/i, 'Name the API in the option authorizationParameters, as in { audience }.'],
  [/^invalid_target/, 'If the issuer takes no resource parameter, set the option sendResource to false.'],
  [/^invalid_scope|offline tokens/i, 'To ask for other scopes than the server names, set the option exactScopes.'],
];

/** The next step after an issuer's refusal, if an option is known to help. It only ever changes a message. */
export function adviceOn(code: unknown, description: unknown): string | undefined {
  const text = [code, description].filter((part) => typeof part === 'string').join(': ');
  return ADVICE.find(([pattern]) => pattern.test(text.slice(0, 500)))?.[1];
}
