import { once } from 'node:events';
import { Client } from 'mcp-keel';
import { portTransport, servePort } from 'mcp-keel/web';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ERAS, failure } from '../../support/http/clients.ts';
import { NOTE, testServer } from '../../support/http/sites.ts';
import { textOf, until } from '../../support/http/wire.ts';

describe.each(ERAS)('a MessagePort in %s', (revision) => {
  async function pair() {
    const { port1, port2 } = new MessageChannel();
    onTestFinished(() => port1.close());
    const made = testServer();
    const link = servePort(made.server, port2, { context: 'page' });
    const elicitForm = () => ({ action: 'accept', content: { name: 'Ann' } });
    const options = { revisions: [revision], elicitForm, limits: { shutdownGrace: 10 } };
    const client = await new Client({ name: 'test', version: '1' }, options).connect(portTransport(port1));
    return { ...made, link, client, port1, port2 };
  }

  test('carries calls, questions, changes and the context', async () => {
    const { client, server } = await pair();
    expect(textOf(await client.callTool({ name: 'greet' }))).toBe('Hello, Ann');
    expect(JSON.parse(textOf(await client.callTool({ name: 'terms' })))).toMatchObject({ revision, context: 'page' });
    const changes: unknown[] = [];
    await client.listen({ resourceSubscriptions: [NOTE] }, ({ params }) => changes.push(params.uri));
    server.resourceUpdated(NOTE);
    expect(await until(() => changes[0])).toBe(NOTE);
  });

  test("leaves the owner's own messages alone, and the port open after closing", async () => {
    const { client, link, port1, port2 } = await pair();
    port1.postMessage({ theme: 'dark' });
    port2.postMessage(17);
    await client.ping();
    await client.close();
    await link.closed;
    port1.postMessage('mine');
    expect(await once(port2, 'message')).toEqual(['mine']);
  });

  test.each([
    ['the client', ({ client }) => client.close()],
    ['the server', ({ link }) => link.abort()],
    ['the port', ({ port1 }) => port1.close()],
  ])('when %s closes, a call in flight ends on both sides', async (_, close) => {
    const both = await pair();
    const call = failure(both.client.callTool({ name: 'wait' }));
    await until(() => both.held[0]);
    await close(both);
    expect((await call).outcome).toBe('unknown');
    await both.link.closed;
    expect(both.held[0].call.aborted).toBe(true);
  });
});
