// The bindings that are one ordered connection.
import { Duplex } from 'node:stream';
import { inMemory, LineReader, McpError, type Transport } from 'mcp-keel/core';
import { serveStream, transportTo } from 'mcp-keel/node';
import { portTransport, servePort } from 'mcp-keel/web';
import type { Service } from './service.ts';
import { type Direction, Lane, type World } from './world.ts';

/** How a run's client reaches its servers, and what can be done to that. */
export interface Binding {
  transport: Transport;
  /** The servers that are up. */
  serving(): Service[];
  /** Breaks connections. */
  cut(): void;
  /** Puts a new server in the place of one, which either dies or closes in good order. */
  restart(gracefully: boolean): void;
  /** Ends what the client's close does not. */
  shutDown(): Promise<unknown>;
}

const broken = () => new McpError('connection', 'unknown', 'The line was cut');

/** Makes the transport. It adds a way to cut each connection to `cuts`. */
type Wiring = (world: World, service: () => Service, cuts: (() => void)[]) => Transport | Promise<Transport>;

/** Lines of text, cut anywhere, with a backlog on both sides. */
const lines: Wiring = (world, service, cuts) => ({
  reopens: true,
  open(receiver) {
    const writerTo = (direction: Direction, reader: () => LineReader, drained: () => void) => {
      const lane = new Lane(world, direction);
      let backlog = 0;
      const send = (text: string) => {
        backlog += text.length + 1;
        for (const chunk of world.chunks(`${text}\n`)) {
          lane.carry(() => {
            backlog -= chunk.length;
            reader().push(chunk);
            drained();
          });
        }
      };
      return { lane, send, backlog: () => backlog };
    };
    const up = writerTo(
      'up',
      () => serverReader,
      () => receiver.drained(),
    );
    const down = writerTo(
      'down',
      () => clientReader,
      () => link.drained(),
    );
    const link = service().attach(down.send, { backlog: down.backlog });
    const serverReader = new LineReader(link);
    const clientReader = new LineReader(receiver);
    link.closed.then(() => down.lane.carry(() => receiver.abort()));
    cuts.push(() => {
      up.lane.isCut = down.lane.isCut = true;
      world.after(world.upTo(world.maxLatency), () => link.abort(broken()));
      world.after(world.upTo(world.maxLatency), () => receiver.abort(broken()));
    });
    return { send: up.send, backlog: up.backlog, close: () => up.lane.carry(() => link.end()) };
  },
});

/** Each side's `send` calls the other's `receive`, so the engine is entered again from within itself. */
const direct: Wiring = (_, service, cuts) => ({
  reopens: true,
  open(receiver) {
    let isCut = false;
    const link = service().attach((text) => receiver.receive(text));
    link.closed.then(() => receiver.abort());
    cuts.push(() => {
      isCut = true;
    });
    const send = (text: string) => {
      if (isCut) throw new Error('The line was cut');
      link.receive(text);
    };
    return { send, close: () => link.end() };
  },
});

const memory: Wiring = (_, service) => inMemory(service());

/** A pair of sockets. Bytes count as unsent until the other end has room for them. */
const stream: Wiring = (world, service, cuts) => {
  world.batchesWrites = true;
  const socket = (direction: Direction, other: () => Duplex & { onRoom?: () => void }) => {
    const lane = new Lane(world, direction);
    const self: Duplex & { onRoom?: () => void } = new Duplex({
      highWaterMark: world.pick([64, 16_384]),
      read() {
        const { onRoom } = self;
        self.onRoom = undefined;
        onRoom?.();
      },
      write(bytes, _, written) {
        const chunks = world.chunks(bytes);
        for (const chunk of chunks) {
          lane.carry(() => {
            const hasRoom = other().destroyed || other().push(chunk);
            if (chunk !== chunks.at(-1)) return;
            if (hasRoom) written();
            else other().onRoom = written;
          });
        }
      },
      final(done) {
        lane.carry(() => other().push(null));
        done();
      },
      destroy(error, done) {
        self.onRoom?.();
        lane.carry(() => other().push(null));
        done(error);
      },
    });
    return self;
  };
  return transportTo({
    stream() {
      const near: Duplex = socket('up', () => far);
      const far: Duplex = socket('down', () => near);
      serveStream(service(), far);
      cuts.push(() => {
        for (const end of [near, far])
          world.after(world.upTo(world.maxLatency), () =>
            end.destroy(Object.assign(new Error('reset'), { code: 'ECONNRESET' })),
          );
      });
      return near;
    },
  });
};

const port: Wiring = (world, service, cuts) => {
  const end = (direction: Direction, other: () => { emit(type: string, event?: object): void }) => {
    const lane = new Lane(world, direction);
    const listeners = new Map<string, (event: any) => void>();
    return {
      lane,
      emit: (type: string, event?: object) => listeners.get(type)?.(event),
      postMessage: (data: unknown) => lane.carry(() => other().emit('message', { data })),
      addEventListener(type: string, listener: (event: any) => void) {
        world.portListeners++;
        listeners.set(type, listener);
      },
      removeEventListener(type: string, listener: unknown) {
        if (listeners.get(type) === listener && listeners.delete(type)) world.portListeners--;
      },
    };
  };
  const near: any = end('up', () => far);
  const far: any = end('down', () => near);
  servePort(service(), far);
  cuts.push(() => {
    for (const each of [near, far]) {
      each.lane.isCut = true;
      world.after(1 + world.upTo(world.maxLatency), () => each.emit('close'));
    }
  });
  return portTransport(near);
};

export const WIRINGS = { lines, direct, memory, stream, port };

export async function pipeBinding(world: World, wiring: Wiring, newService: () => Service): Promise<Binding> {
  const cuts: (() => void)[] = [];
  let service = newService();
  const cut = () => {
    for (const each of cuts.splice(0)) each();
  };
  return {
    transport: await wiring(world, () => service, cuts),
    serving: () => [service],
    cut,
    restart(gracefully) {
      if (!gracefully) cut();
      for (const link of service.links) gracefully ? link.close() : link.abort();
      service = newService();
    },
    // A pipe's server needs no closing: the end of its client must be enough.
    shutDown: async () => {},
  };
}
