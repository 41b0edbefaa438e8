// With no SDK registered. test/suites/cluster has the tests with one.
import { INVALID_SPAN_CONTEXT, trace } from '@opentelemetry/api';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { instrumentClient, instrumentServer } from 'mcp-keel/otel';
import { expect, onTestFinished, test } from 'vitest';

const info = { name: 'test', version: '1.0.0' };

function instrumented() {
  const server = new Server(info);
  instrumentServer(server);
  server.tool({ name: 'meta' }, (_, call) => Object.keys(call.meta).join());
  return server;
}

test('nothing is added to messages', async () => {
  const client = await connectInMemory(instrumented(), new Client(info, { revisions: ['2025-11-25'] }));
  onTestFinished(() => client.close());
  instrumentClient(client);
  const { content } = await client.callTool({ name: 'meta', _meta: { own: 1 } });
  expect(content).toEqual([{ type: 'text', text: 'own' }]);
});

test('a synchronous handler is still answered at once', () => {
  const sent: string[] = [];
  const link = instrumented().attach((text) => sent.push(text));
  link.receive('{"jsonrpc":"2.0","id":1,"method":"ping"}');
  expect(sent.map((text) => JSON.parse(text))).toEqual([{ jsonrpc: '2.0', id: 1, result: {} }]);
});

test('a client that has not connected fails in the usual way', async () => {
  const client = new Client(info);
  instrumentClient(client);
  await expect(client.callTool({ name: 'meta' })).rejects.toMatchObject({
    kind: 'not-negotiated',
    method: 'tools/call',
  });
});

test.each(['start', 'end', 'measure'])(
  'a provider that throws at the %s goes to onError, and the call goes on',
  async (step) => {
    const at = <T>(name: string, value: T): T => {
      if (name === step) throw new Error(step);
      return value;
    };
    const newSpan = () =>
      Object.assign(trace.wrapSpanContext(INVALID_SPAN_CONTEXT), { end: () => at('end', undefined) });
    const providers: any = {
      tracerProvider: { getTracer: () => ({ startSpan: () => at('start', newSpan()) }) },
      meterProvider: { getMeter: () => ({ createHistogram: () => ({ record: () => at('measure', undefined) }) }) },
    };
    const errors: string[] = [];
    const server = new Server(info, { onError: (error: any) => errors.push(`server ${error.message}`) });
    server.tool({ name: 'hi' }, async () => 'hi');
    const onError = (error: any) => errors.push(`client ${error.message}`);
    const client = await connectInMemory(server, new Client(info, { onError }));
    onTestFinished(() => client.close());
    instrumentServer(server, providers);
    instrumentClient(client, providers);
    expect((await client.callTool({ name: 'hi' })).content).toEqual([{ type: 'text', text: 'hi' }]);
    expect(errors.sort()).toEqual([`client ${step}`, `server ${step}`]);
  },
);
