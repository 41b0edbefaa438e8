// The only module that imports @opentelemetry/api.
import {
  type Attributes,
  type Context,
  context,
  type Histogram,
  INVALID_SPAN_CONTEXT,
  type MeterProvider,
  metrics,
  propagation,
  type Span,
  SpanKind,
  SpanStatusCode,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import type { JsonObject } from '../../core.ts';
import { isObject } from '../../extend.ts';
import {
  type Failure,
  isCallerMistake,
  type Labels,
  labelsOf,
  payloadOf,
  resourceUriOf,
  spanName,
} from './conventions.ts';

/** How a server or client is instrumented. */
export interface TelemetryOptions {
  /** The default is the global one. */
  tracerProvider?: TracerProvider;
  /** The default is the global one. */
  meterProvider?: MeterProvider;
  /** Added to every span and measurement, such as `network.transport` or `server.address`. */
  attributes?: Attributes;
  /** Adds to spans what may hold users' data: tool arguments and results, error messages, and whole resource URIs. */
  payloads?: boolean;
}

/** `client` is the side that sends a request, and `server` the side that serves it, whichever role each has in MCP. */
export type Side = 'client' | 'server';

/** The request or notification that an operation is about. */
export interface Subject {
  readonly method: string;
  readonly params: JsonObject | undefined;
  readonly id?: unknown;
  readonly revision: string | undefined;
}

const SCOPE = 'mcp-keel';
const BUCKET_SECONDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];

/** Starts the operations of one side. */
export class Telemetry {
  readonly side: Side;
  readonly options: TelemetryOptions;
  readonly #report: (error: unknown) => void;
  #meterProvider: MeterProvider | undefined;
  #duration: Histogram | undefined;

  constructor(side: Side, options: TelemetryOptions, report: (error: unknown) => void) {
    this.side = side;
    this.options = options;
    this.#report = report;
  }

  /** Providers, samplers and propagators are the user's. If one throws, that goes to `onError`, and the call goes on. */
  attempt<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      this.#report(error);
      return undefined;
    }
  }

  /** The global provider may be registered after we are set up, and instruments made before that stay dead. */
  get duration(): Histogram {
    const provider = this.options.meterProvider ?? metrics.getMeterProvider();
    if (provider !== this.#meterProvider || !this.#duration) {
      this.#meterProvider = provider;
      this.#duration = provider.getMeter(SCOPE).createHistogram(`mcp.${this.side}.operation.duration`, {
        description: `How long MCP requests and notifications take for their ${this.side === 'client' ? 'sender' : 'receiver'}`,
        unit: 's',
        advice: { explicitBucketBoundaries: BUCKET_SECONDS },
      });
    }
    return this.#duration;
  }
}

/** One span, and one measurement of its duration. */
export class Operation {
  readonly #telemetry: Telemetry;
  readonly #labels: Labels;
  readonly #common: Attributes;
  readonly #span: Span;
  readonly #context: Context;
  readonly #startedAt = performance.now();
  #isOver = false;

  constructor(telemetry: Telemetry, { method, params, id, revision }: Subject) {
    const { side, options } = telemetry;
    const { tracerProvider = trace.getTracerProvider(), payloads = false } = options;
    const ambient = context.active();
    const parent = (side === 'server' && telemetry.attempt(() => extract(params, ambient))) || ambient;
    // If the peer names the parent, the span that was active, such as that of the HTTP request, becomes a span link.
    const displaced = trace.getSpan(ambient) !== trace.getSpan(parent) && trace.getSpanContext(ambient);
    this.#telemetry = telemetry;
    this.#labels = labelsOf(method, params);
    this.#common = { ...options.attributes, ...(revision && { 'mcp.protocol.version': revision }) };
    const attributes = {
      ...this.#common,
      ...this.#labels,
      'jsonrpc.request.id': id === undefined ? undefined : String(id),
      'mcp.resource.uri': resourceUriOf(method, params, payloads),
    };
    const kind = side === 'server' ? SpanKind.SERVER : SpanKind.CLIENT;
    const links = displaced ? [{ context: displaced }] : [];
    const start = (): Span =>
      tracerProvider.getTracer(SCOPE).startSpan(spanName(this.#labels), { kind, attributes, links }, parent);
    this.#span = telemetry.attempt(start) ?? trace.wrapSpanContext(INVALID_SPAN_CONTEXT);
    this.#context = trace.setSpan(parent, this.#span);
    telemetry.attempt(() => this.#record('gen_ai.tool.call.arguments', params?.arguments));
  }

  /** Runs the work with this span as the active one. */
  within<Result>(work: () => Result): Result {
    return context.with(this.#context, work);
  }

  /** Gives params whose `_meta` names this span as the parent. */
  inject(params: JsonObject | undefined): JsonObject | undefined {
    const carrier: JsonObject = {};
    this.#telemetry.attempt(() => propagation.inject(this.#context, carrier));
    if (Object.keys(carrier).length === 0) return params;
    // A proxy may pass on the `tracestate` of its own caller. That belongs to the old `traceparent`, so it goes too.
    const { tracestate: _, ...meta } = isObject(params?._meta) ? params._meta : ({} as JsonObject);
    return { ...params, _meta: { ...meta, ...carrier } };
  }

  /** Only the first call counts. `narrow` takes out labels that a peer has made up, which could be countless. */
  end(result: JsonObject | undefined, failure: Failure | undefined, narrow?: (labels: Labels) => Labels): void {
    if (this.#isOver) return;
    this.#isOver = true;
    const telemetry = this.#telemetry;
    const span = this.#span;
    const labels = narrow?.(this.#labels) ?? this.#labels;
    const isError = failure !== undefined && !(telemetry.side === 'server' && isCallerMistake(failure));
    const outcome: Attributes = {};
    if (isError) outcome['error.type'] = failure.type;
    if (failure?.code !== undefined) outcome['rpc.response.status_code'] = String(failure.code);
    telemetry.attempt(() => {
      span.setAttributes(outcome);
      if (isError) {
        span.setStatus({
          code: SpanStatusCode.ERROR,
          message: telemetry.options.payloads ? failure.message : undefined,
        });
      } else if ((result?.resultType ?? 'complete') === 'complete') {
        this.#record('gen_ai.tool.call.result', result?.structuredContent ?? result?.content);
      }
      if (labels !== this.#labels) span.updateName(spanName(labels));
      span.end();
    });
    const seconds = (performance.now() - this.#startedAt) / 1000;
    const attributes = { ...this.#common, ...labels, ...outcome };
    telemetry.attempt(() => telemetry.duration.record(seconds, attributes, this.#context));
  }

  #record(attribute: string, value: unknown): void {
    const isWanted = this.#telemetry.options.payloads && 'gen_ai.operation.name' in this.#labels;
    const text = isWanted && this.#span.isRecording() ? payloadOf(value) : undefined;
    if (text !== undefined) this.#span.setAttribute(attribute, text);
  }
}

/** `_meta` is the peer's to fill, and propagators expect text. */
function extract(params: JsonObject | undefined, ambient: Context): Context {
  if (!isObject(params?._meta)) return ambient;
  return propagation.extract(ambient, params._meta, {
    keys: (meta) => Object.keys(meta),
    get: (meta, key) => (typeof meta[key] === 'string' ? meta[key] : undefined),
  });
}
