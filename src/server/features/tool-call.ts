// One call of a registered tool: its arguments are checked, its handler runs, and its result is checked and completed.
import { isThenable, type MaybePromise } from '../../engine/maybe.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import { stringifyExact } from '../../jsonrpc/exact-number.ts';
import { merge } from '../../jsonrpc/merge.ts';
import { isObject, type JsonObject } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { type CompiledSchema, describeIssues } from '../../protocol/compile.ts';
import type { ParamHeader } from '../../protocol/param-headers.ts';
import type { Verdict } from '../../protocol/schema.ts';
import { failedResult, resultOfToolError } from '../../protocol/tool-error.ts';
import type { ServerCall } from '../call.ts';
import { checkBlock } from '../content.ts';
import type { ServerJob } from '../job.ts';
import type { Entry } from './catalog.ts';

export interface ToolEntry extends Entry {
  readonly input: CompiledSchema | undefined;
  readonly output: CompiledSchema | undefined;
  readonly paramHeaders: readonly ParamHeader[];
}

// These steps are written out, not chained, so that a synchronous tool makes no closure and no promise.
export function callTool(tool: ToolEntry, params: JsonObject, job: ServerJob): MaybePromise<JsonObject> {
  const args = params.arguments ?? {};
  if (!isObject(args)) throw invalidParams('"arguments" must be an object');
  try {
    const verdict = tool.input === undefined ? { value: args } : tool.input.validate(args, job.source);
    const value = isThenable(verdict) ? verdict.then((later) => run(tool, later, job)) : run(tool, verdict, job);
    if (!isThenable(value)) return conclude(tool, value, job);
    return value.then(
      (later) => conclude(tool, later, job),
      (exception) => failure(exception, job),
    );
  } catch (exception) {
    return failure(exception, job);
  }
}

function conclude(tool: ToolEntry, value: unknown, job: ServerJob): MaybePromise<JsonObject> {
  try {
    const result = finish(tool, value, job);
    return isThenable(result) ? result.then(undefined, (exception) => failure(exception, job)) : result;
  } catch (exception) {
    return failure(exception, job);
  }
}

function run(tool: ToolEntry, verdict: Verdict<unknown>, job: ServerJob): unknown {
  if (verdict.issues === undefined) {
    if (job.abortReason) throw job.abortReason;
    return tool.handler(verdict.value as never, job.call as ServerCall<never>);
  }
  const message = `Invalid arguments for the tool ${quote(tool.definition.name)}: ${describeIssues(verdict.issues)}`;
  if (!job.terms.revision.badArgumentsAreResults) throw invalidParams(message);
  return failedResult(message, 'bad_arguments');
}

function finish(tool: ToolEntry, value: unknown, job: ServerJob): MaybePromise<JsonObject> {
  const result = typeof value === 'string' ? { content: [{ type: 'text', text: value }] } : (value ?? { content: [] });
  if (!isObject(result)) throw misreturned(tool, 'neither a string nor an object');
  if (result.resultType === 'input_required') return result;
  job.asking?.requireAllAsked();
  if (tool.output === undefined || result.isError === true) return withContent(tool, result, job);
  if (result.structuredContent === undefined) throw misreturned(tool, 'no structuredContent for its outputSchema');
  const verdict = tool.output.validateOutgoing(result.structuredContent);
  return isThenable(verdict)
    ? verdict.then((later) => conform(tool, result, later, job))
    : conform(tool, result, verdict, job);
}

function conform(tool: ToolEntry, result: JsonObject, verdict: Verdict<unknown>, job: ServerJob): JsonObject {
  if (verdict.issues) throw misreturned(tool, `what breaks its outputSchema: ${describeIssues(verdict.issues)}`);
  const { value: structuredContent } = verdict;
  return withContent(
    tool,
    structuredContent === result.structuredContent ? result : { ...result, structuredContent },
    job,
  );
}

function withContent(tool: ToolEntry, result: JsonObject, job: ServerJob): JsonObject {
  const { content, structuredContent } = result;
  if (Array.isArray(content)) {
    for (const block of content) checkBlock(block);
    if (content.length > 0 || structuredContent === undefined) return result;
  } else if (content != null || structuredContent === undefined) {
    throw misreturned(tool, 'an object with neither a content array nor structuredContent');
  }
  job.twin = stringifyExact(structuredContent);
  return merge(result, { content: [{ type: 'text', text: job.twin }] });
}

function misreturned(tool: ToolEntry, what: string): TypeError {
  return new TypeError(`The tool ${quote(tool.definition.name)} returned ${what}`);
}

/** A `ToolError` is the tool's result. Any other exception goes up through the middleware, and is masked only after that. */
function failure(exception: unknown, job: ServerJob): JsonObject {
  job.hasToolThrown = true;
  const result = job.abortReason ? undefined : resultOfToolError(exception);
  if (!result) throw exception;
  job.asking?.requireAllAsked();
  return result;
}
