// Runs the code of docs/agents.md. Each model is a script: it calls two tools, and then answers.
import { readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import { setTracingDisabled } from '@openai/agents';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents/testing';
import { MockLanguageModelV3 } from 'ai/test';
import { AIMessage, fakeModel } from 'langchain';
import { Client, connectInMemory, Server, ToolError } from 'mcp-keel';
import { agentTools } from 'mcp-keel/agents';
import { expect, onTestFinished, test, vi } from 'vitest';
import { snippets } from '../../support/snippets.ts';

setTracingDisabled(true);
for (const name of ['LANGSMITH_TRACING', 'LANGCHAIN_TRACING_V2']) vi.stubEnv(name, 'false');

const sections = readFileSync('docs/agents.md', 'utf8').split(/^#+ /m).slice(1);
const code = snippets(
  'agents',
  Object.fromEntries(sections.map((text) => [text.split('\n')[0], /```ts\n(.*?)```/s.exec(text)![1]])),
);

const CALLS = [
  { id: 'a', name: 'shop_stock_count', args: { item: 'tea' } },
  { id: 'b', name: 'shop_order', args: {} },
];
const ANSWER = 'There is tea, but the shop is shut';

/** For each framework: its model, and what that model was sent on each turn. */
const MODELS = {
  'Vercel AI SDK'() {
    const turn = (unified: string, content: object[]) => ({
      content,
      finishReason: { unified },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    });
    const turns = [
      turn(
        'tool-calls',
        CALLS.map(({ id, name, args }) => ({
          type: 'tool-call',
          toolCallId: id,
          toolName: name,
          input: JSON.stringify(args),
        })),
      ),
      turn('stop', [{ type: 'text', text: ANSWER }]),
    ];
    const model = new MockLanguageModelV3({ doGenerate: async () => turns.shift() as any });
    return { model, sent: () => model.doGenerateCalls };
  },
  'OpenAI Agents'() {
    const calls = CALLS.map(({ id, name, args }) => functionCall(name, args, { callId: id }));
    const model = new ScriptedModel([calls, [assistantMessage(ANSWER)]]);
    return { model, sent: () => model.calls.map(({ request }) => request) };
  },
  LangChain() {
    const model = fakeModel().respondWithTools(CALLS).respond(new AIMessage(ANSWER));
    const bound = vi.spyOn(model, 'bindTools');
    const tools = () =>
      bound.mock.calls[0]![0].map(({ name, description, schema }: any) => ({ name, description, schema }));
    return { model, sent: () => model.calls.map(({ messages }) => ({ messages, tools: tools() })) };
  },
  'Anthropic SDK'() {
    const turns = [
      {
        stop_reason: 'tool_use',
        content: CALLS.map(({ id, name, args }) => ({ type: 'tool_use', id, name, input: args })),
      },
      { stop_reason: 'end_turn', content: [{ type: 'text', text: ANSWER }] },
    ];
    const bodies: unknown[] = [];
    const fetch = async (_url, { body }: any) => {
      bodies.push(JSON.parse(body));
      return Response.json({ id: 'm', type: 'message', role: 'assistant', usage: {}, ...turns.shift() });
    };
    return { model: { api: new Anthropic({ apiKey: 'none', fetch }), model: 'scripted' }, sent: () => bodies };
  },
};

test('the page type-checks, and has a section for each framework', () => {
  expect(code.typeCheck()).toEqual({ status: 0, output: '' });
  expect(sections.slice(1).map((text) => text.split('\n')[0])).toEqual(Object.keys(MODELS));
});

test.each(Object.entries(MODELS))('%s shows its model the tools, a result and a failure', async (name, script) => {
  const server = new Server({ name: 'shop', version: '1' });
  const inputSchema = {
    type: 'object',
    properties: { item: { type: 'string' }, size: { type: 'number' } },
    required: ['item'],
  };
  server.tool({ name: 'stock.count', description: 'Counts an item', inputSchema }, ({ item }: any) => `12 of ${item}`);
  server.tool({ name: 'order' }, () => {
    throw new ToolError('Closed on Sundays');
  });
  const client = await connectInMemory(server, new Client({ name: 'agent', version: '1' }));
  onTestFinished(() => client.close());

  const { model, sent } = script();
  const { ask } = await code.load(name);
  expect(await ask(model, await agentTools(client, { prefix: 'shop' }), 'Get me tea')).toBe(ANSWER);
  const [first, second] = sent().map((request) => JSON.stringify(request));
  for (const part of ['Get me tea', '"shop_stock_count"', 'Counts an item', '"required":["item"]'])
    expect(first).toContain(part);
  for (const part of ['12 of tea', 'Closed on Sundays']) expect(second).toContain(part);
});
