import { messageOf, noop } from '../../extend.ts';
import { createBridge } from '../../layers/host/index.ts';
import { serveHttp, serveStdio } from '../../node/index.ts';
import { amender, CONFIG_OPTIONS, takeConfigFile } from '../arguments/config.ts';
import type { Invocation } from '../arguments/invocation.ts';
import { isUrl, takeTarget } from '../arguments/target.ts';
import { clientOptions, withStderr } from '../connection.ts';
import { EXIT, portError } from '../failure.ts';
import { identity } from '../identity.ts';
import { announce, jsonLine, note, oneLine } from '../terminal/terminal.ts';

type Tell = (event: { type: string; server?: string | undefined; message: string }) => void;

/** `mcp-keel gateway` */
export function gateway(invocation: Invocation): Promise<number> {
  const { json, commandLine, words } = invocation;
  const tell: Tell = (event) => {
    if (json) process.stderr.write(jsonLine(event));
    else if (invocation.has('verbose') || (event.type !== 'log' && event.type !== 'up'))
      note(`mcp-keel: ${event.message}`);
  };
  return commandLine || isUrl(words.at(-1)) ? bridge(invocation, tell) : serveFile(invocation, tell);
}

async function serveFile(invocation: Invocation, onEvent: Tell): Promise<number> {
  const file = takeConfigFile(invocation);
  const [tenant, second] = invocation.all('tenant');
  if (second !== undefined) throw invocation.mistake('The user on stdio is in one tenant');
  const amend = amender(invocation);
  const { serveGateway } = await import('../../layers/host/service/index.ts');
  const starting = serveGateway(file, {
    ...CONFIG_OPTIONS,
    port: invocation.port,
    tenant,
    amend: (options) => amend({ info: identity(), ...options, onEvent }),
  });
  process.on('SIGHUP', () => starting.then((running) => running.reload(), noop));
  const running = await Promise.race([starting, invocation.interrupted]);
  if (!running) return EXIT.interrupted;
  if (running.url) announce(running.url, invocation.json);
  await Promise.race([running.abandoned, invocation.interrupted]);
  await running.close();
  return EXIT.ok;
}

async function bridge(invocation: Invocation, tell: Tell): Promise<number> {
  const { port, json } = invocation;
  if (invocation.has('tenant')) throw invocation.mistake('--tenant goes only with CONFIG');
  const target = await takeTarget(invocation);
  invocation.expect([]);
  const onError = (error: unknown) => tell({ type: 'fault', message: messageOf(error) });
  // The host that started the bridge expects its server's stderr.
  const opening = createBridge(withStderr(target), {
    info: identity(),
    client: { ...clientOptions(invocation), onError },
    server: { onError },
    onLog: ({ level, data }) => tell({ type: 'log', message: `${oneLine(level)}: ${oneLine(data)}` }),
  });
  const opened = await Promise.race([opening, invocation.interrupted]);
  if (!opened) return EXIT.interrupted;
  try {
    if (port === undefined) {
      const serving = await serveStdio(opened.server);
      await Promise.race([serving.closed, invocation.interrupted]);
      await serving.close();
    } else {
      const serving = await serveHttp(opened.server, { port }).catch((cause) => Promise.reject(portError(port, cause)));
      announce(serving.url, json);
      await invocation.interrupted;
      await serving.close();
    }
  } finally {
    await opened.close();
  }
  return EXIT.ok;
}
