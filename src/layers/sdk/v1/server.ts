import type { Implementation, MaybePromise } from '../../../core.ts';
import type { Connection } from '../bridge/connection.ts';
import type { ServedCall } from '../bridge/served-call.ts';
import { limitOf } from '../limit.ts';
import { ProtocolServer, type ProtocolServerOptions } from '../protocol-server.ts';
import { type AnySchema, methodOf, type SchemaOutput } from '../schemas/schema.ts';
import { notImplemented } from '../wire/errors.ts';
import type { Request, RequestOptions } from '../wire/messages.ts';
import { V1 } from './dialect.ts';
import { Extra, type RequestHandlerExtra, servedBy } from './extra.ts';
import type { TaskStore } from './task-store.ts';
import { Tasks } from './tasks.ts';

export interface ServerOptions extends ProtocolServerOptions {
  taskStore?: TaskStore;
  /** Accepted. A task's question waits in this server until the client asks for the task's result. */
  taskMessageQueue?: object;
  /** How many questions of one task may wait in that way. */
  maxTaskQueueSize?: number;
}

/** The low-level server of v1. */
export class Server extends ProtocolServer<RequestHandlerExtra> {
  /** @internal */
  readonly tasks: Tasks<RequestHandlerExtra> | undefined;

  constructor(info: Implementation, options: ServerOptions = {}) {
    super(V1, info, options);
    this.tasks =
      options.taskStore &&
      new Tasks(this, options.taskStore, limitOf('maxTaskQueueSize', options.maxTaskQueueSize), servedBy);
  }

  get experimental(): never {
    throw notImplemented('Server.experimental');
  }

  setRequestHandler<Schema extends AnySchema>(
    schema: Schema,
    handler: (request: SchemaOutput<Schema>, extra: RequestHandlerExtra) => MaybePromise<object>,
  ): void {
    this.handle(methodOf(schema), handler, schema);
  }

  setNotificationHandler<Schema extends AnySchema>(
    schema: Schema,
    handler: (notification: SchemaOutput<Schema>) => unknown,
  ): void {
    this.handleNotification(methodOf(schema), handler, schema);
  }

  request<Schema extends AnySchema>(
    request: Request,
    resultSchema: Schema,
    options?: RequestOptions,
  ): Promise<SchemaOutput<Schema>> {
    return this.ask(request, resultSchema, options);
  }

  /** @internal */
  override async ask<Answer>(
    request: Request,
    schema?: AnySchema,
    options?: RequestOptions,
    served?: ServedCall,
  ): Promise<Answer> {
    if (!options?.relatedTask || !this.tasks) return super.ask(request, schema, options, served);
    const [marked, follower] = await this.tasks.relate(request, options.relatedTask.taskId);
    return super.ask(marked, schema, options, follower);
  }

  /** @internal */
  protected contextOf(served: ServedCall, connection: Connection): RequestHandlerExtra {
    const extra = new Extra(served, connection, this.transport?.sessionId, (request, schema, options) =>
      this.ask(request, schema, options, served),
    );
    if (this.tasks) {
      extra.taskStore = this.tasks.storeFor(served);
      extra.taskRequestedTtl = (served.call.params.task as { ttl?: number } | undefined)?.ttl;
    }
    return extra;
  }
}
