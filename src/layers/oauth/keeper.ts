import type { Grant, Occasion } from './grant.ts';
import { detailsOf } from './problem.ts';
import { type Link, linkTo, type Records } from './records.ts';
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

  async read(link: Link): Promise<Tokens | undefined> {
    const slot = this.#records.tokens(link);
    const [stored, unsaved] = [await slot.read(), this.#unsaved.get(slot.key)];
    return unsaved && unsaved.grantedAt >= (stored?.grantedAt ?? 0) ? unsaved : stored;
  }

  /** The tokens that a server took last, unless renewing them would send our credentials to another issuer. */
  async readFor(serverUrl: string): Promise<Tokens | undefined> {
    const link = await this.#records.link(serverUrl).read();
    return link && link.issuer === (this.#grant.issuer ?? link.issuer) ? this.read(link) : undefined;
  }

  /** Notes that a server takes these tokens. */
  async link(serverUrl: string, tokens: Tokens): Promise<void> {
    const slot = this.#records.link(serverUrl);
    const [known, link] = [await slot.read(), linkTo(tokens.authority)];
    if (known?.issuer !== link.issuer || known.resource !== link.resource) await slot.write(link);
  }

  /** Stored tokens that will do, or else refreshed ones. Nothing, if it takes a new grant. */
  refresh(link: Link, willDo: Test, { network }: Occasion): Promise<Tokens | undefined> {
    return this.#records.tokens(link).lock(async () => {
      const old = await this.read(link);
      if (old && willDo(old)) return old;
      if (!old?.refreshToken) return undefined;
      const { refreshToken, registered, grantedAt } = old;
      let fresh: Tokens;
      try {
        const client = registered ?? this.#grant.client;
        fresh = await redeem(network, old, client, 'refresh_token', { refresh_token: refreshToken });
      } catch (error) {
        const { oauthError } = detailsOf(error);
        // Only the issuer's own word ends a grant: neither an outage nor a mistyped client secret does.
        if (oauthError === undefined || (oauthError === 'invalid_client' && !registered)) throw error;
        if (oauthError === 'invalid_client') await this.#grant.disown?.(old);
        await this.#write({ ...old, refreshToken: undefined, grantedAt: 0 });
        return undefined;
      }
      return this.#write({ ...fresh, refreshToken: fresh.refreshToken ?? refreshToken, registered, grantedAt });
    });
  }

  /** Stored tokens that will do, or else those of a new grant. `order` sees what is stored, and may throw to stop. */
  obtain(link: Link, willDo: Test, order: (old?: Tokens) => Promise<Order>, occasion: Occasion): Promise<Tokens> {
    // A lock of its own, because a person may take minutes and refreshes must go on meanwhile.
    return this.#records.tokens(link).lock(async () => {
      const old = await this.read(link);
      return old && willDo(old) ? old : this.save(await this.#grant.obtain(await order(old), occasion));
    }, 'grant');
  }

  save(tokens: Tokens): Promise<Tokens> {
    return this.#records.tokens(linkTo(tokens.authority)).lock(() => this.#write(tokens));
  }

  /** Removes the tokens that a server took last. */
  async remove(serverUrl: string): Promise<void> {
    const link = await this.#records.link(serverUrl).read();
    if (!link) return;
    const slot = this.#records.tokens(link);
    await slot.lock(() => slot.write(undefined));
    this.#unsaved.delete(slot.key);
    await this.#records.link(serverUrl).write(undefined);
  }

  async #write(tokens: Tokens): Promise<Tokens> {
    const slot = this.#records.tokens(linkTo(tokens.authority));
    this.#unsaved.set(slot.key, tokens);
    await slot.write(tokens);
    this.#unsaved.delete(slot.key);
    return tokens;
  }
}
