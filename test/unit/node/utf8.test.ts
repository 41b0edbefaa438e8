import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { serveStream } from 'mcp-keel/node';
import { expect, it } from 'vitest';
import { newServer } from '../../support/harness.ts';
import { callLine } from '../../support/raw-peer.ts';

it('long text beyond ASCII arrives whole, wherever its bytes are split', async () => {
  const server = newServer();
  const received: string[] = [];
  server.tool({ name: 'take' }, ({ text }: any) => void received.push(text));
  const piece = fc.string({ unit: 'binary', minLength: 1 });
  const property = fc.asyncProperty(piece, fc.array(fc.integer({ min: 1, max: 3000 })), async (unit, lengths) => {
    const text = unit.repeat(Math.ceil(3000 / unit.length));
    const input = new PassThrough({ objectMode: true });
    const serving = serveStream(server, { input, output: new PassThrough().resume() });
    let rest = Buffer.from(`\ufeff${callLine(1, 'take', { text })}\n`);
    for (const length of lengths) {
      input.write(rest.subarray(0, length));
      rest = rest.subarray(length);
    }
    input.end(rest);
    await serving.closed;
    expect(received.splice(0)).toEqual([text]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
