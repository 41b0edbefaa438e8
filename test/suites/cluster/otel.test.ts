import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Client, connectInMemory, RpcError, Server, ToolError } from 'mcp-keel';
import { connect } from 'mcp-keel/node';
import { instrumentClient, instrumentServer } from 'mcp-keel/otel';
import { followTasks, serveTasks } from 'mcp-keel/tasks';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { info, textOf } from './support/clients.ts';
import { closedAfterTest, until } from './support/cluster.ts';
import { startScript } from './support/processes.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

const spans = (kind?: SpanKind) => exporter.getFinishedSpans().filter((span) => (kind ?? span.kind) === span.kind);
const inSpan = <T>(name: string, work: () => Promise<T>) =>
  trace.getTracer('app').startActiveSpan(name, (span) => work().finally(() => span.end()));

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

async function setUp(options: object = {}) {
  const reader = new Reader();
  const telemetry = { meterProvider: new MeterProvider({ readers: [reader] }), ...options };
  const errors: unknown[] = [];
  const server = new Server(info, { onError: (error) => errors.push(error) });
  instrumentServer(server, telemetry);
  server.tool({ name: 'echo' }, (args) => JSON.stringify(args));
  server.tool({ name: 'refuse' }, () => Promise.reject(new ToolError('secret')));
  server.tool({ name: 'hang' }, () => new Promise(() => {}));
  server.prompt({ name: 'crash' }, () => Promise.reject(new Error('secret')));
  server.resource({ name: 'db', uri: 'db://ann:secret@host/table?key=secret' }, () => 'secret');
  const client = await closedAfterTest(connectInMemory(server, new Client(info)));
  instrumentClient(client, telemetry);
  exporter.reset();
  async function metric(name: string): Promise<any> {
    const { scopeMetrics } = (await reader.collect()).resourceMetrics;
    return scopeMetrics.flatMap((scope) => scope.metrics).find(({ descriptor }) => descriptor.name === name);
  }
  return { server, client, errors, metric };
}

test.each([
  ['stdio', '2026-07-28'],
  ['stdio', '2025-11-25'],
  ['http', '2026-07-28'],
  ['http', '2025-11-25'],
] as const)('one trace spans two processes over %s in %s', async (transport, revision) => {
  const script = new URL('./support/traced-server.js', import.meta.url);
  const remote = transport === 'http' ? await startScript(script, transport) : undefined;
  onTestFinished(async () => void (await remote?.kill()));
  const target = remote ? { url: remote.url } : { command: process.execPath, args: [script.pathname, transport] };
  const client = await closedAfterTest(
    connect(target, info, { revisions: [revision], elicitForm: () => ({ action: 'accept' }) }),
  );
  instrumentClient(client);
  await inSpan('turn', () => client.callTool({ name: 'greet' }));

  const own = (name: string) => spans().find((span) => span.name === name)!;
  const { traceId, spanId } = own('tools/call greet').spanContext();
  const theirs = JSON.parse(textOf(await client.callTool({ name: 'spans' })));
  const attributes = { 'mcp.protocol.version': revision, 'gen_ai.tool.name': 'greet' };
  const round = { name: 'tools/call greet', parentId: spanId, attributes };
  const inTrace = theirs.filter((span: any) => span.traceId === traceId);
  expect(inTrace).toMatchObject([round, { name: 'query', parentId: inTrace[2]?.spanId }, round]);
  expect(own('tools/call greet')).toMatchObject({ kind: SpanKind.CLIENT, attributes });
  expect(own('tools/call greet').parentSpanContext).toEqual(own('turn').spanContext());
  expect(own('elicitation/create').spanContext().traceId).toBe(traceId);
});

test('both roles record the attributes and durations of the conventions', async () => {
  const { client, metric } = await setUp({ attributes: { 'network.transport': 'pipe' } });
  await client.callTool({ name: 'echo' });
  const attributes = {
    'mcp.method.name': 'tools/call',
    'mcp.protocol.version': '2026-07-28',
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'echo',
    'network.transport': 'pipe',
  };
  expect(spans(SpanKind.CLIENT)[0]!.attributes).toEqual(attributes);
  expect(spans(SpanKind.SERVER)[0]!.attributes).toEqual({ ...attributes, 'jsonrpc.request.id': '2' });
  for (const side of ['client', 'server']) {
    const { descriptor, dataPoints } = await metric(`mcp.${side}.operation.duration`);
    expect(descriptor.unit).toBe('s');
    expect(dataPoints.at(-1)).toMatchObject({ attributes, value: { count: 1 } });
    expect(dataPoints[0].value.buckets.boundaries.at(-1)).toBe(300);
  }
});

test('failures are classed, reported once, and end the span even if the handler never does', async () => {
  const { client, errors } = await setUp();
  await client.callTool({ name: 'refuse' });
  await client.getPrompt({ name: 'crash' }).catch(() => {});
  await client.callTool({ name: 'hang' }, { timeout: 20 }).catch(() => {});
  const types = (kind: SpanKind) => spans(kind).map(({ attributes }) => attributes['error.type']);
  expect(types(SpanKind.CLIENT)).toEqual(['tool_error', '-32603', 'timeout']);
  await until(() => expect(types(SpanKind.SERVER)).toEqual(['tool_error', '-32603', 'cancelled']));
  expect(spans().every(({ status }) => status.code === SpanStatusCode.ERROR)).toBe(true);
  expect(errors).toHaveLength(1);
});

test("a caller's mistake is an error of the side that sent it, and not of the side that served", async () => {
  const { server, client, metric } = await setUp();
  server.prompt({ name: 'broken' }, () => Promise.reject(new RpcError(-32000, 'Broken')));
  await client.callTool({ name: 'unknown' }).catch(() => {});
  await client.request('unknown').catch(() => {});
  await client.getPrompt({ name: 'broken' }).catch(() => {});
  const outcomeOf = (each: any) => [each.attributes['rpc.response.status_code'], each.attributes['error.type']];
  const outcomes = (kind: SpanKind) => spans(kind).map((span) => [...outcomeOf(span), span.status.code]);
  const { UNSET, ERROR } = SpanStatusCode;
  expect(outcomes(SpanKind.CLIENT)).toEqual(['-32602', '-32601', '-32000'].map((code) => [code, code, ERROR]));
  expect(outcomes(SpanKind.SERVER)).toEqual([
    ['-32602', undefined, UNSET],
    ['-32601', undefined, UNSET],
    ['-32000', '-32000', ERROR],
  ]);
  const { dataPoints } = await metric('mcp.server.operation.duration');
  expect(dataPoints.map(outcomeOf)).toContainEqual(['-32602', undefined]);
});

test.each([false, true])("with payloads: %s, that is whether users' data is recorded", async (payloads) => {
  const { client } = await setUp({ payloads });
  await client.callTool({ name: 'echo', arguments: { text: 'secret' } });
  await client.readResource({ uri: 'db://ann:secret@host/table?key=secret' });
  await client.getPrompt({ name: 'crash' }).catch(() => {});
  const tells = spans().map(({ name, attributes, status }) =>
    JSON.stringify([name, attributes, status]).includes('secret'),
  );
  // The client is never told why the prompt failed.
  expect(tells).toEqual([payloads, payloads, payloads, payloads, payloads, false]);
  if (!payloads) expect(spans()[2]!.attributes['mcp.resource.uri']).toBe('db://host/table');
});

test('names that a client makes up add no series, and a broken trace context does no harm', async () => {
  const { server, metric } = await setUp();
  const client = await closedAfterTest(connectInMemory(server, new Client(info)));
  for (const name of ['a', 'b', 'c']) {
    await client.callTool({ name }).catch(() => {});
    await client.request(name).catch(() => {});
    await client.notify(name);
  }
  for (const traceparent of [7, [{}], 'junk']) await client.callTool({ name: 'echo', _meta: { traceparent } });
  const { dataPoints } = await metric('mcp.server.operation.duration');
  const series = dataPoints.map(({ attributes: each }: any) => each['gen_ai.tool.name'] ?? each['mcp.method.name']);
  expect(series.sort()).toEqual(['_OTHER', '_OTHER', 'echo', 'server/discover', 'tools/call']);
});

test("a task's work and its polls stay in the trace of the call", async () => {
  const { server, client } = await setUp();
  serveTasks(server, { pollIntervalMs: 10 });
  const work = () => new Promise<string>((resolve) => setTimeout(resolve, 30, 'done'));
  server.tool({ name: 'job' }, () => inSpan('work', work), { task: true });
  const tasking = await closedAfterTest(connectInMemory(server, new Client(info)));
  instrumentClient(tasking);
  followTasks(tasking, { maxPushed: 0 });
  await client.close();
  exporter.reset();
  await tasking.callTool({ name: 'job' });
  expect(new Set(spans().map(({ name }) => name))).toEqual(new Set(['tools/call job', 'work', 'tasks/get']));
  expect(new Set(spans().map((span) => span.spanContext().traceId)).size).toBe(1);
});
