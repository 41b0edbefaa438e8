// The fall-back to the HTTP+SSE transport of 2024-11-05.
import { describe, expect, test } from 'vitest';
import { answerTo, CLIENTS, event, failure, mock, open, welcome } from '../../../support/http/clients.ts';
import { rpc, textOf, until } from '../../../support/http/wire.ts';

const OLD = '2024-11-05';
const tool = { name: 'tool' };

/** It answers everything but a call of `silent`. */
async function oldServer(refusal = 405, opening = 'event: endpoint\ndata: /messages?session=1\n\n') {
  const stream = () => server.all('GET').at(-1)!.response;
  const server = await mock(OLD, (visit) => {
    if (visit.what === 'GET') return visit.stream(opening);
    if (visit.path !== '/messages?session=1') return visit.reply(refusal, 'Cannot POST');
    const { id, method, params } = visit.body;
    if (id !== undefined && method && params?.name !== 'silent') {
      stream().write(`event: message\n${event(answerTo(id, method === 'initialize' ? welcome(OLD) : undefined))}`);
    }
    return visit.reply(202, 'Accepted');
  });
  return { ...server, stream };
}

describe.each(CLIENTS)('%s client', (kind) => {
  test.each([400, 404, 405])('falls back after %i, keeps its headers, and ends the stream on close', async (status) => {
    const server = await oldServer(status);
    const client = await open(kind, { url: server.url, headers: { 'x-key': 'k' } });
    expect([client.negotiation.revision, textOf(await client.callTool(tool))]).toEqual([OLD, 'ok']);
    await client.close();
    await until(() => server.stream().destroyed);
    expect(server.visits.map(({ what, path, headers }) => `${what} ${path} ${headers['x-key']}`)).toEqual([
      'server/discover /mcp k',
      'initialize /mcp k',
      'GET /mcp k',
      'initialize /messages?session=1 k',
      'notifications/initialized /messages?session=1 k',
      'tools/call /messages?session=1 k',
    ]);
  });

  test("the one stream brings the server's notifications and requests", async () => {
    const server = await oldServer();
    const client = await open(kind, server);
    const changes: unknown[] = [];
    await client.listen({ toolsListChanged: true }, ({ method }) => changes.push(method));
    server.stream().write(event(rpc(undefined, 'notifications/tools/list_changed')) + event(rpc('q', 'ping')));
    expect((await until(() => server.all('POST')[0])).body).toEqual(answerTo('q', {}));
    expect([changes, server.all('GET').length]).toEqual([['notifications/tools/list_changed'], 1]);
  });

  test('the loss of the stream fails calls in flight, and the next call starts afresh', async () => {
    const server = await oldServer();
    const client = await open(kind, server);
    const call = failure(client.callTool({ name: 'silent' }));
    await until(() => server.all('tools/call')[0]);
    server.stream().end();
    expect(await call).toMatchObject({ kind: 'connection', outcome: 'unknown' });
    expect(textOf(await client.callTool(tool))).toBe('ok');
  });

  test('an endpoint on another origin is sent nothing', async () => {
    const other = await mock(OLD);
    const server = await oldServer(405, `event: endpoint\ndata: ${other.url}\n\n`);
    expect([(await failure(open(kind, server))).message, other.visits]).toEqual([
      expect.stringContaining('origin'),
      [],
    ]);
  });

  test.each(['data: hello\n\n', ''])('a stream that starts with %j is no old server', async (opening) => {
    const server = await oldServer(405, opening);
    expect((await failure(open(kind, server, { limits: { probeTimeout: 50 } }))).status).toBe(405);
    await until(() => server.stream().destroyed);
  });
});
