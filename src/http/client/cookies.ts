const MAX_COOKIES = 50;
const LONGEST_COOKIE = 4096;

/**
 * The cookies of one origin, as a load balancer sets them to keep a session on one machine.
 * A client never leaves its origin, so `Domain` and `Secure` need no reading.
 */
export class CookieJar {
  readonly #cookies = new Map<string, { pair: string; path: string; expires: number }>();

  /** Takes the `Set-Cookie` values of a response, one to a line. */
  take(lines: string, url: URL, now: number): void {
    for (const line of lines.split('\n')) {
      const [pair = '', ...attributes] = line.split(';').map((part) => part.trim());
      if (pair.length > LONGEST_COOKIE || !/^[^=\s]+=[ -~]*$/.test(pair)) continue;
      const attribute = (name: string) =>
        attributes.find((each) => each.toLowerCase().startsWith(`${name}=`))?.slice(name.length + 1);
      const given = attribute('path');
      const path = given?.startsWith('/') ? given : url.pathname.slice(0, url.pathname.lastIndexOf('/') || 1);
      const maxAge = attribute('max-age');
      const expires = maxAge ? now + Number(maxAge) * 1000 : Date.parse(attribute('expires') ?? '');
      const key = `${pair.split('=', 1)[0]} ${path}`;
      this.#cookies.delete(key);
      // A cookie without an expiry has NaN here, and so never expires.
      if (!(expires <= now)) this.#cookies.set(key, { pair, path, expires });
      if (this.#cookies.size > MAX_COOKIES) this.#cookies.delete(this.#cookies.keys().next().value as string);
    }
  }

  get isEmpty(): boolean {
    return this.#cookies.size === 0;
  }

  /** The `Cookie` header for a URL, after the cookies that the user has set. */
  headerFor({ pathname }: URL, now: number, own: string | undefined): string {
    const applies = (path: string) => `${pathname}/`.startsWith(path.endsWith('/') ? path : `${path}/`);
    const pairs = [...this.#cookies.values()]
      .filter(({ path, expires }) => applies(path) && !(expires <= now))
      .map(({ pair }) => pair);
    return (own ? [own, ...pairs] : pairs).join('; ');
  }
}
