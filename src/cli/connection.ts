import { exactNumbers, messageOf } from '../extend.ts';
import { Client, type ClientOptions } from '../index.ts';
import { transportTo } from '../node/index.ts';
import type { Invocation } from './arguments/invocation.ts';
import type { Target } from './arguments/target.ts';
import { identity } from './identity.ts';
import { note, oneLine } from './terminal/terminal.ts';

/** What `--revision`, `--timeout` and `--verbose` mean for a client. */
export function clientOptions(invocation: Invocation): ClientOptions {
  const { revision } = invocation;
  const timeout = invocation.time('timeout');
  return {
    ...(revision && { revisions: [revision] }),
    numbers: exactNumbers,
    // Someone is watching, and can press Ctrl-C: a call that reports progress may take as long as it does.
    limits: { totalTimeout: Infinity, ...(timeout && { requestTimeout: timeout }) },
    onError: (error) => note(`mcp-keel: ${messageOf(error)}`, 'yellow'),
    onNoise: (line) => invocation.has('verbose') && note(`stdout: ${oneLine(line, 1000)}`, 'dim'),
  };
}

/** A command's stderr, shown as it comes. */
export function withStderr(target: Target): Target {
  return 'command' in target
    ? { ...target, onStderr: (text) => note(text.replaceAll('\r\n', '\n'), 'dim', '') }
    : target;
}

/** Connects, lends the client out, and closes it however that ends. `prepare` runs before the handshake. */
export async function withClient<Result>(
  invocation: Invocation,
  target: Target,
  options: ClientOptions & { prepare?(client: Client): void },
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const common = clientOptions(invocation);
  const client = new Client(identity(), { ...common, ...options, limits: { ...common.limits, ...options.limits } });
  options.prepare?.(client);
  const transport = await transportTo(invocation.has('verbose') ? withStderr(target) : target);
  try {
    invocation.signal.throwIfAborted();
    await Promise.race([client.connect(transport), invocation.interrupted]);
    invocation.signal.throwIfAborted();
    return await use(client);
  } finally {
    await client.close();
  }
}
