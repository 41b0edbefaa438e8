import { once } from 'node:events';
import { oldSse } from '../../../dist/features.js';
import { serveHttp, serveStdio } from '../../../dist/node.js';

/** Serves until the input ends or, on HTTP, until SIGTERM. On HTTP it prints its URL, as the peers do. */
export async function serve(server, transport) {
  if (transport === 'stdio') return (await serveStdio(server)).closed;
  // The Java client speaks 2024-11-05 over the old transport.
  server.install(oldSse);
  const serving = await serveHttp(server, { port: 0 });
  console.log(serving.url);
  await once(process, 'SIGTERM');
  await serving.close();
}
