// One replica. It prints its URL, and then a line whenever a handler starts or is aborted.
import { writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';
import { Server } from '../../../../dist/index.js';
import { serveHttp } from '../../../../dist/node.js';
import { shareOnRedis } from '../../../../dist/redis.js';
import { serveTasks } from '../../../../dist/tasks.js';

const [name, redisUrl, leaseMs] = process.argv.slice(2);
// Written at once, so that a kill loses none.
const print = (line) => writeSync(1, `${line}\n`);
const object = (properties) => ({ type: 'object', properties });
const inputSchema = object({ token: { type: 'string' }, ms: { type: 'number' } });
const form = (message) => ({ message, requestedSchema: object({ word: { type: 'string' } }) });

const server = new Server(
  { name: 'cluster', version: '1.0.0' },
  { capabilities: { logging: {} }, onError: (error) => print(`error ${error.message}`) },
);
serveTasks(server, { pollIntervalMs: 100 });
await shareOnRedis(server, createClient({ url: redisUrl }), { leaseMs: Number(leaseMs) });

async function work({ token, ms = 0 }, call) {
  print(`ran ${token}`);
  call.signal.addEventListener('abort', () => print(`aborted ${token}`));
  call.progress(1);
  await sleep(ms, undefined, { signal: call.signal });
  return `${token} ${call.caller.id} ${name}`;
}

function interview({ token }, call) {
  const first = call.elicit('first', form(`${token}-1`));
  const second = first && call.elicit('second', form(`${token}-2`));
  return second ? `${first.content.word} ${second.content.word}` : call.needInput();
}

server.tool({ name: 'work', inputSchema }, work);
server.tool({ name: 'job', inputSchema }, work, { task: true });
server.tool({ name: 'ask', inputSchema }, interview);
server.tool({ name: 'ask-job', inputSchema }, (args, call) => sleep(20).then(() => interview(args, call)), {
  task: true,
});
server.tool({ name: 'detach', inputSchema }, (args, call) => {
  call.disconnect(20);
  return work(args, call);
});
server.tool({ name: 'log' }, (_, call) => {
  for (const level of ['info', 'error']) call.log(level, level);
});
server.resourceTemplate({ name: 'note', uriTemplate: 'note://{token}' }, () => 'text');
server.tool({ name: 'touch', inputSchema }, ({ token }) => {
  server.resourceUpdated(`note://${token}`);
  return name;
});

const auth = { authenticate: (request) => ({ id: request.header('x-user') ?? 'nobody' }) };
print((await serveHttp(server, { port: 0, auth })).url);
process.stdin.on('end', () => process.exit()).resume();
