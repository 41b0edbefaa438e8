// A proxy made of the catch-all handler and raw requests, between each pair of eras.
import { isMcpError, RpcError } from 'mcp-keel';
import { describe, expect, it, vi } from 'vitest';
import {
  ERAS,
  failure,
  holdingTool,
  MODERN,
  newServer,
  pair,
  type Revision,
  say,
  text,
  until,
} from '../../support/harness.ts';

const ODD = { 'x-unknown': { nothing: null, list: [0, '', false] }, _meta: { 'com.acme/trace': 'a' } };

function originServer() {
  const server = newServer();
  server.tool({ name: 'mirror', ...ODD }, (_, call) => ({
    content: [{ ...text('a'), ...ODD }],
    ...ODD,
    saw: call.params,
  }));
  server.tool({ name: 'ask' }, (_, call) => {
    const second = call.listRoots('first') && call.listRoots('second');
    return second ? `${call.state} ${second.roots[0]!.uri}` : call.needInput('kept');
  });
  server.handle('acme/fail', () => Promise.reject(new RpcError(4001, 'No', ODD)));
  return { server, held: holdingTool(server) };
}

async function proxied(near: Revision, far: Revision) {
  const { server, held } = originServer();
  const upstream = await pair(server, far, { capabilities: { roots: {} } });
  const proxy = newServer({ capabilities: upstream.negotiation.server.capabilities });
  proxy.handle('*', async (params, call) => {
    if (call.id === undefined) return;
    try {
      return await upstream.request(call.method, params, {
        input: 'manual',
        signal: call.signal,
        onProgress: ({ progress, total, message }) => call.progress(progress, total, message),
      });
    } catch (error) {
      throw isMcpError(error) && error.code !== undefined ? new RpcError(error.code, error.message, error.data) : error;
    }
  });
  return { held, client: await pair(proxy, near, { listRoots: () => [{ uri: 'file:///a' }] }) };
}

describe.each(ERAS.flatMap((near) => ERAS.map((far) => [near, far])))('from %s to %s', (near, far) => {
  it('loses no field of a request, a result, a list or an error', async () => {
    const { client } = await proxied(near, far);
    const params = { name: 'mirror', arguments: { a: null }, ...ODD };
    const result = await client.callTool(params);
    expect(result).toMatchObject({ content: [{ ...text('a'), ...ODD }], ...ODD, saw: params });
    expect((await client.listTools()).tools[0]).toEqual({
      name: 'mirror',
      inputSchema: { type: 'object', properties: {} },
      ...ODD,
    });
    expect(await failure(client.request('acme/fail'))).toMatchObject({ code: 4001, message: 'No', data: ODD });
  });

  it("lets nothing of one side's era reach the other", async () => {
    const { client } = await proxied(near, far);
    const result: any = await client.callTool({ name: 'mirror' });
    const reserved = (meta: object) => Object.keys(meta).some((key) => key.startsWith('io.modelcontextprotocol/'));
    expect([reserved(result._meta), reserved(result.saw._meta)]).toEqual([near === MODERN, far === MODERN]);
    const { resultType, ttlMs, cacheScope } = await client.listTools();
    expect({ resultType, ttlMs, cacheScope }).toEqual(
      near === MODERN ? { resultType: 'complete', ttlMs: 0, cacheScope: 'private' } : {},
    );
  });

  it('passes on progress and cancellation', async () => {
    const { client, held } = await proxied(near, far);
    const controller = new AbortController();
    const onProgress = vi.fn((_: unknown) => controller.abort());
    const call = failure(say(client, 'hold', {}, { signal: controller.signal, onProgress }));
    await until(() => held[0]!.call.progress(1, 2, 'Half'));
    expect(await call).toMatchObject({ kind: 'cancelled' });
    expect(onProgress.mock.calls).toMatchObject([[{ progress: 1, total: 2, message: 'Half' }]]);
    await until(() => expect(held[0]!.call.aborted).toBe(true));
  });
});

it.each(ERAS)("passes a server's questions and sealed state on to a client of %s", async (near) => {
  expect(await say((await proxied(near, MODERN)).client, 'ask')).toBe('kept file:///a');
});
