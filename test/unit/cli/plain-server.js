// A hand-written server with a handshake. Like a file server, it asks for roots at once, and takes a while over them.
import { createInterface } from 'node:readline';

const tools = JSON.parse(process.argv[2] ?? '[]');
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
let roots = [];
const results = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'plain', version: '1' },
  }),
  ping: () => ({}),
  'tools/list': () => ({ tools }),
  'tools/call': () => ({ content: [{ type: 'text', text: `roots: ${roots.map(({ uri }) => uri)}` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, result } = JSON.parse(line);
  if (method === 'notifications/initialized') setTimeout(() => send({ id: 'roots', method: 'roots/list' }), 20);
  else if (id === 'roots') setImmediate(() => (roots = result?.roots ?? []));
  else if (results[method]) send({ id, result: results[method]() });
  else if (id !== undefined) send({ id, error: { code: -32601, message: 'No such method' } });
}
