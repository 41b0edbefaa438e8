/** Stands for the tenant in an issuer's identifier. This is how Entra ID writes it. */
const TENANT = '{tenantid}';
const TENANT_ID = /^[\w-][\w.-]*$/;

/** Whether a URL names this machine by its very spelling. */
export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost\.?|.+\.localhost\.?|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** A URL's path without its final slash. */
export function pathOf({ pathname }: Pick<URL, 'pathname'>): string {
  return pathname.replace(/\/$/, '');
}

/** Where an issuer may publish its metadata, in the order that the specification gives. */
export function metadataPlaces(issuer: string): string[] {
  const url = new URL(issuer);
  const [origin, path] = [url.origin, pathOf(url)];
  const [oauth, openId] = ['/.well-known/oauth-authorization-server', '/.well-known/openid-configuration'];
  return [...new Set([origin + oauth + path, origin + openId + path, origin + path + openId])];
}

/** Identifiers are compared as written, except that `https://a.example` and `https://a.example/` are the same. */
export function sameIssuer(issuer: string, other: unknown): boolean {
  const withoutEmptyPath = (text: string) => text.replace(/^(https?:\/\/[^/?#]+)\/$/, '$1');
  return typeof other === 'string' && withoutEmptyPath(issuer) === withoutEmptyPath(other);
}

/** Whether an identifier stands for one issuer for each tenant, as `https://login.example/{tenantid}/v2.0` does. */
export function isTemplate(issuer: string): boolean {
  return issuer.includes(TENANT);
}

/** The identifier of one tenant's issuer. Nothing, if the tenant would be more than one step of a path. */
export function fillTenant(template: string, tenant: unknown): string | undefined {
  if (!isTemplate(template)) return template;
  return typeof tenant === 'string' && TENANT_ID.test(tenant) ? template.replace(TENANT, tenant) : undefined;
}

/** Whether an identifier is that of any one tenant of a template. Without a placeholder, the two must be equal. */
export function fitsTemplate(template: string, issuer: string): boolean {
  const [before = '', after = ''] = template.split(TENANT);
  return fillTenant(template, issuer.slice(before.length, issuer.length - after.length)) === issuer;
}
