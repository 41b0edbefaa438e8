import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { MaybePromise } from '../../../core.ts';
import { onAbort, quote, timerDelay } from '../../../extend.ts';
import type { Callback } from '../index.ts';

/** How a loopback callback takes the user away and waits for them. */
export interface LoopbackOptions {
  /** A URI that must be used. Otherwise any free port will do. */
  readonly redirectUri: string | undefined;
  readonly timeout: number;
  open(url: string): MaybePromise<void>;
  /** Takes a failure of `open` that comes when the wait is already over. */
  report(error: unknown): void;
}

const ANY_PORT = 'http://127.0.0.1:0/callback';

/** Whether a redirect URI is one that we can listen at. */
export function isLoopbackUri(uri: string): boolean {
  return /^http:\/\/(127\.0\.0\.1|localhost|\[::1\]):\d+(\/|$)/.test(uri) && URL.canParse(uri);
}

/** Listens on loopback for one sign-in (RFC 8252), at `registeredUri` if its port is still free. */
export async function openLoopback(options: LoopbackOptions, registeredUri: string | undefined): Promise<Callback> {
  const { server, redirectUri } = await listenSomewhere(options.redirectUri, registeredUri);
  const { pathname } = new URL(redirectUri);
  let expected: { state: string | null; arrive(url: string): void } | undefined;
  let stopWaiting = (): void => {};

  server.on('request', ({ method, url = '' }, response) => {
    const target = URL.canParse(url, redirectUri) ? new URL(url, redirectUri) : undefined;
    const waiting = expected;
    // Any page can send a request here. Only the one that knows the state ends the wait.
    const isOurs =
      method === 'GET' && target?.pathname === pathname && target.searchParams.get('state') === waiting?.state;
    response.writeHead(isOurs ? 200 : 404, {
      'content-type': 'text/plain; charset=utf-8',
      'cache-control': 'no-store',
    });
    if (isOurs) response.once('close', () => waiting.arrive(url));
    response.end(isOurs ? 'You can close this tab and return to the application.\n' : 'No sign-in is waiting here.\n');
  });

  return {
    redirectUri,
    visit(url, signal) {
      let isOver = false;
      const arrival = new Promise<string>((arrive, fail) => {
        const abandon = () => fail(new Error('The connection was closed during the sign-in. Connect again.'));
        if (signal?.aborted) return abandon();
        const late = `Nobody signed in within ${options.timeout} ms (signInTimeout). Try again.`;
        const timer = setTimeout(() => fail(new Error(late)), timerDelay(options.timeout));
        const stopWatching = signal && onAbort(signal, abandon);
        stopWaiting = () => {
          clearTimeout(timer);
          stopWatching?.();
        };
        expected = { state: new URL(url).searchParams.get('state'), arrive };
        Promise.resolve(options.open(url)).catch((error) => (isOver ? options.report(error) : fail(error)));
      });
      return arrival.finally(() => {
        isOver = true;
      });
    },
    async close() {
      stopWaiting();
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

type Listener = { server: Server; redirectUri: string };

function listenSomewhere(required: string | undefined, preferred: string | undefined): Promise<Listener> {
  if (required === undefined) {
    return preferred && isLoopbackUri(preferred) ? listen(preferred).catch(() => listen(ANY_PORT)) : listen(ANY_PORT);
  }
  return listen(required).catch(({ code }) => {
    throw new Error(`Cannot listen at the redirect URI ${quote(required)} (${code}). Free its port, and try again.`);
  });
}

async function listen(uri: string): Promise<Listener> {
  const url = new URL(uri);
  const server = createServer().listen(Number(url.port || 80), url.hostname === '[::1]' ? '::1' : '127.0.0.1');
  await once(server, 'listening');
  if (url.port !== '0') return { server, redirectUri: uri };
  url.port = String((server.address() as AddressInfo).port);
  return { server, redirectUri: url.href };
}
