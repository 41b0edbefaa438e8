import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { referenceServer } from '../../support/reference-server.js';

export const NASTY = 'a\x1b[2J\x1b]0;title\x07\x9b1m\rb\r\nc';

const requestedSchema = {
  type: 'object',
  properties: {
    count: { type: 'integer', title: 'How many', description: 'At most nine', maximum: 9 },
    size: { type: 'string', enum: ['S', 'M', 'L'], default: 'M' },
    extras: { type: 'array', items: { type: 'string', enum: ['ice', 'lime'] } },
    paid: { type: 'boolean' },
  },
  required: ['count'],
};

/** The reference server, and what the command's tests need beyond it. */
export function cliServer(keel, options) {
  const server = referenceServer(keel, { onError() {}, ...options });
  server.tool({ name: 'nasty', description: process.env.DESCRIPTION ?? NASTY }, (_, call) => {
    call.log('error', NASTY);
    call.progress(1, 2, NASTY);
    return NASTY;
  });
  server.resource({ uri: 'note://nasty', name: NASTY }, () => NASTY);
  server.tool({ name: 'env' }, ({ name }) => `${process.env[name]}`);
  server.tool({ name: 'order' }, (_, call) => {
    const order = call.elicit('order', { message: 'Your order?', requestedSchema });
    return order ? JSON.stringify(order) : call.needInput();
  });
  server.tool({ name: 'slow' }, async ({ steps = 100, file }, call) => {
    call.signal.addEventListener('abort', () => file && appendFileSync(file, 'cancelled'));
    for (let step = 0; step < steps; step++) {
      call.progress(step, steps, `Step ${step}`);
      await sleep(100, undefined, { signal: call.signal });
    }
    return 'Done';
  });
  // Its twentieth call holds up the whole process.
  let calls = 0;
  server.tool({ name: 'stall' }, ({ ms }) => {
    if (++calls === 20) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    return 'ok';
  });
  const region = { type: 'string', 'x-mcp-header': 'Region' };
  server.tool({ name: 'route', inputSchema: { type: 'object', properties: { region } } }, (args) => `${args.region}`);
  return server;
}
