// Replays sample calls against two versions of a tool.

import { quote } from '../../../extend.ts';
import type { CallToolResult, JsonObject } from '../../../index.ts';
import { CALL_TOOL } from '../methods.ts';
import type { ToolVersion } from '../servers/catalog.ts';
import { type Difference, differences } from '../values.ts';
import { Invocation, type Invoked, type InvokeOptions } from './invocation.ts';
import type { Invoker } from './invoker.ts';

/** A call to replay. */
export interface Sample {
  readonly arguments: JsonObject;
  /** What the released version gave. Needed where its server has replaced it with the candidate. */
  readonly result?: CallToolResult | undefined;
}

/** How the candidate's answer to one sample differs from the released version's. */
export interface Comparison {
  readonly arguments: JsonObject;
  /** False too where either could not be reached, since nothing was compared then. */
  readonly same: boolean;
  readonly differences: readonly Difference[];
}

export async function compare(
  invoker: Invoker,
  released: ToolVersion | undefined,
  candidate: ToolVersion,
  samples: readonly Sample[],
  options: InvokeOptions,
): Promise<Comparison[]> {
  const name = quote(candidate.name);
  if (!candidate.marks.readOnly || (released && !released.marks.readOnly)) {
    throw new TypeError(`${name} is not marked readOnly, so no call of it is replayed`);
  }
  if (!released && samples.some(({ result }) => !result)) {
    throw new TypeError(`No server offers a released version of ${name}, so each sample needs the result to expect`);
  }
  const replay = (tool: ToolVersion, values: JsonObject): Promise<Invoked> => {
    const call = new Invocation(CALL_TOOL, { name: tool.name, arguments: values }, options);
    call.replayOf = tool;
    return invoker.run(call);
  };
  const comparisons: Comparison[] = [];
  for (const { arguments: values, result } of samples) {
    const [before, after] = await Promise.all([
      result ? { callId: '', result } : replay(released as ToolVersion, values),
      replay(candidate, values),
    ]);
    const found = differences(substanceOf(before), substanceOf(after));
    const wasReached = after.failure?.class !== 'connection';
    comparisons.push({ arguments: values, same: wasReached && found.length === 0, differences: found });
  }
  return comparisons;
}

/** What a model would see. The rest differs between servers and eras as a matter of course. */
function substanceOf({ result, failure }: Invoked): JsonObject {
  if (!result) return { failure: { class: failure.class, message: failure.message } };
  return { content: result.content, structuredContent: result.structuredContent, isError: result.isError === true };
}
