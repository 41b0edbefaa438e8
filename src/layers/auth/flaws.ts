/** Why a token is refused. Each is a fixed text, so nothing from the token reaches a header. */
export const FLAWS = {
  invalid: 'The access token is not valid. Sign in again.',
  opaque:
    'The access token is not a JWT. Ask for one with this server as its audience (client option: ' +
    'authorizationParameters), or have the server look it up (option of protect: verify).',
  expired: 'The access token has expired. Refresh it, or sign in again.',
  issuer:
    'The access token is from an issuer that this server does not trust. Sign in with one from its metadata. ' +
    '(If tokens name that issuer differently, the option of protect is publishedIssuer.)',
  audience:
    'The access token is not meant for this server. Ask for one with its URL as the resource. ' +
    '(If the issuer has a name of its own for this server, the option of protect is audience.)',
  noAudience:
    'The access token names no audience. Ask for one with the URL of this server as the resource. ' +
    '(If the issuer gives none, the option of protect is audienceFromClientId.)',
  kind: 'This is a refresh token or an ID token. Send an access token.',
  endless: 'The access token has no expiry. Ask for one that has.',
  anonymous: 'The access token names neither a subject nor a client. Ask for one that does.',
  subject: "The access token's subject is not a single name. Ask for one that names one user or client.",
  tenant:
    "The access token's tenant is not a single name of its issuer's. Ask for one that names one tenant. " +
    '(If another claim names the tenant, the option of protect is tenantClaim.)',
  foreignTenant: "The access token's tenant is not among the allowedTenants of this server. Ask its operator.",
  bound: 'The access token is bound to a key. Send it with a DPoP proof.',
  unbound: 'The access token is not bound to a key. Ask for one with DPoP.',
} as const;

/** The name of one of the {@link FLAWS}. */
export type Flaw = keyof typeof FLAWS;
