/** The hosts of this machine, which no proxy can reach for us. */
const LOOPBACK = /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|\[::1?\]|0\.0\.0\.0)$/;

function variable(name: string): string | undefined {
  return process.env[name] || process.env[name.toUpperCase()] || undefined;
}

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for a URL, if any. */
export function proxyFor(url: URL): URL | undefined {
  const proxy = (url.protocol === 'https:' && variable('https_proxy')) || variable('http_proxy');
  if (!proxy || LOOPBACK.test(url.hostname) || isExempt(url)) return undefined;
  // As curl does, this takes a proxy that is written without a scheme.
  const written = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!URL.canParse(written)) throw new TypeError('HTTPS_PROXY or HTTP_PROXY is not a URL');
  return new URL(written);
}

/** An entry of `NO_PROXY` is `*`, or a host with its subdomains, and may name a port. */
function isExempt({ hostname, port, protocol }: URL): boolean {
  const entries = (variable('no_proxy') ?? '').toLowerCase().split(/[\s,]+/);
  return entries.some((entry) => {
    const [, host = '', itsPort] = /^(?:\*?\.)?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
    const isHost = entry === '*' || (host !== '' && `.${hostname}`.endsWith(`.${host}`));
    return isHost && (!itsPort || itsPort === (port || (protocol === 'https:' ? '443' : '80')));
  });
}
