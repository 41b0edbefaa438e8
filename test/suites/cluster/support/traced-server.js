// A server with the OpenTelemetry SDK, on stdio or HTTP. Its tool `spans` gives the spans that have ended.
import { trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Server } from '../../../../dist/index.js';
import { serveHttp, serveStdio } from '../../../../dist/node.js';
import { instrumentServer } from '../../../../dist/otel.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const server = new Server({ name: 'traced', version: '1.0.0' });
instrumentServer(server);
server.tool({ name: 'greet' }, async (_, call) => {
  const answer = call.elicit('who', { message: 'Name?', requestedSchema: { type: 'object' } });
  if (!answer) return call.needInput();
  await new Promise((resolve) => setTimeout(resolve, 1));
  trace.getTracer('app').startSpan('query').end();
  return 'Hello';
});
server.tool({ name: 'spans' }, () =>
  JSON.stringify(
    exporter.getFinishedSpans().map((span) => ({
      ...span.spanContext(),
      name: span.name,
      parentId: span.parentSpanContext?.spanId,
      attributes: span.attributes,
    })),
  ),
);

if (process.argv[2] === 'stdio') await serveStdio(server);
else {
  console.log((await serveHttp(server, { port: 0 })).url);
  process.stdin.on('end', () => process.exit()).resume();
}
