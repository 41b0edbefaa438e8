const PARTS = /^([^:/?]+:)?(\/\/[^/?]*)?([^?]*)(.*)$/s;

/** Resolves a reference without a fragment, as in RFC 3986. Not every runtime has `URL`. */
export function resolveUri(reference: string, base: string): string {
  if (!reference) return base;
  const [, scheme, authority, path = '', query] = PARTS.exec(reference) ?? [];
  const [, baseScheme = '', baseAuthority = '', basePath = ''] = PARTS.exec(base) ?? [];
  const inherits = !scheme && !authority;
  let merged = path;
  if (inherits && !path) merged = basePath;
  else if (inherits && path[0] !== '/') {
    merged = (basePath.slice(0, basePath.lastIndexOf('/') + 1) || (baseAuthority && '/')) + path;
  }
  const segments: string[] = [];
  for (const segment of merged.replace(/(^|\/)\.\.?$/, '$&/').split('/')) {
    if (segment === '..') segments.length > 1 && segments.pop();
    else if (segment !== '.') segments.push(segment);
  }
  return (scheme ?? baseScheme) + (inherits ? baseAuthority : (authority ?? '')) + segments.join('/') + query;
}

/** The key that one step of a JSON Pointer stands for. */
export function pointerKey(step: string): string {
  return step.replaceAll('~1', '/').replaceAll('~0', '~');
}
