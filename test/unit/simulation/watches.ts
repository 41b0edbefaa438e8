// The subscriptions of a run, and what must be true of each.
import { type Client, isMcpError, type Subscription } from 'mcp-keel/core';
import { RESOURCE } from './service.ts';
import type { World } from './world.ts';

interface Watch {
  state: 'opening' | 'open' | 'closed';
  /** Whether the resource has changed since the listener was last told. */
  isStale: boolean;
}

export class Watches {
  readonly #world: World;
  readonly #serverMayBeBusy: boolean;
  readonly #all: Watch[] = [];

  constructor(world: World, serverMayBeBusy: boolean) {
    this.#world = world;
    this.#serverMayBeBusy = serverMayBeBusy;
  }

  get areSettled() {
    return this.#all.every(({ state }) => state !== 'opening');
  }

  get areUpToDate() {
    return this.#all.every(({ state, isStale }) => state !== 'open' || !isStale);
  }

  get areClosed() {
    return this.#all.every(({ state }) => state === 'closed');
  }

  get count() {
    return this.#all.length;
  }

  get areAnyOpen() {
    return this.#all.some(({ state }) => state === 'open');
  }

  open(client: Client) {
    const world = this.#world;
    const watch: Watch = { state: 'opening', isStale: false };
    const index = this.#all.push(watch) - 1;
    const onChange = () => {
      world.note('listener hears', index);
      world.expect(watch.state !== 'closed', 'a change followed the close of its subscription');
      watch.isStale = false;
    };
    world.witness("a subscription's listener", onChange);
    world.note('listen', index);
    client.listen({ resourceSubscriptions: [RESOURCE], toolsListChanged: false }, onChange).then(
      (subscription) => this.#opened(watch, subscription, client),
      (error) => {
        watch.state = 'closed';
        const hasCause = world.faults.size > 0 || (this.#serverMayBeBusy && error.retryable);
        world.expect(isMcpError(error) && hasCause, `listen failed without cause: ${error}`);
      },
    );
  }

  changed() {
    for (const watch of this.#all) watch.isStale = watch.state === 'open';
  }

  #opened(watch: Watch, subscription: Subscription, client: Client) {
    const world = this.#world;
    world.note('listening', this.#all.indexOf(watch));
    watch.state = 'open';
    subscription.closed.then((error) => {
      world.expect(watch.state === 'closed' || client.finished, `a subscription was given up: ${error}`);
      watch.state = 'closed';
    });
    if (!world.chance(0.4)) return;
    world.after(world.upTo(100), () => {
      world.note('unlisten', this.#all.indexOf(watch));
      watch.state = 'closed';
      subscription.close();
    });
  }
}
