import { quote } from '../../jsonrpc/text.ts';
import type { Authorizer } from './authorizer.ts';

/** A server at a URL. */
export interface HttpTarget {
  url: string | URL;
  /** Sent with every request, and never to another origin. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** Supplies credentials, and renews them when the server refuses them. */
  auth?: Authorizer | undefined;
  /** Makes the requests, in place of the runtime's own way. */
  fetch?: typeof fetch | undefined;
}

export function parseServerUrl(url: string | URL): URL {
  const parsed = URL.canParse(`${url}`) ? new URL(url) : undefined;
  if (parsed?.protocol !== 'http:' && parsed?.protocol !== 'https:') {
    throw new TypeError(`The url must start with http:// or https://, and ${quote(`${url}`.split('?')[0])} does not`);
  }
  if (parsed.username || parsed.password)
    throw new TypeError('The url must not hold credentials. Put them in `headers`');
  return parsed;
}

/** A URL fit for an error message. Its query, or a long step of its path, may be a secret. */
export function shownUrl(url: URL): string {
  return url.origin + url.pathname.replace(/[^/]{16,}/g, '…');
}

/** Users pass a `Headers`, a `Map` or a list of pairs too, as `fetch` takes them. */
export function headerEntries(headers: Readonly<Record<string, string>>): [string, string][] {
  return Symbol.iterator in headers ? [...(headers as Iterable<[string, string]>)] : Object.entries(headers);
}

/** A user's headers with their names in lower case. Throws for one that is not plain text, without showing its value. */
export function checkedHeaders(headers: Readonly<Record<string, string>> = {}): Record<string, string> {
  const checked: Record<string, string> = {};
  for (const [name, value] of headerEntries(headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
      throw new TypeError(`${quote(name.split(/[: ]/)[0])}… is not a header name`);
    if (typeof value !== 'string' || !/^[\t -~\x80-\xff]*$/.test(value.trim())) {
      throw new TypeError(`The header ${name} must be a string with no line break, control or non-Latin character`);
    }
    checked[name.toLowerCase()] = value.trim();
  }
  return checked;
}
