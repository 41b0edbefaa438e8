import { Client, connectInMemory, Server } from 'mcp-keel';
import { agentTools } from 'mcp-keel/agents';
import { expect, onTestFinished, test } from 'vitest';

async function toolsOf(handlers: Record<string, (args: any, call: any) => any>, options = {}) {
  const server = new Server({ name: 's', version: '1' });
  for (const [name, handler] of Object.entries(handlers)) server.tool({ name }, handler);
  const client = await connectInMemory(server, new Client({ name: 'c', version: '1' }));
  onTestFinished(() => client.close());
  return agentTools(client, options);
}

test('names fit model APIs and stay distinct, and each still calls its own tool', async () => {
  const long = 'x'.repeat(64);
  const names = ['a.b', 'a_b', 'a_b_2', `${long}1`, `${long}2`, 'a-b'];
  const tools = await toolsOf(Object.fromEntries(names.map((name) => [name, () => name])));
  expect(tools.map(({ name }) => name)).toEqual(['a_b_3', 'a_b', 'a_b_2', long, `${long.slice(2)}_4`, 'a-b_5']);
  expect(await Promise.all(tools.map(async ({ run }) => (await run({})).text))).toEqual(names);
  expect(await toolsOf({ a: () => '' }, { prefix: 'My shop' })).toMatchObject([
    { name: 'My_shop_a', description: '', inputSchema: { type: 'object', properties: {}, required: [] } },
  ]);
});

test('a result becomes text with no Base64 in it', async () => {
  const image = { type: 'image', mimeType: 'image/png', data: 'AAAA' };
  const content = [
    { type: 'text', text: 'Found' },
    image,
    { type: 'resource_link', uri: 'a://1', name: 'one' },
    { type: 'resource', resource: { uri: 'a://2', text: 'two' } },
    { type: 'resource', resource: { uri: 'a://3', blob: 'AAAA' } },
  ];
  const [mixed] = await toolsOf({ mixed: () => ({ content }) });
  expect(await mixed!.run({})).toMatchObject({
    text: 'Found\n[image: image/png]\n[link: a://1]\ntwo\n[resource: a://3]',
    images: [image],
  });
  const terse = {
    listTools: async () => ({ tools: [{ name: 'a' }] }),
    callTool: async () => ({ content: [], structuredContent: { n: 1 } }),
  };
  expect((await (await agentTools(terse as any))[0]!.run({})).text).toBe('{"n":1}');
});

test("a tool's failure rejects with its text, and a signal cancels a call", async () => {
  const result = { content: [{ type: 'text', text: 'Sold out' }], isError: true };
  const [fails, waits] = await toolsOf({
    fails: () => result,
    waits: (_, call) => new Promise((resolve) => call.signal.addEventListener('abort', () => resolve(''))),
  });
  await expect(fails!.run({})).rejects.toMatchObject({ message: 'Sold out', cause: result });
  const stop = new AbortController();
  const waiting = waits!.run({}, { signal: stop.signal });
  stop.abort();
  await expect(waiting).rejects.toMatchObject({ kind: 'cancelled' });
});
