// The client that the official conformance suite tests. Usage: node client.ts URL
// The suite names the scenario, and what it has to know, in the environment.
import type { CallToolParams, Client } from 'mcp-keel';
import { connect } from 'mcp-keel/node';
import { skillsOf } from 'mcp-keel/skills';
import { loadSkills } from './skills.ts';

const url = process.argv.at(-1) as string;
const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? '';
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');

const SAMPLE_VALUES: Record<string, unknown> = { string: 'text', number: 2, integer: 2, boolean: true };

/** A plausible value for each required property of a schema. */
function valuesFor(schema: any): Record<string, any> {
  const required: string[] = schema?.required ?? [];
  return Object.fromEntries(required.map((name) => [name, SAMPLE_VALUES[schema.properties?.[name]?.type]]));
}

async function callTools(client: Client, most = Infinity): Promise<void> {
  if (!client.negotiation.server.capabilities.tools) return;
  const { tools } = await client.listTools();
  const calls: CallToolParams[] =
    context.toolCalls ?? tools.map(({ name, inputSchema }) => ({ name, arguments: valuesFor(inputSchema) }));
  // Together, so that one call falls between the rounds of another.
  await Promise.all(calls.slice(0, most).map((params) => client.callTool(params)));
}

async function useEverything(client: Client): Promise<void> {
  await callTools(client);
  for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
  for (const { name } of (await client.listPrompts()).prompts) await client.getPrompt({ name });
}

async function echoSchema(client: Client): Promise<void> {
  const { tools } = await client.listTools();
  const schema = tools.find(({ name }) => name === 'json_schema_2020_12_tool')?.inputSchema;
  await client.callTool({ name: 'json_schema_echo', arguments: { schema } });
}

function act(client: Client): Promise<unknown> {
  if (scenario.startsWith('auth/')) return callTools(client, 1);
  if (scenario.startsWith('sep-2640-client-verify-')) return loadSkills(client);
  if (scenario === 'sep-2640-client-no-prefetch') return skillsOf(client).list();
  if (scenario === 'http-standard-headers') return useEverything(client);
  if (scenario === 'json-schema-2020-12-preservation') return echoSchema(client);
  if (scenario === 'json-schema-ref-no-deref') return client.listTools();
  return callTools(client);
}

const auth = scenario.startsWith('auth/')
  ? await (await import('./auth-client.ts')).authorizerFor(scenario, context, url)
  : undefined;
const client = await connect(
  { url, auth },
  { name: 'mcp-keel-conformance', version: '1.0.0' },
  {
    elicitForm: ({ requestedSchema }) => ({ action: 'accept', content: valuesFor(requestedSchema) }),
    sample: () => ({ role: 'assistant', model: 'none', content: { type: 'text', text: 'A reply' } }),
    listRoots: () => [],
  },
);
try {
  await act(client);
} finally {
  await client.close();
}
