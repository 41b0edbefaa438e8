// A hand-written server of one old revision, with the faults that `inspect` looks for.
import { createInterface } from 'node:readline';

const object = { type: 'object' };
const results = {
  initialize: {
    protocolVersion: '2025-03-26',
    capabilities: { tools: {}, prompts: {}, logging: {} },
    serverInfo: { name: 'faulty\x1b[2J', version: '1' },
  },
  ping: {},
  'tools/list': {
    tools: [
      { name: 'sound', inputSchema: object },
      { name: 'dangling', inputSchema: { ...object, properties: { a: { $ref: '#/nowhere' } } } },
      { name: 'untyped', inputSchema: {} },
      { description: 'nameless' },
    ],
  },
  'tools/call': { isError: true, content: [{ type: 'text', text: 'Tool sond not found' }] },
};

console.log('Starting up');
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (process.argv[2] === 'agreeable') results.initialize.protocolVersion = params?.protocolVersion;
  const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: 'No such method' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
}
