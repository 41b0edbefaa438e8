// A server that ignores the end of its input and SIGTERM. It holds the socket in LIFELINE open for as long as it lives.
import { once } from 'node:events';
import { connect } from 'node:net';

process.on('SIGTERM', () => {});
// Should the test fail, nothing is left running.
setTimeout(() => process.exit(), 30_000);
await once(connect(process.env.LIFELINE), 'connect');
await import('./old.js');
