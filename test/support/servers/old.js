// A handshake-era stdio server, written by hand. Its argument says what it does about `server/discover`.
import { writeSync } from 'node:fs';
import { createInterface } from 'node:readline';

const manner = process.argv[2];
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const refuse = (id) => send({ id, error: { code: -32601, message: 'Method not found' } });
let probe;

writeSync(2, 'started\n');
if (manner === 'noisy') {
  console.log('Listening on stdio \x1b[32m✔\x1b[0m\n[INFO] ready\n{"level":"info","id":1}\n42');
  console.error('flood\n'.repeat(300_000));
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === 'server/discover') {
    if (manner === 'exits') process.exit(1);
    if (manner === 'late') probe = id;
    else if (manner !== 'ignores') refuse(id);
  } else if (method === 'initialize') {
    if (probe) refuse(probe);
    const serverInfo = { name: 'old', version: '1.0.0' };
    send({ id, result: { protocolVersion: '2024-11-05', capabilities: { tools: {} }, serverInfo } });
  } else if (params?.name === 'crash') process.stderr.write('last words\n', () => process.exit(2));
  else if (id !== undefined) send({ id, result: { content: [{ type: 'text', text: 'old' }] } });
}
