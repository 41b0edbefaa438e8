import type { EngineOptions } from '../engine/environment.ts';
import type { MaybePromise } from '../engine/maybe.ts';
import type { JsonSchema } from '../protocol/schema.ts';
import type { CacheHints, ServerCapabilities } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';

/** The options of a server. */
export interface ServerOptions extends EngineOptions {
  /** Tells the model how to use the server. */
  instructions?: string;
  /** Added to those that follow from what is registered: `logging`, or a kind of thing that is added only later. */
  capabilities?: ServerCapabilities;
  /** Items on one page of a list. The default is 1,000. */
  pageSize?: number;
  /** The hints on lists and on `server/discover`. The default is stale at once, and private. */
  cache?: CacheHints;
  /** Secrets for sealed state, shared by all replicas. The first seals; each opens. The default is a random one. */
  stateKeys?: readonly string[];
  /** What the model may read of a tool's exception. Without it, or where it gives no string, that is only a reference. */
  describeError?(error: unknown, call: ServerCall): string | undefined;
  /** For a server that handles `tools/call` itself: a tool's input schema, so that `Mcp-Param-*` headers are checked. */
  inputSchemaOf?(name: string, call: ServerCall): MaybePromise<JsonSchema | undefined>;
}
