// Metrics and traces for a gateway that has no code of its own. The one module that imports OpenTelemetry's SDK.
import type { Resource } from '@opentelemetry/resources';
import { messageOf, noop, within } from '../../../extend.ts';
import type { Server } from '../../../index.ts';
import type { TelemetryOptions } from '../../otel/index.ts';
import { configError } from '../config/mistakes.ts';
import type { TelemetrySettings } from '../config/service-settings.ts';
import type { Parts } from '../parts.ts';
import { findDrift } from '../rules/drift.ts';
import { overdueReviews } from '../rules/reviews.ts';
import type { Backend } from '../servers/backend.ts';
import { withPackages } from './optional.ts';

const packagesOf = (...names: string[]) =>
  ['api', 'resources', ...names].map((name) => `@opentelemetry/${name}`).join(' ');
const METRICS_PACKAGES = packagesOf('sdk-metrics', 'exporter-prometheus');
const TRACES_PACKAGES = packagesOf('sdk-trace-node', 'exporter-trace-otlp-http');
const PROMETHEUS_PORT = 9464;
const LAST_SPANS_WAIT = 3000;

type MeterProvider = NonNullable<TelemetryOptions['meterProvider']>;

/** What a gateway's metrics are read from. */
export interface Observed {
  readonly parts: Parts;
  readonly server: Server;
  /** Whether the files are in force as they stand on disk. */
  isCurrent(): boolean;
}

/** Instruments a gateway before it starts. Gives the function that sends the last spans, and ends the exporters. */
export async function startTelemetry(
  { serviceName = 'mcp-keel-gateway', prometheus, traces }: TelemetrySettings,
  observed: Observed,
): Promise<() => Promise<void>> {
  const [{ instrumentClient, instrumentServer }, { defaultResource, resourceFromAttributes }] = await withPackages(
    'telemetry',
    prometheus ? METRICS_PACKAGES : TRACES_PACKAGES,
    Promise.all([import('../../otel/index.ts'), import('@opentelemetry/resources')]),
  );
  const resource = defaultResource().merge(resourceFromAttributes({ 'service.name': serviceName }));
  const tracerProvider = traces && (await startTraces(traces, resource));
  const meterProvider = prometheus && (await startMetrics(prometheus, resource));
  instrumentServer(observed.server, { tracerProvider, meterProvider });
  observed.parts.onClient = (client, server) =>
    instrumentClient(client, { tracerProvider, meterProvider, attributes: { 'mcp_keel.server': server } });
  if (meterProvider) measure(meterProvider, observed);
  // A collector that is away must not hold up the end of the gateway.
  const shutDown = () => Promise.allSettled([tracerProvider?.shutdown(), meterProvider?.shutdown()]);
  return () => within(LAST_SPANS_WAIT, shutDown()).then(noop);
}

async function startTraces({ url, headers }: NonNullable<TelemetrySettings['traces']>, resource: Resource) {
  const [{ BatchSpanProcessor, NodeTracerProvider }, { OTLPTraceExporter }] = await withPackages(
    'telemetry.traces',
    TRACES_PACKAGES,
    Promise.all([import('@opentelemetry/sdk-trace-node'), import('@opentelemetry/exporter-trace-otlp-http')]),
  );
  const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter({ url, headers }))];
  const provider = new NodeTracerProvider({ resource, spanProcessors });
  // This installs the propagator and the context, by which a server's span becomes a child of the gateway's.
  provider.register();
  return provider;
}

async function startMetrics(
  { host = '127.0.0.1', port = PROMETHEUS_PORT }: NonNullable<TelemetrySettings['prometheus']>,
  resource: Resource,
) {
  const [{ MeterProvider }, { PrometheusExporter }] = await withPackages(
    'telemetry.prometheus',
    METRICS_PACKAGES,
    Promise.all([import('@opentelemetry/sdk-metrics'), import('@opentelemetry/exporter-prometheus')]),
  );
  const exporter = new PrometheusExporter({ host, port, preventServerStart: true });
  await exporter.startServer().catch((cause) => {
    throw configError([`keel.telemetry.prometheus cannot listen: ${messageOf(cause)}`], cause);
  });
  return new MeterProvider({ resource, readers: [exporter] });
}

function measure(provider: MeterProvider, { parts, isCurrent }: Observed): void {
  const meter = provider.getMeter('mcp-keel');
  const calls = meter.createCounter('mcp_keel.calls', { description: 'Calls that have ended, refused ones too' });
  // A caller could make up names and a server codes, and each would be one more series.
  parts.invoker.onEnd = ({ tenant, entry }, failure) =>
    calls.add(1, {
      tenant: parts.policy.knows(tenant) ? tenant : '_OTHER',
      name: entry?.name ?? '_OTHER',
      outcome: failure?.class ?? 'ok',
      ...(failure?.class === 'policy' && { rule: failure.code }),
    });

  const gauge = (name: string, description: string, read: () => [boolean | number, Record<string, string>?][]) =>
    meter.createObservableGauge(`mcp_keel.${name}`, { description }).addCallback((result) => {
      for (const [value, attributes] of read()) result.observe(Number(value), attributes);
    });
  const ofServers = (name: string, description: string, read: (backend: Backend) => boolean | number) =>
    gauge(`server.${name}`, description, () =>
      [...parts.backends.values()]
        .filter(({ settings }) => !settings.disabled)
        .map((backend) => [read(backend), { server: backend.name }]),
    );
  const { sender } = parts.invoker;
  ofServers('up', '1 if the server is up', ({ first }) => first.state === 'up');
  ofServers('connections', 'Connections or child processes', ({ pool }) => pool.all().length);
  ofServers('in_flight', 'Calls that the server is working on', (backend) => sender.slotsOf(backend).used);
  ofServers('waiting', 'Calls that wait for their turn', (backend) => sender.slotsOf(backend).waiting.size);
  gauge('config.current', '0 while a changed file is refused', () => [[isCurrent()]]);
  gauge('audit.working', '0 while the audit cannot be written', () => [[parts.audit?.isWorking ?? true]]);
  gauge('held_back', 'Definitions that differ from the lock', () => [
    [findDrift(parts.registry).filter(({ drift }) => drift.kind === 'new' || drift.kind === 'changed').length],
  ]);
  gauge('reviews.overdue', 'Grants whose review is overdue', () => [[overdueReviews(parts.options).length]]);
}
