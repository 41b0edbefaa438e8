import { messageOf } from '../../extend.ts';
import type { Server } from '../../index.ts';
import { createBridge, createGateway, Host } from '../../layers/host/index.ts';
import { serveHttp, serveStdio } from '../../node/index.ts';
import { takeConfig } from '../arguments/config.ts';
import type { Invocation } from '../arguments/invocation.ts';
import { isUrl, takeTarget } from '../arguments/target.ts';
import { clientOptions, withStderr } from '../connection.ts';
import { EXIT, portError } from '../failure.ts';
import { identity } from '../identity.ts';
import { announce, jsonLine, note, oneLine } from '../terminal/terminal.ts';

/** What is to be served, and how to stop the servers behind it. */
interface Backing {
  readonly server: Server;
  close(): Promise<void>;
}

type Tell = (event: { type: string; server?: string | undefined; message: string }) => void;

/** `mcp-keel gateway` */
export async function gateway(invocation: Invocation): Promise<number> {
  const { port, json, commandLine, words } = invocation;
  const tell: Tell = (event) => {
    if (json) process.stderr.write(jsonLine(event));
    else if (invocation.has('verbose') || (event.type !== 'log' && event.type !== 'up'))
      note(`mcp-keel: ${event.message}`);
  };
  const opening = commandLine || isUrl(words.at(-1)) ? openBridge(invocation, tell) : openHost(invocation, tell);
  const backing = await Promise.race([opening, invocation.interrupted]);
  if (!backing) return EXIT.interrupted;
  try {
    if (port === undefined) {
      const serving = await serveStdio(backing.server);
      await Promise.race([serving.closed, invocation.interrupted]);
      await serving.close();
    } else {
      const serving = await serveHttp(backing.server, { port }).catch((cause) =>
        Promise.reject(portError(port, cause)),
      );
      announce(serving.url, json);
      await invocation.interrupted;
      await serving.close();
    }
  } finally {
    await backing.close();
  }
  return EXIT.ok;
}

const reporter = (tell: Tell) => (error: unknown) => tell({ type: 'fault', message: messageOf(error) });

async function openBridge(invocation: Invocation, tell: Tell): Promise<Backing> {
  const target = await takeTarget(invocation);
  invocation.expect([]);
  // The host that started the bridge expects its server's stderr.
  return createBridge(withStderr(target), {
    info: identity(),
    client: { ...clientOptions(invocation), onError: reporter(tell) },
    server: { onError: reporter(tell) },
    onLog: ({ level, data }) => tell({ type: 'log', message: `${oneLine(level)}: ${oneLine(data)}` }),
  });
}

async function openHost(invocation: Invocation, tell: Tell): Promise<Backing> {
  const { config } = await takeConfig(invocation);
  const host = await new Host({ info: identity(), ...config, onEvent: tell }).start();
  return { server: createGateway(host, { onError: reporter(tell) }), close: () => host.close() };
}
