import type { EngineOptions } from '../engine/environment.ts';
import type { MaybePromise } from '../engine/maybe.ts';
import type { RequestOptions } from '../engine/outgoing.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import type { McpError } from '../protocol/errors.ts';
import type { Method } from '../protocol/methods.ts';
import type { JsonSchema } from '../protocol/schema.ts';
import type {
  ClientCapabilities,
  ElicitFormParams,
  ElicitResult,
  ElicitUrlParams,
  LogLevel,
  LogMessage,
  Root,
  SampleParams,
  SampleResult,
} from '../protocol/types/index.ts';
import type { ClientCall } from './call.ts';

/** How a client answers a server's questions, in every revision. Each one that is given declares its capability. */
export interface InputCallbacks {
  /** Fields that an accepted form leaves out get their defaults. */
  elicitForm?(params: ElicitFormParams, call: ClientCall): MaybePromise<ElicitResult>;
  /** Show the whole URL, and open it only with the user's consent. */
  elicitUrl?(params: ElicitUrlParams, call: ClientCall): MaybePromise<ElicitResult>;
  sample?(params: SampleParams, call: ClientCall): MaybePromise<SampleResult>;
  /** In place of `sample`, for a model that can use tools. */
  sampleWithTools?(params: SampleParams, call: ClientCall): MaybePromise<SampleResult>;
  listRoots?(call: ClientCall): MaybePromise<readonly Root[]>;
}

/** The options of a `Client`, and of `connect`. */
export interface ClientOptions extends EngineOptions, InputCallbacks {
  /** Added to those that follow from the callbacks and methods. */
  capabilities?: ClientCapabilities;
  /** Methods of your own, to be gated, shown in the matrix, and declared where they belong to an extension. */
  methods?: readonly Method<unknown, unknown>[];
  /** Gets the server's log messages. */
  onLog?(message: LogMessage, call: ClientCall): void;
  /** The least severe level to ask for. With `onLog`, the default is `info`. */
  logLevel?: LogLevel;
  /** Called when a connection is lost, with no reason if the server has only forgotten the session. */
  onDisconnect?(reason: McpError | undefined): void;
  /** Gets each line from the server that is not a message, such as a banner on stdout. */
  onNoise?(line: string): void;
}

/** How one request of a client is run. */
export interface CallOptions extends RequestOptions {
  /** Extra HTTP headers. A request that has any neither reads nor fills the cache. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** `false` asks the server even if a fresh result is cached. */
  cache?: boolean | undefined;
  /** Reaches callbacks as `call.context`, where the server's question or log message is known to be for this request. */
  context?: unknown;
  /** Overrides the client's option for this request, in revisions without a handshake. */
  capabilities?: ClientCapabilities | undefined;
  /** Overrides the client's option for this request, in revisions without a handshake. */
  logLevel?: LogLevel | undefined;
  /** For a method with `mirrorsArguments`: the input schema of its subject, by which HTTP mirrors them. */
  inputSchema?: JsonSchema | undefined;
  /** `manual` gives an `input_required` result to the caller instead of the callbacks, as a proxy needs. */
  input?: 'manual' | undefined;
}

/** A request on its way out, as middleware sees it. */
export interface ClientRequest {
  readonly method: string;
  readonly params: JsonObject | undefined;
  readonly options: CallOptions;
}
