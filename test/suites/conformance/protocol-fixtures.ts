// The tools with which the suite looks at logs, progress, streams, headers, schemas and list changes.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Registration, Server } from 'mcp-keel';

const STEP_MS = 50;
const string = { type: 'string' } as const;

const contactSchema = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { $anchor: 'addressDef', type: 'object', properties: { street: string, city: string } } },
  properties: {
    name: string,
    address: { $ref: '#/$defs/address' },
    contactMethod: { type: 'string', enum: ['phone', 'email'] },
    phone: string,
    email: string,
  },
  allOf: [{ anyOf: [{ required: ['phone'] }, { required: ['email'] }] }],
  if: { properties: { contactMethod: { const: 'phone' } }, required: ['contactMethod'] },
  // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
  then: { required: ['phone'] },
  else: { required: ['email'] },
  additionalProperties: false,
} as const;

/** A handler that adds something on one call and takes it away on the next. */
function toggle(add: () => Registration): () => string {
  let added: Registration | undefined;
  return () => {
    added?.remove();
    added = added ? undefined : add();
    return added ? 'Added' : 'Removed';
  };
}

export function addProtocolFixtures(server: Server): void {
  for (const name of ['test_tool_with_logging', 'test_logging_tool']) {
    server.tool({ name, description: 'Logs three times' }, async (_, call) => {
      for (const step of ['Tool execution started', 'Tool processing data', 'Tool execution completed']) {
        call.log('info', step);
        await sleep(STEP_MS);
      }
      return 'Logged';
    });
  }
  server.tool({ name: 'test_tool_with_progress', description: 'Reports progress three times' }, async (_, call) => {
    for (const progress of [0, 50, 100]) {
      call.progress(progress, 100);
      await sleep(STEP_MS);
    }
    return 'Done';
  });
  server.tool({ name: 'test_reconnection', description: 'Closes its stream before it answers' }, async (_, call) => {
    call.disconnect(100);
    await sleep(2 * STEP_MS);
    return 'Resumed';
  });
  server.tool(
    {
      name: 'test_mirrored_header',
      description: 'Has an argument that is mirrored in a header',
      inputSchema: { type: 'object', properties: { region: { ...string, 'x-mcp-header': 'Region' } } },
    },
    ({ region }) => `Region: ${region}`,
  );
  server.tool(
    { name: 'json_schema_2020_12_tool', description: 'Has a rich schema', inputSchema: contactSchema },
    (args) => JSON.stringify(args),
  );
  server.tool(
    { name: 'test_trigger_tool_change', description: 'Changes the list of tools' },
    toggle(() => server.tool({ name: 'passing_tool', description: 'Comes and goes' }, () => 'Here')),
  );
  server.tool(
    { name: 'test_trigger_prompt_change', description: 'Changes the list of prompts' },
    toggle(() => server.prompt({ name: 'passing_prompt', description: 'Comes and goes' }, () => 'Here')),
  );
}
