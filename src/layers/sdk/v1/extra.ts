import type { Connection } from '../bridge/connection.ts';
import type { ServedCall } from '../bridge/served-call.ts';
import type { AnySchema, SchemaOutput } from '../schemas/schema.ts';
import type {
  AuthInfo,
  Notification,
  Request,
  RequestId,
  RequestInfo,
  RequestMeta,
  RequestOptions,
} from '../wire/messages.ts';
import type { RequestTaskStore } from './tasks.ts';

/** A v1 handler's second argument. */
export interface RequestHandlerExtra<Sent extends Request = Request, Notified extends Notification = Notification> {
  signal: AbortSignal;
  authInfo?: AuthInfo | undefined;
  sessionId?: string | undefined;
  _meta?: RequestMeta | undefined;
  requestId: RequestId;
  requestInfo?: RequestInfo | undefined;
  taskStore?: RequestTaskStore | undefined;
  taskRequestedTtl?: number | undefined;
  sendNotification(notification: Notified): Promise<void>;
  sendRequest<Schema extends AnySchema>(
    request: Sent,
    resultSchema: Schema,
    options?: RequestOptions,
  ): Promise<SchemaOutput<Schema>>;
  closeSSEStream?: (() => void) | undefined;
}

const SERVED = /* @__PURE__ */ Symbol('served');

export function servedBy(extra: RequestHandlerExtra): ServedCall {
  return (extra as Extra)[SERVED];
}

// Handlers spread `extra`, so these are its own members. They are costly and seldom read, so they are getters.
const SIGNAL = lazy('signal', (served) => served.signal);
const REQUEST_INFO = lazy('requestInfo', (served) => served.info?.requestInfo);

function lazy(name: string, read: (served: ServedCall) => unknown): PropertyDescriptor {
  return {
    enumerable: true,
    configurable: true,
    get(this: Extra) {
      return read(this[SERVED]);
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true });
    },
  };
}

export class Extra implements RequestHandlerExtra {
  readonly [SERVED]: ServedCall;
  declare signal: AbortSignal;
  declare requestInfo?: RequestInfo;
  declare taskStore?: RequestTaskStore;
  declare taskRequestedTtl?: number | undefined;
  declare closeSSEStream?: () => void;
  authInfo: AuthInfo | undefined;
  sessionId: string | undefined;
  _meta: RequestMeta | undefined;
  requestId: RequestId;
  sendNotification: RequestHandlerExtra['sendNotification'];
  sendRequest: RequestHandlerExtra['sendRequest'];

  constructor(
    served: ServedCall,
    connection: Connection,
    sessionId: string | undefined,
    sendRequest: Extra['sendRequest'],
  ) {
    this[SERVED] = served;
    this.authInfo = served.info?.authInfo;
    this.sessionId = sessionId;
    this._meta = served.meta;
    this.requestId = served.call.id as RequestId;
    this.sendNotification = async (notification) => connection.notify(notification, served);
    this.sendRequest = sendRequest;
    Object.defineProperty(this, 'signal', SIGNAL);
    if (!served.info) return;
    Object.defineProperty(this, 'requestInfo', REQUEST_INFO);
    if (sessionId !== undefined) this.closeSSEStream = served.info.closeSSEStream ?? (() => served.call.disconnect());
  }
}
