import type { Client } from './client/client.ts';
import type { Transport } from './client/transport.ts';
import type { BaseServer } from './server/base-server.ts';
import { type AttachOptions, linkTo } from './server/link.ts';

/** Delivers in order, after the sender's stack has unwound, as a real channel would. */
function deferred(deliver: (text: string) => void): (text: string) => void {
  let queue: string[] = [];
  const flush = (): void => {
    const texts = queue;
    queue = [];
    for (const text of texts) deliver(text);
  };
  return (text) => {
    if (queue.push(text) === 1) Promise.resolve().then(flush);
  };
}

/** A transport to a server in the same process. Messages travel as text, so neither side can touch the other's data. */
export function inMemory<Context>(server: BaseServer<Context>, options?: AttachOptions<Context>): Transport {
  return {
    open(receiver) {
      const link = linkTo(
        server,
        deferred((text) => receiver.receive(text)),
        options,
      );
      return { send: deferred((text) => link.receive(text)), close: () => link.end() };
    },
  };
}

/**
 * Connects a client to a server in the same process.
 *
 * @example const client = await connectInMemory(server, new Client({ name: 'app', version: '1.0.0' }));
 */
export function connectInMemory<Context, C extends Client>(
  server: BaseServer<Context>,
  client: C,
  options?: AttachOptions<Context>,
): Promise<C> {
  return client.connect(inMemory(server, options));
}
