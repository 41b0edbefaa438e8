import { Job } from '../engine/job.ts';
import type { RequestOptions } from '../engine/outgoing.ts';
import { INTERNAL_ERROR, INVALID_PARAMS } from '../jsonrpc/errors.ts';
import type { ErrorObject, JsonObject } from '../jsonrpc/messages.ts';
import { RESOURCE_NOT_FOUND } from '../protocol/errors.ts';
import { gate } from '../protocol/gate.ts';
import type { Method } from '../protocol/methods.ts';
import type { Schema } from '../protocol/schema.ts';
import type {
  ElicitFormParams,
  ElicitUrlParams,
  InputRequest,
  InputRequired,
  SampleParams,
} from '../protocol/types/index.ts';
import type { ServerTerms } from './terms.ts';

const URL_ELICITATION_REQUIRED = -32042;

/** What the questions feature does for one job. `ServerCall` documents the methods that it passes on. */
export interface Asking {
  readonly state: unknown;
  /** A question in its wire form, and how to check its answer. `key` names it in errors. */
  elicitation(
    key: string,
    params: ElicitFormParams<Schema> | ElicitUrlParams,
  ): { question: InputRequest; read(answer: JsonObject): JsonObject };
  sampling(params: SampleParams): InputRequest;
  ask(key: string, question: InputRequest): JsonObject | undefined;
  need(state: unknown): InputRequired;
  resume(need: InputRequired, inputResponses: JsonObject): void;
  request<Result>(method: string | Method<unknown, Result>, params: unknown, options: RequestOptions): Promise<Result>;
  /** Goes on with the answers that another job has. */
  inherit(from: Asking): void;
  /** Throws if the handler has noted a question, and so has finished without an answer that it asked for. */
  requireAllAsked(): void;
}

/** A server's record of one request. */
export class ServerJob<Call = unknown> extends Job<ServerTerms, Call> {
  /** Made when the handler first has to do with questions. */
  asking: Asking | undefined;
  /** The text block that was made of a tool's structured result, so that the value is serialised once. */
  twin: string | undefined;
  /** Whether this request only carries the output of a waiting call, which is ready for the wire as it is. */
  isRelayed = false;
  /** Whether a registered tool has failed. What comes back through the middleware is then a failure of the tool. */
  hasToolThrown = false;

  override errorFor(exception: unknown): ErrorObject {
    const error = super.errorFor(exception);
    if (this.terms.revision.handshake) return error;
    // These two codes were retired with the handshake.
    if (error.code === RESOURCE_NOT_FOUND) return { ...error, code: INVALID_PARAMS };
    return error.code === URL_ELICITATION_REQUIRED ? { ...error, code: INTERNAL_ERROR } : error;
  }

  /** The name of a method that the server is about to send. Throws if the terms do not allow it. */
  permit(method: string | Method<unknown, unknown>): string {
    const [name, row] =
      typeof method === 'string' ? [method, this.runner.methods.get(method)] : [method.method, method];
    const refusal = row && gate(row, 'server', this.terms);
    if (refusal) throw this.refused(name, refusal);
    return name;
  }
}
