// node worker.js [REVISION]: a server to put behind a gateway. WORD sets what it says, and ABOUT how it describes that.
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server } from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';

const { WORD = 'hello', ABOUT = 'Says a word', BROKEN } = process.env;
if (BROKEN && existsSync(BROKEN)) process.exit(3);

const server = new Server({ name: 'worker', version: '1.0.0' }, process.argv[2] && { revisions: [process.argv[2]] });
server.tool({ name: 'word', description: ABOUT }, () => WORD);
server.tool({ name: 'pid' }, () => `${process.pid}`);
server.tool({ name: 'trace' }, (_, call) => `${call.meta.traceparent}`);
server.tool({ name: 'large' }, ({ size }) => 'x'.repeat(size));
server.tool({ name: 'note' }, async ({ file, token, ms = 0 }, call) => {
  appendFileSync(file, `${token}\n`);
  await sleep(ms);
  return `${token} ${call.meta['mcp-keel/call'].caller}`;
});
server.tool({ name: 'hold' }, async ({ file }, call) => {
  call.progress(0);
  while (!existsSync(file)) await sleep(10, undefined, { signal: call.signal });
  return WORD;
});
server.tool({ name: 'ask' }, async ({ token }, call) => {
  const requestedSchema = { type: 'object', properties: { word: { type: 'string' } } };
  const answers = [];
  for (const message of [`${token}-1`, `${token}-2`]) answers.push(await call.elicitNow({ message, requestedSchema }));
  return answers.map(({ content }) => content.word).join(' ');
});
await serveStdio(server);
