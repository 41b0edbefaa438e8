// mcp-keel/otel: spans and duration metrics by the OpenTelemetry conventions for MCP, for both roles.
import { type Client, isMcpError, type Server } from '../../core.ts';
import { messageOf } from '../../extend.ts';
import { codedFailure, type Failure, failureIn, OTHER } from './conventions.ts';
import { recordIncoming } from './incoming.ts';
import { Operation, Telemetry, type TelemetryOptions } from './telemetry.ts';

export type { TelemetryOptions };

/**
 * Records each request and notification that a server serves, in the trace that its `_meta` names.
 * Call it before other layers, so that its spans cover them.
 */
export function instrumentServer<Context>(server: Server<Context>, options: TelemetryOptions = {}): void {
  server.use(recordIncoming(new Telemetry('server', options, (error) => server.report(error))));
}

/** Records each request that a client makes, with the trace context in its `_meta`, and all that it is asked. */
export function instrumentClient(client: Client, options: TelemetryOptions = {}): void {
  const report = (error: unknown): void => client.report(error);
  const telemetry = new Telemetry('client', options, report);
  client.useIncoming(recordIncoming(new Telemetry('server', options, report)));
  client.use(async (request, next) => {
    const { method, params } = request;
    const operation = new Operation(telemetry, { method, params, revision: revisionOf(client) });
    try {
      const result = await operation.within(() => next({ ...request, params: operation.inject(params) }));
      operation.end(result, failureIn(result));
      return result;
    } catch (error) {
      operation.end(undefined, failureOf(error));
      throw error;
    }
  });
}

/** `undefined` for a client that has not connected. Its request then fails with the usual error. */
function revisionOf(client: Client): string | undefined {
  try {
    return client.negotiation.revision;
  } catch {
    return undefined;
  }
}

function failureOf(error: unknown): Failure {
  if (!isMcpError(error)) return { type: OTHER, message: messageOf(error) };
  const { kind, code, message } = error;
  return code === undefined ? { type: kind, message } : codedFailure({ code, message });
}
