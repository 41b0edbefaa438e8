import type { JsonObject, JsonSchema, MaybePromise, PromptArgument, SchemaIssue } from '../../core.ts';
import type { AnySchema } from './schemas/schema.ts';
import type { Side } from './schemas/zod.ts';
import type { Errors } from './wire/errors.ts';

/** Where v1 and v2 of the SDK differ on the wire. */
export interface Dialect extends Errors {
  /** v1 was written for clients with a handshake. */
  readonly expectsHandshake: boolean;
  describeIssues(issues: readonly SchemaIssue[]): string;
  /** A tool's schema as it is listed, if it can be. */
  listed(schema: AnySchema, side: Side): MaybePromise<JsonSchema | undefined>;
  /** The `execution` of an ordinary tool. */
  readonly execution: JsonObject | undefined;
  /** Whether a call of a tool that does not exist gets a result with `isError`, rather than a JSON-RPC error. */
  readonly unknownToolIsResult: boolean;
  /** Whether `structuredContent` without `content` is sent as text as well. */
  readonly addsTextTwin: boolean;
  promptArguments(schema: AnySchema): MaybePromise<PromptArgument[]>;
  /** The `listChanged` of an `McpServer`'s capability, given what its author declared. */
  announces(declared: { listChanged?: boolean } | undefined): boolean;
  /** The schema that may be `completable`, for a prompt's argument. */
  completableIn(field: AnySchema | undefined): AnySchema | undefined;
  resourceNotFound(uri: string): Error;
  invalidUri(uri: string): Error;
}
