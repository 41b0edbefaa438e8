// One server on every core, at one port. PORT and WORKERS change the defaults.
import cluster from 'node:cluster';
import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { Server } from 'mcp-keel';
import { serveHttp } from 'mcp-keel/node';

function superviseWorkers() {
  // With one key, each worker can open the state that another has sealed into a question.
  const STATE_KEY = process.env.STATE_KEY ?? randomUUID();
  let isStopping = false;

  function fork() {
    const worker = cluster.fork({ STATE_KEY });
    let hasListened = false;
    worker.once('listening', () => {
      hasListened = true;
    });
    worker.once('exit', () => {
      if (isStopping) return;
      // A worker that could not start, say because the port is taken, would fail again.
      if (hasListened) fork();
      else process.exitCode = 1;
    });
  }

  for (let n = 0; n < Number(process.env.WORKERS ?? availableParallelism()); n++) fork();
  process.once('SIGTERM', () => {
    isStopping = true;
    for (const worker of Object.values(cluster.workers ?? {})) worker?.process.kill();
  });
}

async function serve() {
  const server = new Server({ name: 'all-cores', version: '1.0.0' }, { stateKeys: [String(process.env.STATE_KEY)] });
  server.tool({ name: 'worker' }, () => `${process.pid}`);
  server.tool({ name: 'greet' }, (_, call) => {
    const who = call.elicit('who', {
      message: 'Who is there?',
      requestedSchema: { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] },
    });
    if (!who) return call.needInput({ askedBy: process.pid });
    return JSON.stringify({ name: who.content?.name, state: call.state, answeredBy: process.pid });
  });

  const serving = await serveHttp(server, { port: Number(process.env.PORT ?? 3000) });
  console.log(`Worker ${process.pid} serves ${serving.url}`);
  // Not `once`: a service manager may signal each worker too, and a second signal would end it at once.
  process.on('SIGTERM', async () => {
    await serving.close();
    process.exit();
  });
}

if (cluster.isPrimary) superviseWorkers();
else await serve();
