// A client's roots: whether a server gets them, and whose it has. A server such as server-filesystem takes them for
// the folders that it may use, in place of those on its command line.
import { isObject } from '../../../extend.ts';
import type { ClientCapabilities, JsonObject } from '../../../index.ts';
import type { Party } from '../party.ts';

export const ROOTS_WITHHELD = "The operator withholds clients' roots from this server";
export const ROOTS_NOTICE =
  'Clients\' roots are withheld, since the target has a placeholder, and roots could replace the data that it chooses. Set "roots" to true to pass them on, or to false to silence this';

export function withoutRoots(capabilities: ClientCapabilities): ClientCapabilities {
  if (capabilities.roots === undefined) return capabilities;
  const { roots: _, ...others } = capabilities;
  return others;
}

/** A client without a handshake can send an answer with any request, whether it was asked or not. */
export function bringsRoots({ inputResponses }: JsonObject): boolean {
  return isObject(inputResponses) && Object.values(inputResponses).some((each) => isObject(each) && 'roots' in each);
}

/** A handshake-era server keeps the roots that it was given, and its connection outlives the client that gave them. */
export class HeldRoots {
  #state: 'unasked' | 'given' | 'outdated' = 'unasked';
  #session: unknown;

  givenBy({ session }: Pick<Party, 'session'>): void {
    this.#state = 'given';
    this.#session = session;
  }

  /** The server asked when nobody could answer. */
  missed(): void {
    this.#state = 'outdated';
  }

  /** A new client has come, whose requests cannot be told from those of the one before. */
  outdate(): void {
    if (this.#state === 'given') this.#state = 'outdated';
  }

  /** Whether the server wants roots, and does not have this party's. */
  areWrongFor({ session }: Party): boolean {
    return this.#state === 'outdated' || (this.#state === 'given' && this.#session !== session);
  }
}
