import type { Flow } from './code-flow.ts';
import type { OAuthClient } from './options.ts';
import type { Records, Slot } from './records.ts';
import type { Order } from './tokens.ts';

/** A sign-in that has begun, for a server, as a client. */
export interface Started {
  readonly flow: Flow;
  readonly serverUrl: string;
  /** Absent for a client that was registered beforehand, whose secrets are never stored. */
  readonly registered: OAuthClient | undefined;
}

type Waiting = Started & { readonly expiresAt: number };

const LIFETIME_MS = 15 * 60_000;
const MAX_WAITING = 16;

/** One account's sign-ins that wait for their callback. They are one bounded entry, so a store needs no expiry. */
export class WaitingFlows {
  readonly #slot: Slot<{ flows: Waiting[] }>;

  constructor(records: Records) {
    this.#slot = records.slot(['waiting'], ({ flows }) => Array.isArray(flows));
  }

  /** The URL of a recent sign-in that asks for the same, or else of one that `start` begins. */
  urlFor(serverUrl: string, order: Order, start: () => Promise<Started>): Promise<string> {
    const gist = ({ authority, scopes }: Order) => JSON.stringify([authority, scopes]);
    return this.#slot.lock(async () => {
      const flows = await this.#read();
      const same = flows.find(
        (each) =>
          each.serverUrl === serverUrl &&
          gist(each.flow.order) === gist(order) &&
          each.expiresAt - Date.now() > LIFETIME_MS / 2,
      );
      if (same) return same.flow.url;
      const started = { ...(await start()), expiresAt: Date.now() + LIFETIME_MS };
      await this.#slot.write({ flows: [...flows, started].slice(-MAX_WAITING) });
      return started.flow.url;
    });
  }

  /** Removes and returns the sign-in with this `state`, so that each callback counts once. */
  take(state: string | null): Promise<Started | undefined> {
    return this.#slot.lock(async () => {
      const flows = await this.#read();
      const found = flows.find(({ flow }) => flow.state === state);
      const rest = flows.filter((each) => each !== found);
      if (found) await this.#slot.write(rest.length > 0 ? { flows: rest } : undefined);
      return found;
    });
  }

  async #read(): Promise<Waiting[]> {
    return (await this.#slot.read())?.flows.filter(({ expiresAt }) => Date.now() < expiresAt) ?? [];
  }
}
