// Many services put a key into their URL. Nothing that the host writes down may hold one.
import { unescape as percentDecoded } from 'node:querystring';

/** A segment of a path, or a value in a query, that is this long is taken for a key. */
const SHORTEST_KEY = 16;
const SECRET_PARAMETER = /key|token|secret|sig|pass|pwd|auth|credential|jwt|^code$/i;

/** Takes the keys of a server's URL out of an error and its causes. A server may quote its own address in an answer. */
export function hideKeys<Thrown>(error: Thrown, url: string | URL | undefined): Thrown {
  if (!url || !URL.canParse(`${url}`)) return error;
  const { pathname, search } = new URL(url);
  const parameters = search.slice(1).split('&');
  const keys = [
    ...pathname.split('/').filter((segment) => segment.length >= SHORTEST_KEY),
    ...parameters.map((each) => each.slice(each.indexOf('=') + 1)).filter(({ length }) => length >= SHORTEST_KEY),
    ...parameters.filter((each) => each.includes('=') && SECRET_PARAMETER.test(each.split('=')[0] as string)),
  ];
  const hide = (text: string) => keys.reduce((rest, key) => rest.replaceAll(key, '…'), text);
  const seen = new Set<unknown>();
  for (let each: unknown = error; each instanceof Error && !seen.has(each); each = each.cause) {
    seen.add(each);
    for (const field of ['message', 'stack'] as const) {
      const text = each[field] ?? '';
      if (hide(text) !== text) Object.defineProperty(each, field, { value: hide(text), writable: true });
    }
  }
  return error;
}

/** A resource's URI without its password, a key in place of a user's name, or the values of parameters named like keys. */
export function shownUri(uri: string): string {
  return uri
    .replace(/^([^/?#]*\/\/)([^/?#]*)@/, (_, start, userInfo: string) => {
      const [user = '', password] = userInfo.split(':');
      return `${start}${user.length < SHORTEST_KEY ? user : '…'}${password === undefined ? '' : ':…'}@`;
    })
    .replace(/([?&#])([^?&#=]*)=[^&#]*/g, hideSecretValue)
    .replace(/(;)([^?&#=;/]*)=[^?&#;/]*/g, hideSecretValue);
}

function hideSecretValue(parameter: string, mark: string, name: string): string {
  return SECRET_PARAMETER.test(percentDecoded(name)) ? `${mark}${name}=…` : parameter;
}
