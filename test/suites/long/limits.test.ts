// Each default limit, in a process of its own whose heap and time are capped. Time within a case is virtual.
import { Server } from 'mcp-keel';
import { expect, test } from 'vitest';
import { DEFAULT_HTTP_LIMITS } from '../../../src/http/server/options.ts';
import { PASSED, runScript } from './child.ts';

const TIMEOUT = 60_000;
/** In MiB. The cases that are named hold what their limit allows, which is more than the others need. */
const HEAP: Record<string, number> = {
  maxHeldBytes: 1024,
  maxHeldBytesPerPeer: 640,
  maxMessageBytes: 320,
  maxBufferedBytes: 384,
  maxSubscriptions: 320,
};
const USUAL_HEAP = 160;

const limits = { ...new Server({ name: 'defaults', version: '1' }).limits, ...DEFAULT_HTTP_LIMITS };

test.for(Object.entries(limits))('%s at %d', ([option, limit]) => {
  const cap = `--max-old-space-size=${HEAP[option] ?? USUAL_HEAP}`;
  expect(runScript('limits/main.ts', [option, limit], cap, TIMEOUT)).toEqual(PASSED);
});
