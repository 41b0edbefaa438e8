import type { ClientOptions } from '../client/options.ts';
import type { Transport } from '../client/transport.ts';
import type { HttpTarget } from '../http/client/target.ts';
import type { Client } from '../index.ts';
import type { Implementation } from '../protocol/types/index.ts';
import type { RawHttp, RawHttpOptions } from './raw-http.ts';
import type { ServerProcess, StdioTarget } from './stdio-transport.ts';
import type { StreamTarget } from './stream-transport.ts';

/** Where a server is: a command to run, a URL, or a stream. */
export type Target = StdioTarget | HttpTarget | StreamTarget;

function loadUndici(): Promise<typeof import('./undici-sender.ts')> {
  // On import, undici makes its own agent that of the global `fetch`, unless there is one. Node sets up its own on
  // the first use of any part of `fetch`, so that must come first.
  new Headers();
  return import('./undici-sender.ts');
}

/** The transport to a target, for a `Client` that you make yourself. Only what that target needs is loaded. */
export async function transportTo(target: Target): Promise<Transport> {
  if ('command' in target) return (await import('./stdio-transport.ts')).stdioTransport(target);
  if ('url' in target) {
    const { HttpTransport } = await import('../http/client/transport.ts');
    // Bun swaps undici for a stand-in that cannot dispatch. Its own `fetch` honours the proxy variables.
    if (!target.fetch && !process.versions.bun) return new HttpTransport(target, (await loadUndici()).undiciSender);
    const { fetchSender } = await import('../web/fetch-sender.ts');
    return new HttpTransport(target, () => fetchSender(target.fetch));
  }
  if ('stream' in target) return (await import('./stream-transport.ts')).streamTransport(target);
  throw new TypeError('A target needs a command, a url or a stream');
}

/**
 * Connects to a server, whichever revision it speaks.
 *
 * @example await using client = await connect({ command: 'node', args: ['server.js'] }, { name: 'app', version: '1.0.0' });
 */
export async function connect(target: Target, info: Implementation, options?: ClientOptions): Promise<Client> {
  const { Client } = await import('../index.ts');
  return new Client(info, options).connect(await transportTo(target));
}

/**
 * Starts a server as `connect` would, for a program that reads and writes its pipes itself.
 * It resolves once the process runs, and rejects with Node's own error if it cannot be started.
 */
export async function spawnServer(target: StdioTarget): Promise<ServerProcess> {
  const started = (await import('./stdio-transport.ts')).startServer(target);
  await new Promise((resolve, reject) => started.child.once('spawn', resolve).on('error', reject));
  return started;
}

/** The client's way of making HTTP requests to a server, for a program that writes and reads the messages itself. */
export async function rawHttp(
  target: HttpTarget,
  info: Implementation,
  options: RawHttpOptions = {},
): Promise<RawHttp> {
  return (await import('./raw-http.ts')).createRawHttp(target, info, options, proxyFetch);
}

/** Makes a reader of server-sent events: feed it text, and it calls back with each MCP message. */
export async function eventReader(onMessage: (text: string) => void): Promise<(chunk: string) => void> {
  return (await import('../http/client/trip.ts')).messageParser(onMessage);
}

/** A `fetch` for URLs that honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as connections do. */
export const proxyFetch: typeof fetch = async (input, init) =>
  process.versions.bun ? fetch(input, init) : (await loadUndici()).fetchViaProxy(input, init);
