// --root: the folders that the command offers to a server.
import { statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Client, ClientOptions, Root } from '../core.ts';
import { hasHandshake, noop, quote } from '../extend.ts';
import { usageError } from './failure.ts';

/** How long after the handshake a server has to ask for the roots, before the request is sent without that. */
const ASK_MS = 500;
/** No message says that a server has applied its roots, which it may first look up on disk. It gets this long. */
const APPLY_MS = 200;

/** A server that ignores pings holds the request up for no longer than this. */
const PING_MS = 5000;

/** Offers folders as roots. */
export class Roots {
  readonly #roots: Root[];
  #onAsked = noop;
  readonly #asked = new Promise<void>((resolve) => {
    this.#onAsked = resolve;
  });

  constructor(folders: readonly string[]) {
    this.#roots = folders.map(rootOf);
  }

  callbacks(): Pick<ClientOptions, 'listRoots'> {
    const listRoots = (): Root[] => {
      this.#onAsked();
      return this.#roots;
    };
    return this.#roots.length > 0 ? { listRoots } : {};
  }

  /**
   * Waits until a server that asks for roots right after the handshake has them. A request that came sooner would be
   * judged without them: a file server would refuse every path. Without a handshake, a server asks within the call.
   */
  async delivered(client: Client, signal: AbortSignal): Promise<void> {
    if (this.#roots.length === 0 || !hasHandshake(client.negotiation.revision)) return;
    // Any answer to a ping shows that the server has read what came before it.
    const caughtUp = () => client.ping({ signal, timeout: PING_MS }).catch(noop);
    await caughtUp();
    const isAsked = await Promise.race([this.#asked.then(() => true), sleep(ASK_MS, false)]);
    if (!isAsked) return;
    await caughtUp();
    await sleep(APPLY_MS);
  }
}

function rootOf(folder: string): Root {
  if (!statSync(folder, { throwIfNoEntry: false })) throw usageError(`--root: there is no folder ${quote(folder)}`);
  return { uri: pathToFileURL(folder).href, name: basename(resolve(folder)) };
}
