import { isLoopback } from '../auth/common/index.ts';

/** How private an address is. Nobody may send us to one that is more private than their own. */
export type Depth = typeof PUBLIC | typeof PRIVATE | typeof LOCAL;

const PUBLIC = 0;
const PRIVATE = 1;
/** This machine, or a link-local address, where clouds keep their metadata services. */
const LOCAL = 2;

/** Gives the IP addresses of a host name, or none if it is unknown. */
export type Resolver = (hostname: string) => Promise<readonly string[]>;

const IPV4 = /^(\d+)\.(\d+)\.\d+\.\d+$/;
/** Compatible, mapped and NAT64 addresses, as a URL parser writes them. The group holds the first two octets. */
const EMBEDDED_IPV4 = /^\[(?:::|::ffff:|64:ff9b::)([\da-f]+):[\da-f]+\]$/;

/** The depth of each address of a URL's host. A name that does not resolve here, as behind a proxy, is judged as written. */
export async function depthsOf(url: URL, resolve: Resolver): Promise<Depth[]> {
  const { hostname } = url;
  if (isLoopback(url)) return [LOCAL];
  if (IPV4.test(hostname) || hostname.startsWith('[')) return [depthOfAddress(hostname)];
  const looksPrivate = /^[^.]+\.?$|\.(local|internal|home\.arpa)\.?$/.test(hostname);
  const addresses = await resolve(hostname);
  if (addresses.length === 0) return [looksPrivate ? PRIVATE : PUBLIC];
  return addresses.map((address) =>
    depthOfAddress(address.includes(':') ? new URL(`http://[${address.split('%')[0]}]`).hostname : address),
  );
}

function depthOfAddress(address: string): Depth {
  const octets = IPV4.exec(address);
  if (octets) return depthOfIpv4(Number(octets[1]), Number(octets[2]));
  const embedded = EMBEDDED_IPV4.exec(address)?.[1];
  if (embedded) return depthOfIpv4(Number.parseInt(embedded, 16) >> 8, Number.parseInt(embedded, 16) & 0xff);
  if (/^\[(::|fe[89ab][\da-f]:)/.test(address)) return LOCAL;
  // All of the global unicast space is in 2000::/3.
  return /^\[[23][\da-f]{3}:/.test(address) ? PUBLIC : PRIVATE;
}

function depthOfIpv4(first: number, second: number): Depth {
  if (first === 0 || first === 127 || (first === 169 && second === 254)) return LOCAL;
  const isPrivate =
    first === 10 ||
    first >= 224 ||
    (first === 100 && second >= 64 && second < 128) ||
    (first === 172 && second >= 16 && second < 32) ||
    (first === 192 && second === 168);
  return isPrivate ? PRIVATE : PUBLIC;
}

/** The system's resolver, where the runtime has one. It is asked for, not imported, to keep this layer portable. */
export const systemResolver: Resolver = async (hostname) => {
  const dns = globalThis.process?.getBuiltinModule?.('dns');
  const found = await dns?.promises.lookup(hostname, { all: true }).catch(() => []);
  return found?.map(({ address }) => address) ?? [];
};
