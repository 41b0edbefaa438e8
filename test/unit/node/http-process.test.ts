// What only a process of its own can show.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ERAS } from '../../support/http/clients.ts';
import { initializing, POST_HEADERS, rpc } from '../../support/http/wire.ts';

const run = (program: string) =>
  promisify(execFile)(process.execPath, ['--expose-gc', '--input-type=module', '-e', program], {
    cwd: new URL('.', import.meta.url),
    timeout: 18_000,
  });

test('a process exits by itself once its server and clients are closed', async () => {
  const program = `
    import { Server } from 'mcp-keel';
    import * as node from 'mcp-keel/node';
    import * as web from 'mcp-keel/web';
    const info = { name: 'test', version: '1' };
    const server = new Server(info);
    server.tool({ name: 'tool' }, async (_, call) => call.progress(1));
    const serving = await node.serveHttp(server, { port: 0 });
    for (const { connect } of [node, web]) {
      for (const revision of ${JSON.stringify(ERAS)}) {
        const client = await connect({ url: serving.url }, info, { revisions: [revision] });
        await client.listen({ toolsListChanged: true }, () => {});
        await client.callTool({ name: 'tool' }, { onProgress() {} });
        await client.close();
      }
    }
    await serving.close();
    console.log(process.getActiveResourcesInfo().includes('Timeout') ? 'a timer is left' : 'closed');`;
  expect(await run(program)).toEqual({ stdout: 'closed\n', stderr: '' });
});

test('sessions that are used and never deleted leave nothing on the heap', async () => {
  const SESSIONS = 800;
  const program = `
    import { Server } from 'mcp-keel';
    import { serveHttp } from 'mcp-keel/node';
    import { Pool } from 'undici';
    const serving = await serveHttp(new Server({ name: 'test', version: '1' }), { port: 0 });
    const pool = new Pool(new URL(serving.url).origin);
    async function post(message, more) {
      const headers = { ...${JSON.stringify(POST_HEADERS)}, ...more };
      const response = await pool.request({ path: '/mcp', method: 'POST', headers, body: JSON.stringify(message) });
      if (!(await response.body.json()).result) throw new Error('Refused');
      return { 'mcp-session-id': response.headers['mcp-session-id'] };
    }
    async function heapAfterSessions() {
      await Promise.all(Array.from({ length: 10 }, async () => {
        for (let count = 0; count < ${SESSIONS / 10}; count++) {
          const session = await post(${JSON.stringify(initializing(undefined, { experimental: { long: { text: 'x'.repeat(700) } } }))});
          await post(${JSON.stringify(rpc(1, 'ping'))}, session);
        }
      }));
      gc();
      return process.memoryUsage().heapUsed;
    }
    // A leak shows in every round. Code that V8 compiles late, as on a busy machine, shows in one or two.
    const heaps = [];
    for (let round = 0; round < 5; round++) heaps.push(await heapAfterSessions());
    console.log(Math.min(...heaps.slice(1).map((heap, round) => heap - heaps[round])));
    await pool.close();
    await serving.close();`;
  // To remember a session would take at least its 700 bytes of capabilities.
  expect(Number.parseInt((await run(program)).stdout, 10) / SESSIONS).toBeLessThan(500);
});
