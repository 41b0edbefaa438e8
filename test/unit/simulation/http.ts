// HTTP between an injected `fetch` and fetch handlers: requests overtake each other, and go to any replica.

import type { SharedState, StreamStore } from 'mcp-keel/core';
import { createFetchHandler, type FetchHandler, memorySessions, memoryStreams, transportTo } from 'mcp-keel/web';
import { withLies } from './lies.ts';
import type { Binding } from './pipes.ts';
import type { Service } from './service.ts';
import { Lane, type World } from './world.ts';

interface Replica {
  service: Service;
  handler: FetchHandler;
  isDead: boolean;
  /** How to break each exchange that it has under way. */
  exchanges: Set<() => void>;
  /** The streams that it is writing to the shared store. */
  streams: Set<string>;
  hear?: ((text: string) => void) | undefined;
}

const failure = (code: string) => new TypeError('fetch failed', { cause: Object.assign(new Error(code), { code }) });

/** The body that a client reads. Real `Request` and `Response` objects would take most of a run's time. */
function inbox() {
  const queue: (Uint8Array | Error | undefined)[] = [];
  let wake: (() => void) | undefined;
  const put = (item?: Uint8Array | Error) => {
    queue.push(item);
    wake?.();
  };
  const read = async () => {
    if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
    const value = queue.shift();
    if (value instanceof Error) throw value;
    return { done: value === undefined, value };
  };
  return { put, getReader: () => ({ read, cancel: async () => put() }) };
}

function exchange(world: World, replica: Replica, url: string, { method, headers, body = '', signal }: any) {
  const [up, down] = [new Lane(world, 'up'), new Lane(world, 'down')];
  const received = inbox();
  let clientGone: AbortController | undefined;
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  const sent = new Map<string, string>(Object.entries(headers)).set('content-length', `${Buffer.byteLength(body)}`);
  const request: any = {
    method,
    url,
    headers: sent,
    arrayBuffer: async () => new TextEncoder().encode(body),
    get signal() {
      clientGone ??= new AbortController();
      return clientGone.signal;
    },
  };
  // Some runtimes abort the request's signal, and others only cancel the body.
  const hangUp = () => {
    clientGone ??= new AbortController();
    if (!reader || world.chance(0.5)) clientGone.abort('gone');
    reader?.cancel();
  };
  return new Promise((resolve, reject) => {
    const fail = (error: Error) => {
      replica.exchanges.delete(sever);
      down.isCut = true;
      reject(error);
      received.put(error);
    };
    const sever = () => {
      replica.exchanges.delete(sever);
      up.isCut = down.isCut = true;
      world.after(world.upTo(world.maxLatency), hangUp);
      world.after(world.upTo(world.maxLatency), () => fail(failure('ECONNRESET')));
    };
    replica.exchanges.add(sever);
    signal.addEventListener('abort', () => {
      fail(signal.reason);
      up.carry(hangUp);
    });
    up.carry(async () => {
      world.note(`server gets ${method}`, `${headers['last-event-id'] ?? ''} ${body}`);
      const response = withLies(world, body, await replica.handler(request));
      const { status } = response;
      world.note(`server answers ${method}`, status);
      reader = response.body?.getReader();
      if (clientGone?.signal.aborted) reader?.cancel();
      down.carry(() => resolve({ status, headers: response.headers, body: received }));
      for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
        world.overhear('server', Buffer.from(next.value).toString());
        for (const chunk of world.chunks(next.value)) down.carry(() => received.put(chunk));
        if (world.stalledUntil.down > world.now) await world.sleep(world.stalledUntil.down - world.now);
      }
      down.carry(() => received.put());
      up.carry(() => down.carry(() => replica.exchanges.delete(sever)));
    });
  });
}

/** What replicas share, as one of them sees it. A dead one reaches none of it. */
function sharing(world: World, all: Replica[]) {
  const runtime: any = world.runtimeFor('store');
  const sessions = memorySessions(undefined, runtime);
  const streams = memoryStreams(undefined, runtime);
  const isRemote = world.chance(0.5);
  const answer = (value: any) => (isRemote ? Promise.resolve(value) : value);
  const stateOf = (replica: Replica): SharedState => {
    const lane = new Lane(world, 'up');
    const own: StreamStore = {
      open: (key) => replica.isDead || (replica.streams.add(key) && streams.open(key)),
      append: (key, data) => replica.isDead || streams.append(key, data),
      close: (key, wasDelivered) => replica.streams.delete(key) && streams.close(key, wasDelivered),
      follow: (key, after, follower) => answer(streams.follow(key, after, follower)),
    };
    return {
      streams: own,
      sessions: { ...sessions, load: (key, stamp) => answer(sessions.load(key, stamp)) },
      bus: {
        publish(text) {
          if (replica.isDead) return;
          lane.carry(() => {
            for (const other of all) if (other !== replica && !other.isDead) other.hear?.(text);
          });
        },
        subscribe(onMessage) {
          replica.hear = onMessage;
          return () => {
            replica.hear = undefined;
          };
        },
      },
    };
  };
  return { stateOf, streams };
}

export function httpBinding(world: World, replicaCount: number, newService: () => Service): Binding {
  const all: Replica[] = [];
  const shared = replicaCount > 1 ? sharing(world, all) : undefined;
  const keepAlive = world.pick([15_000, 15_000, 15_000, 1000]);
  const start = () => {
    const service = newService();
    const replica = { service, isDead: false, exchanges: new Set(), streams: new Set() } as Replica;
    if (shared) service.share(shared.stateOf(replica));
    replica.handler = createFetchHandler(service, { limits: { keepAlive } });
    all.push(replica);
    return replica;
  };
  const kill = (replica: Replica) => {
    replica.isDead = true;
    for (const sever of replica.exchanges) sever();
    for (const key of replica.streams) shared?.streams.close(key);
    replica.streams.clear();
  };
  const slots: (Replica | undefined)[] = Array.from({ length: replicaCount }, start);
  const fetch: any = async (url: string, init: object) => {
    const replica = world.pick(slots);
    if (!replica) throw failure('ECONNREFUSED');
    return exchange(world, replica, url, init);
  };
  return {
    transport: transportTo({ url: 'http://localhost/mcp', fetch }),
    serving: () => slots.flatMap((replica) => replica?.service ?? []),
    cut() {
      for (const replica of all) for (const sever of replica.exchanges) if (world.chance(0.7)) sever();
    },
    async restart(gracefully) {
      const slot = world.upTo(replicaCount - 1);
      const replica = slots[slot];
      if (!replica) return;
      if (gracefully) await replica.handler.close();
      if (slots[slot] !== replica) return;
      slots[slot] = undefined;
      // What a server has written before its orderly exit still arrives.
      if (!gracefully) kill(replica);
      replica.handler.close();
      await world.sleep(world.pick([0, 30, 300]));
      slots[slot] = start();
    },
    shutDown: () => Promise.all(all.map((replica) => replica.handler.close())),
  };
}
