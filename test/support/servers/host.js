// A host that connects to the wrapper and never closes its client. It exits when its own input ends.
import { fileURLToPath } from 'node:url';
import { connect } from 'mcp-keel/node';

const args = [fileURLToPath(new URL('wrapper.js', import.meta.url))];
await connect(
  { command: process.execPath, args, env: { LIFELINE: process.env.LIFELINE } },
  { name: 'host', version: '1.0.0' },
);
process.stdin.on('end', () => process.exit()).resume();
console.log('connected');
