import type {
  ElicitFormParams,
  ElicitResult,
  ElicitUrlParams,
  JsonObject,
  LogLevel,
  SampleParams,
  SampleResult,
} from '../../../core.ts';
import { META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_REVISION } from '../../../extend.ts';
import type { Connection } from '../bridge/connection.ts';
import type { ServedCall } from '../bridge/served-call.ts';
import type { ProtocolServer } from '../protocol-server.ts';
import { type AnySchema, isSchema } from '../schemas/schema.ts';
import type {
  AuthInfo,
  Notification,
  Request,
  RequestId,
  RequestMeta,
  RequestOptions,
  Result,
} from '../wire/messages.ts';

/** Sends a request, and checks its answer if there is a schema. */
export type Send = <Answer = Result>(
  request: Request,
  schemaOrOptions?: AnySchema | RequestOptions,
  options?: RequestOptions,
) => Promise<Answer>;

/** A v2 handler's second argument. */
export interface ServerContext {
  sessionId?: string | undefined;
  mcpReq: {
    id: RequestId;
    method: string;
    _meta?: RequestMeta | undefined;
    /** The protocol's own members of `_meta`, in a request without a handshake. */
    envelope?: JsonObject | undefined;
    inputResponses?: JsonObject | undefined;
    requestState<State = unknown>(): State | undefined;
    readonly signal: AbortSignal;
    send: Send;
    notify(notification: Notification): Promise<void>;
    log(level: LogLevel, data: unknown, logger?: string): Promise<void>;
    elicitInput(params: ElicitFormParams | ElicitUrlParams, options?: RequestOptions): Promise<ElicitResult>;
    requestSampling(params: SampleParams, options?: RequestOptions): Promise<SampleResult>;
  };
  http?:
    | { authInfo?: AuthInfo | undefined; readonly req?: globalThis.Request | undefined; closeSSE?(): void }
    | undefined;
}

const ENVELOPE_KEYS = [META_REVISION, META_CLIENT_INFO, META_CLIENT_CAPABILITIES, META_LOG_LEVEL];

export function sender(server: ProtocolServer<ServerContext>, served?: ServedCall): Send {
  return (request, second, options) =>
    isSchema(second) ? server.ask(request, second, options, served) : server.ask(request, undefined, second, served);
}

function splitMeta(meta: RequestMeta): [own: RequestMeta, envelope: JsonObject] {
  const [own, envelope]: [JsonObject, JsonObject] = [{}, {}];
  for (const key in meta) if (key !== '__proto__') (ENVELOPE_KEYS.includes(key) ? envelope : own)[key] = meta[key];
  return [own, envelope];
}

export function makeContext(
  server: ProtocolServer<ServerContext>,
  served: ServedCall,
  connection: Connection,
): ServerContext {
  const { call, info, meta } = served;
  const { requestState } = call.params;
  const [_meta, envelope] = served.standsAlone ? splitMeta(meta as RequestMeta) : [meta];
  const notify = async (notification: Notification): Promise<void> => connection.notify(notification, served);
  return {
    sessionId: server.transport?.sessionId,
    mcpReq: {
      id: call.id as RequestId,
      method: call.method,
      _meta,
      envelope,
      inputResponses: call.params.inputResponses as JsonObject | undefined,
      requestState: () => (typeof requestState === 'string' ? requestState : undefined) as never,
      send: sender(server, served),
      notify,
      async log(level, data, logger) {
        if (server.wantsLog(level)) await notify({ method: 'notifications/message', params: { level, data, logger } });
      },
      elicitInput: (params, options) => server.elicit(params, options, served),
      requestSampling: (params, options) =>
        server.ask({ method: 'sampling/createMessage', params }, undefined, options, served),
      get signal() {
        return served.signal;
      },
    },
    http: info && {
      authInfo: info.authInfo,
      closeSSE: info.closeSSEStream ?? (() => call.disconnect()),
      get req() {
        return info.request;
      },
    },
  };
}
