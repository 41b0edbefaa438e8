// One run: connect, work under faults, recover, close, and see that nothing is left.

import { Client, isMcpError, REVISIONS, type Transport } from 'mcp-keel/core';
import { Calls } from './calls.ts';
import { httpBinding } from './http.ts';
import { isLie } from './lies.ts';
import { type Binding, pipeBinding, WIRINGS } from './pipes.ts';
import { answerTo, RESOURCE, Service } from './service.ts';
import { Watches } from './watches.ts';
import { World } from './world.ts';

export const BINDINGS = ['lines', 'direct', 'memory', 'stream', 'port', 'http', 'replicas'] as const;

/** Calls and faults begin within this time. */
const ACTION_MS = 200;
const MINUTE = 60_000;

export async function simulate(seed: number, log?: string[]) {
  const world = new World(seed, log);
  const realRandom = Math.random;
  Math.random = world.random;
  const run = new Run(world);
  try {
    await run.play();
  } catch (error) {
    world.expect(false, `the run threw ${error}`);
  } finally {
    Math.random = realRandom;
  }
  return run;
}

class Run {
  readonly world: World;
  readonly bindingName: (typeof BINDINGS)[number];
  readonly revision: (typeof REVISIONS)[number];
  readonly calls: Calls;
  readonly #watches: Watches;
  readonly #services: Service[] = [];
  readonly #serverLimits: { maxRequestsPerPeer?: number; maxUnsentBytes?: number; maxHeldBytes?: number } = {};
  /** Whether the server is pinned to the revision, and the client has to find that out. */
  readonly #detects: boolean;
  readonly #client: Client;
  #binding!: Binding;
  #closing: 'begun' | 'done' | undefined;

  constructor(world: World) {
    this.world = world;
    this.bindingName = world.pick(BINDINGS);
    this.revision = world.chance(0.25) ? REVISIONS[0]! : world.pick(REVISIONS);
    this.#detects = world.chance(0.3);
    const mayBeBusy = world.chance(0.1);
    if (mayBeBusy && world.chance(0.5)) this.#serverLimits.maxRequestsPerPeer = 2;
    else if (mayBeBusy) this.#serverLimits.maxHeldBytes = world.pick([20_000, 30_000]);
    world.hasLiar = world.chance(0.2);
    if (world.chance(0.3)) this.#serverLimits.maxUnsentBytes = 200;
    this.calls = new Calls(world, mayBeBusy);
    this.#watches = new Watches(world, mayBeBusy);
    this.#client = this.#newClient();
    world.note('run', { binding: this.bindingName, revision: this.revision, server: this.#serverLimits });
  }

  async play() {
    const { world, bindingName: name } = this;
    const newService = () => this.#newService();
    this.#binding =
      name === 'http' || name === 'replicas'
        ? httpBinding(world, name === 'http' ? 1 : 2 + world.upTo(1), newService)
        : await pipeBinding(world, WIRINGS[name], newService);
    const isStormy = world.chance(0.6);
    if (isStormy && world.chance(0.2)) world.after(world.upTo(3 * world.maxLatency), () => this.#fault());
    if (await this.#connect()) {
      await this.#work(isStormy);
      if (!this.#closing) await this.#recover();
    }
    await this.#end();
  }

  #newService() {
    // A restart may bring a server of another revision.
    const isUpgrade = this.world.faults.has('restart') && this.bindingName !== 'replicas' && this.world.chance(0.3);
    const revisions = this.#detects ? [isUpgrade ? this.world.pick(REVISIONS) : this.revision] : undefined;
    const service = new Service(this.world, this.calls, { revisions, limits: this.#serverLimits });
    this.#services.push(service);
    return service;
  }

  #newClient() {
    const { world } = this;
    const traced = new Set<unknown>();
    const trace = ({ direction, id }: any) => {
      if (direction !== 'out' || id === undefined) return;
      world.expect(!traced.has(id), 'a request settled twice');
      traced.add(id);
    };
    const limits = {
      maxRequestsPerPeer: world.pick([1024, 1024, 4, 3]),
      maxUnsentBytes: world.pick([8_388_608, 8_388_608, 200]),
    };
    world.note('client', limits);
    return new Client(
      { name: 'simulated', version: '1' },
      {
        revisions: this.#detects ? undefined : [this.revision],
        runtime: world.runtimeFor('client'),
        limits,
        trace: world.chance(0.5) ? trace : undefined,
        onError: (error) => world.expect(world.faults.size > 0 && isMcpError(error), `the client reported ${error}`),
        sample({ metadata }: any, call) {
          world.witness('a question on the client', call);
          const text = answerTo(metadata.tag, metadata.step);
          const answer = { role: 'assistant', model: 'none', content: { type: 'text', text } } as const;
          return world.chance(0.5) ? answer : world.sleep(world.upTo(60)).then(() => answer);
        },
      },
    );
  }

  #tapped(transport: Transport) {
    const open = transport.open.bind(transport);
    transport.open = (receiver) => {
      const channel = open(receiver);
      const send = channel.send.bind(channel);
      channel.send = (text, request) => {
        this.calls.written(text);
        send(text, request);
      };
      return channel;
    };
    return transport;
  }

  async #connect() {
    const { world } = this;
    let isConnected: boolean | undefined;
    this.#client.connect(this.#tapped(this.#binding.transport)).then(
      () => {
        isConnected = true;
      },
      (error) => {
        isConnected = false;
        world.expect(isMcpError(error) && world.faults.size > 0, `connect failed without cause: ${error}`);
      },
    );
    world.expect(await world.until(() => isConnected !== undefined, MINUTE / 2), 'connect hangs');
    return isConnected;
  }

  async #work(isStormy: boolean) {
    const { world, calls } = this;
    const spread = world.pick([0, 30, ACTION_MS]);
    const schedule = (times: number, within: number, action: () => void) => {
      for (let left = times; left > 0; left--) world.after(world.upTo(within), action);
    };
    schedule(1 + world.upTo(4), spread, () => calls.startAny(this.#client));
    if (world.chance(0.3)) {
      schedule(1 + world.upTo(1), ACTION_MS / 2, () => this.#watches.open(this.#client));
      schedule(world.upTo(3), ACTION_MS, () => this.#change());
    }
    if (isStormy) schedule(1 + world.upTo(2), ACTION_MS, () => this.#fault());
    if (world.chance(0.15)) schedule(1, ACTION_MS, () => this.#close());
    await world.clock.advance(ACTION_MS);
    world.expect(await world.until(() => calls.areSettled, 5 * MINUTE), 'a call never settled');
    world.expect(await world.until(() => this.#watches.areSettled, MINUTE / 2), 'listen hangs');
  }

  #fault() {
    const { world } = this;
    const fault = world.pick(['cut', 'cut', 'restart', 'restart', 'stall'] as const);
    const coin = world.chance(0.5);
    // In one process, nothing comes between a client and its server.
    if (this.bindingName === 'memory') return;
    world.faults.add(fault);
    world.note(`FAULT ${fault}`, coin);
    if (fault === 'cut') this.#binding.cut();
    else if (fault === 'restart') this.#binding.restart(coin);
    else world.stalledUntil[coin ? 'up' : 'down'] = world.now + world.pick([50, 500, 4000]);
  }

  #change() {
    const serving = this.#binding.serving();
    this.world.note('the resource changes');
    this.#watches.changed();
    if (serving.length > 0) this.world.pick(serving).resourceUpdated(RESOURCE);
  }

  /** Once the faults are over, all must work again. */
  async #recover() {
    const { world } = this;
    const isHeard = () => world.until(() => this.#watches.areUpToDate, MINUTE);
    if (world.faults.size > 0) await world.clock.advance(12_000);
    if (this.#client.finished) return;
    const probe = this.calls.start(this.#client, 'plain', { steps: 0, pause: 0, padding: '' });
    await world.until(() => this.calls.areSettled, MINUTE);
    // This binding shows a cut only at the next write, and a server that is busy says so.
    const isExcused =
      (this.bindingName === 'direct' && world.faults.size > 0) || probe.error?.retryable || isLie(probe.error);
    world.expect(probe.settledAt !== undefined && (!probe.error || isExcused), `no recovery: ${probe.error}`);
    if (!this.#watches.areAnyOpen) return;
    // In so small a budget, one subscription can take the room that another lost with its connection.
    if (this.#serverLimits.maxHeldBytes && this.#watches.count > 1) return;
    world.expect(await isHeard(), 'a subscription missed a change, and was never told');
    this.#change();
    world.expect(await isHeard(), 'a subscription is deaf');
  }

  #close() {
    if (this.#closing) return;
    this.#closing = 'begun';
    this.world.faults.add('close');
    this.world.note('the client closes');
    this.#client.close().then(() => {
      this.#closing = 'done';
      this.world.note('the client has closed');
      const owners = () => [...this.world.heldTimers.values()];
      this.world.after(0, () => this.world.expect(!owners().includes('client'), 'the client left a timer'));
    });
  }

  async #end() {
    const { world } = this;
    this.#close();
    world.expect(await world.until(() => this.#closing === 'done', MINUTE / 4), 'close hangs');
    // A restart that is under way brings up one more server.
    if (world.faults.has('restart')) await world.clock.advance(6000);
    let isDown = false;
    this.#binding.shutDown().then(() => {
      isDown = true;
    });
    const isQuiet = () => isDown && this.#services.every(({ links }) => links.size === 0);
    world.expect(await world.until(isQuiet, MINUTE / 4), 'a server never ended');
    world.expect(world.heldTimers.size === 0, `a timer is left on the ${[...world.heldTimers.values()]}`);
    world.expect(
      this.#services.every(({ watchers }) => watchers === 0),
      'a server still watches for somebody',
    );
    world.expect(this.#watches.areClosed, 'a subscription outlived its client');
    world.expect(world.portListeners === 0, 'a listener is left on a port');
    this.calls.checkEnd();
    // Handlers that ignore their abort run out here.
    world.expect(await world.until(() => world.clock.timers === 0, 20 * MINUTE), 'something goes on for ever');
    await world.clock.advance(1);
    for (const { heldBytes } of this.#services)
      world.expect(heldBytes === 0, 'a server still charges somebody for memory');
  }
}
