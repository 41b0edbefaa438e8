import { CLIENT_REFUSALS, GRANT_REFUSALS, sameIssuer } from '../auth/common/index.ts';
import type { Grant, Occasion } from './grant.ts';
import { detailsOf } from './problem.ts';
import { addressOf, type Records, type TokenAddress } from './records.ts';
import { type Order, redeem, type Tokens } from './tokens.ts';

/** Says whether tokens that are in the store already will do. */
export type Test = (tokens: Tokens) => boolean;

/**
 * Changes stored tokens, each time under the store's lock and after a fresh read. Of all the calls and processes that
 * want new tokens at once, the first gets them and the others find them.
 */
export class Keeper {
  readonly #records: Records;
  readonly #grant: Grant;
  /** Tokens that the store failed to take. After a rotation they are the only ones that still work. */
  readonly #unsaved = new Map<string, Tokens>();

  constructor(records: Records, grant: Grant) {
    this.#records = records;
    this.#grant = grant;
  }

  async read(address: TokenAddress): Promise<Tokens | undefined> {
    const slot = this.#records.tokens(address);
    const [stored, unsaved] = [await slot.read(), this.#unsaved.get(slot.key)];
    return unsaved && unsaved.grantedAt >= (stored?.grantedAt ?? 0) ? unsaved : stored;
  }

  /** The tokens that a server took last, unless renewing them would send our credentials to another issuer. */
  async readFor(serverUrl: string): Promise<Tokens | undefined> {
    const address = await this.#records.address(serverUrl).read();
    return address && sameIssuer(address.issuer, this.#grant.issuer ?? address.issuer) ? this.read(address) : undefined;
  }

  /** Notes that a server takes these tokens. */
  async assign(serverUrl: string, tokens: Tokens): Promise<void> {
    const slot = this.#records.address(serverUrl);
    const [known, address] = [await slot.read(), addressOf(tokens.authority)];
    if (known?.issuer !== address.issuer || known.resource !== address.resource) await slot.write(address);
  }

  /** Stored tokens that will do, or else refreshed ones. Nothing, if it takes a new grant. */
  refresh(address: TokenAddress, willDo: Test, { network }: Occasion): Promise<Tokens | undefined> {
    return this.#records.tokens(address).lock(async () => {
      const old = await this.read(address);
      if (old && willDo(old)) return old;
      if (!old?.refreshToken) return undefined;
      const { refreshToken, registered, grantedAt, scopes, askedScopes = scopes } = old;
      const { sendResource, exactScopes } = network.options;
      // Where no resource is sent, the scopes are all that tells the issuer which API the token is for.
      const scope = sendResource === false ? (exactScopes ?? askedScopes).join(' ') : '';
      let fresh: Tokens;
      try {
        const client = registered ?? this.#grant.client;
        fresh = await redeem(network, old, client, 'refresh_token', { refresh_token: refreshToken, scope });
      } catch (error) {
        await this.#refreshFailed(old, error);
        return undefined;
      }
      const kept = { refreshToken: fresh.refreshToken ?? refreshToken, registered, grantedAt, askedScopes };
      return this.#write({ ...fresh, ...kept });
    });
  }

  /** Throws unless a new grant could help. The refresh token is dropped only if the issuer has refused that itself. */
  async #refreshFailed(old: Tokens, error: unknown): Promise<void> {
    const { oauthError } = detailsOf(error);
    if (oauthError === undefined) throw error;
    if (CLIENT_REFUSALS.includes(oauthError)) {
      // A configured secret is for the user to mend. A client that we registered can be registered again.
      if (!old.registered) throw error;
      await this.#grant.disown?.(old);
    }
    const refreshToken = GRANT_REFUSALS.includes(oauthError) ? undefined : old.refreshToken;
    // The grant no longer counts as recent, so asking for a new one is not taken for a loop.
    await this.#write({ ...old, refreshToken, grantedAt: 0 });
  }

  /** Stored tokens that will do, or else those of a new grant. `order` sees what is stored, and may throw to stop. */
  obtain(
    address: TokenAddress,
    willDo: Test,
    order: (old?: Tokens) => Promise<Order>,
    occasion: Occasion,
  ): Promise<Tokens> {
    // A lock of its own, because a person may take minutes and refreshes must go on meanwhile.
    return this.#records.tokens(address).lock(async () => {
      const old = await this.read(address);
      return old && willDo(old) ? old : this.save(await this.#grant.obtain(await order(old), occasion));
    }, 'grant');
  }

  save(tokens: Tokens): Promise<Tokens> {
    return this.#records.tokens(addressOf(tokens.authority)).lock(() => this.#write(tokens));
  }

  /** Removes and returns the tokens that a server took last. */
  async remove(serverUrl: string): Promise<Tokens | undefined> {
    const address = await this.#records.address(serverUrl).read();
    if (!address) return undefined;
    const slot = this.#records.tokens(address);
    return slot.lock(async () => {
      // A damaged entry can still be removed.
      const tokens = await this.readFor(serverUrl).catch((error) => {
        if (!detailsOf(error).damaged) throw error;
        return undefined;
      });
      await slot.write(undefined);
      this.#unsaved.delete(slot.key);
      await this.#records.address(serverUrl).write(undefined);
      return tokens;
    });
  }

  async #write(tokens: Tokens): Promise<Tokens> {
    const slot = this.#records.tokens(addressOf(tokens.authority));
    this.#unsaved.set(slot.key, tokens);
    await slot.write(tokens);
    this.#unsaved.delete(slot.key);
    return tokens;
  }
}
