import type { CallOptions, Client, JsonObject, Tool } from '../../core.ts';
import { outputOf, type ToolOutput } from './tool-output.ts';

/** A tool's input schema, with the members that model APIs insist on. */
export interface ObjectSchema {
  type: 'object';
  properties: Record<string, object>;
  required: string[];
  [keyword: string]: unknown;
}

/** One tool of a server, ready for a model. */
export interface AgentTool {
  /** Unique in its list, and fit for model APIs. The server's own name is `definition.name`. */
  readonly name: string;
  readonly description: string;
  readonly inputSchema: ObjectSchema;
  /** The tool as the server lists it, with its annotations. */
  readonly definition: Tool;
  /** Calls the tool. It rejects if the call fails, and also if the tool does, with the tool's text as the message. */
  run(args: unknown, options?: CallOptions): Promise<ToolOutput>;
}

/** The options of {@link agentTools}. */
export interface AgentToolOptions {
  /** Put before each name with a `_`, to keep the tools of several servers apart. */
  prefix?: string;
}

const LONGEST_NAME = 64;

/**
 * Lists a server's tools for an agent framework.
 *
 * @example for (const { name, run } of await agentTools(client)) console.log(name, (await run({})).text);
 */
export async function agentTools(
  client: Pick<Client, 'listTools' | 'callTool'>,
  { prefix }: AgentToolOptions = {},
): Promise<AgentTool[]> {
  const { tools } = await client.listTools();
  const names = fitNames(tools.map(({ name }) => (prefix ? `${prefix}_${name}` : name)));
  return tools.map((definition, index) => ({
    name: names[index] as string,
    description: definition.description ?? definition.title ?? '',
    inputSchema: { properties: {}, required: [], ...definition.inputSchema, type: 'object' },
    definition,
    async run(args, options) {
      const output = outputOf(await client.callTool({ name: definition.name, arguments: args as JsonObject }, options));
      if (output.result.isError) throw new Error(output.text || 'The tool failed', { cause: output.result });
      return output;
    },
  }));
}

/** Names of at most 64 letters, digits, `_` and `-`. One that fits stays as it is, unless it clashes: then it gets a number. */
function fitNames(names: readonly string[]): string[] {
  const fit = (name: string) => name.replace(/[^\w-]/g, '_').slice(0, LONGEST_NAME) || '_';
  // OpenAI Agents writes `_` for `-`, so names that differ only in that clash too.
  const keyOf = (name: string) => name.replaceAll('-', '_');
  const reserved = new Set(names.filter((name) => fit(name) === name).map(keyOf));
  const taken = new Set<string>();
  let number = 1;
  return names.map((name) => {
    let fitted = fit(name);
    while (taken.has(keyOf(fitted)) || (fitted !== name && reserved.has(keyOf(fitted)))) {
      const suffix = `_${++number}`;
      fitted = fit(name).slice(0, LONGEST_NAME - suffix.length) + suffix;
    }
    taken.add(keyOf(fitted));
    return fitted;
  });
}
