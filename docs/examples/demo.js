// Starts the notes server, and shows negotiation, progress, cancellation and a refusal.
import { fileURLToPath } from 'node:url';
import { isMcpError } from 'mcp-keel';
import { connect } from 'mcp-keel/node';

const args = [fileURLToPath(new URL('notes-server.js', import.meta.url))];
const client = await connect({ command: process.execPath, args }, { name: 'demo', version: '1.0.0' });

/** @param {unknown} error */
function show(error) {
  if (!isMcpError(error)) throw error;
  console.log(`  kind: ${error.kind}, outcome: ${error.outcome}\n  ${error.message}`);
}

const { revision, server, methods } = client.negotiation;
console.log(`Negotiated ${revision} with ${server.info?.name}`);
for (const [method, { available, reason }] of Object.entries(methods)) {
  console.log(`  ${method.padEnd(41)} ${available ? 'yes' : `no: ${reason}`}`);
}

console.log('\nA call with progress');
const { content } = await client.callTool(
  { name: 'reindex', arguments: { steps: 3 } },
  { onProgress: ({ progress, total }) => console.log(`  ${progress} of ${total}`) },
);
console.log(`  ${content[0]?.text}`);

console.log('\nA call that is cancelled at its first report');
const controller = new AbortController();
const options = { signal: controller.signal, onProgress: () => controller.abort() };
await client.callTool({ name: 'reindex', arguments: { steps: 1000 } }, options).catch(show);

console.log('\nSomething that the server does not offer');
await client.listPrompts().catch(show);

await client.close();
