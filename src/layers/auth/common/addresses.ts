import { isLoopback } from './identifiers.ts';

/** How private an address is. Nobody may send us to one that is more private than their own. */
export type Depth = typeof PUBLIC | typeof PRIVATE | typeof LOCAL;

const PUBLIC = 0;
const PRIVATE = 1;
/** This machine, or a link-local address, where clouds keep their metadata services. */
const LOCAL = 2;

/** Gives the IP addresses of a host name, or none if it is unknown. */
export type Resolver = (hostname: string) => Promise<readonly string[]>;

const IPV4 = /^(\d+)\.(\d+)\.(\d+)\.\d+$/;
/** Compatible, mapped and NAT64 addresses, as a URL parser writes them. Each group holds two octets. */
const EMBEDDED_IPV4 = /^\[(?:::|::ffff:|64:ff9b::)([\da-f]+):([\da-f]+)\]$/;
/** Teredo and 6to4 addresses, which are tunnels to any IPv4 address. */
const TUNNEL = /^\[(?:2001:0?:|2002:)/;

/** The depth of each address of a URL's host. A name that does not resolve here, as behind a proxy, is judged as written. */
export async function depthsOf(url: URL, resolve: Resolver): Promise<Depth[]> {
  const { hostname } = url;
  if (isLoopback(url)) return [LOCAL];
  if (IPV4.test(hostname) || hostname.startsWith('[')) return [depthOfAddress(hostname)];
  const looksPrivate = /^[^.]+\.?$|\.(local|internal|home\.arpa)\.?$/.test(hostname);
  const addresses = await resolve(hostname);
  if (addresses.length === 0) return [looksPrivate ? PRIVATE : PUBLIC];
  return addresses.map(depthOfResolved);
}

/** Whether an IP address, as a resolver gives it, is one of the internet at large. */
export function isPublicAddress(address: string): boolean {
  return depthOfResolved(address) === PUBLIC;
}

function depthOfResolved(address: string): Depth {
  return depthOfAddress(address.includes(':') ? new URL(`http://[${address.split('%')[0]}]`).hostname : address);
}

function depthOfAddress(address: string): Depth {
  const octets = IPV4.exec(address);
  if (octets) return depthOfIpv4(Number(octets[1]), Number(octets[2]), Number(octets[3]));
  const [high, low = 0] = (EMBEDDED_IPV4.exec(address) ?? []).slice(1).map((group) => Number.parseInt(group, 16));
  if (high !== undefined) return depthOfIpv4(high >> 8, high & 0xff, low >> 8);
  if (/^\[(::|fe[89ab][\da-f]:)/.test(address)) return LOCAL;
  // All of the global unicast space is in 2000::/3.
  return /^\[[23][\da-f]{3}:/.test(address) && !TUNNEL.test(address) ? PUBLIC : PRIVATE;
}

function depthOfIpv4(first: number, second: number, third: number): Depth {
  if (first === 0 || first === 127 || (first === 169 && second === 254)) return LOCAL;
  const isPrivate =
    first === 10 ||
    first >= 224 ||
    (first === 100 && second >= 64 && second < 128) ||
    (first === 172 && second >= 16 && second < 32) ||
    (first === 192 && (second === 168 || (second === 0 && third === 0))) ||
    (first === 198 && (second === 18 || second === 19));
  return isPrivate ? PRIVATE : PUBLIC;
}

/** The system's resolver, where the runtime has one. It is asked for, not imported, to keep this layer portable. */
export const systemResolver: Resolver = async (hostname) => {
  const dns = globalThis.process?.getBuiltinModule?.('dns');
  const found = await dns?.promises.lookup(hostname, { all: true }).catch(() => []);
  return found?.map(({ address }) => address) ?? [];
};
