// Uses every feature, with every field of the newest revision, so that all of the shaping has work to do.

import * as keel from 'mcp-keel';
import { hasHandshake } from 'mcp-keel/extend';
import { type Recorded, recording } from 'mcp-keel/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { referenceServer } from '../../support/reference-server.js';

const _meta = { 'example.com/tag': 1.5 };
const icons = [{ src: 'https://example.com/icon.svg', sizes: ['any'], theme: 'dark' }];
const annotations = { audience: ['assistant'], priority: 1, lastModified: '2025-01-01T00:00:00Z' };
const text = { type: 'text', text: 'Words', annotations, _meta };
const image = { type: 'image', data: 'AAEC', mimeType: 'image/png', annotations, _meta };
const audio = { type: 'audio', data: 'AAEC', mimeType: 'audio/wav', annotations, _meta };
const toolUse = { type: 'tool_use', id: 'use-1', name: 'clock', input: {} };
const choices = [{ const: 'a', title: 'A' }];

const questions = {
  'rich-sampling': (call) =>
    call.sample('q', {
      messages: [{ role: 'user', content: [text, image, audio], _meta }],
      maxTokens: 10,
      systemPrompt: 'Be brief',
      includeContext: 'thisServer',
      temperature: 0.5,
      stopSequences: ['.'],
      metadata: { weight: 0.5, none: null },
      modelPreferences: { hints: [{ name: 'small' }], costPriority: 0.2 },
      _meta,
    }),
  'tool-results': (call) =>
    call.sample('q', {
      messages: [
        { role: 'assistant', content: [toolUse] },
        { role: 'user', content: [{ type: 'tool_result', toolUseId: 'use-1', content: [text] }] },
      ],
      maxTokens: 10,
      tools: [{ name: 'clock', inputSchema: { type: 'object' } }],
      toolChoice: { mode: 'auto' },
    }),
  'plain-fields': (call) =>
    call.elicit('q', {
      mode: 'form',
      message: 'Fill in',
      requestedSchema: {
        $schema: 'https://json-schema.org/draft/2020-12/schema',
        type: 'object',
        properties: {
          mail: { type: 'string', title: 'Mail', format: 'email', minLength: 3, default: 'a@example.com' },
          score: { type: 'number', minimum: 0, default: 95.5 },
          count: { type: 'integer', default: 2 },
          plain: { type: 'string', enum: ['a'], default: 'a' },
          named: { type: 'string', enum: ['a'], enumNames: ['A'] },
          titled: { type: 'string', oneOf: choices },
        },
      },
      _meta,
    }),
  'zod-fields': (call) =>
    call.elicit('q', { message: 'Fill in', requestedSchema: z.object({ sure: z.boolean().default(true) }) }),
  'multiple-choice': (call) =>
    call.elicit('q', {
      message: 'Choose',
      requestedSchema: {
        type: 'object',
        properties: {
          plain: { type: 'array', items: { type: 'string', enum: ['a'] }, default: ['a'] },
          titled: { type: 'array', items: { anyOf: choices } },
        },
      },
    }),
};

/** The tools that ask, and the first revision that can carry their questions. */
const ASKING_SINCE = {
  together: '2024-11-05',
  'in-turn': '2024-11-05',
  'rich-sampling': '2024-11-05',
  greet: '2025-06-18',
  pick: '2025-06-18',
  'plain-fields': '2025-06-18',
  'zod-fields': '2025-06-18',
  'multiple-choice': '2025-11-25',
  'tool-results': '2025-11-25',
  visit: '2025-11-25',
};

export function fullServer() {
  const server = referenceServer(keel, { onError() {} });
  for (const [name, ask] of Object.entries(questions)) {
    server.tool({ name }, (_, call) => (ask(call) ? 'Answered' : call.needInput()));
  }
  server.tool(
    { name: 'zod', inputSchema: z.object({ a: z.number().optional() }), outputSchema: z.object({ b: z.number() }) },
    () => ({ content: [text, image, audio], structuredContent: { b: 1 }, _meta }),
  );
  server.tool({ name: 'ping-back' }, async (_, call) => void (await call.request('ping')));
  server.resource({ uri: 'note://bytes', name: 'bytes', size: 2, description: 'Two' }, () => new Uint8Array([1, 2]));
  server.resource({ uri: 'note://asks', name: 'asks' }, (_, call) => (call.listRoots() ? 'Read' : call.needInput()));
  server.resourceTemplate({ uriTemplate: 'note://all{/path*}', name: 'all', annotations, _meta }, () => 'Any');
  server.prompt({ name: 'asks' }, (_, call) => (call.listRoots() ? 'Got' : call.needInput()));
  return server;
}

/** Runs the scenario, and gives all that crossed the wire. `closeServer` ends the server's side gracefully. */
export async function runScenario(
  revision: keel.RevisionId,
  transport: keel.Transport,
  closeServer: () => Promise<void>,
) {
  const exchange: Recorded[] = [];
  const client = new keel.Client(
    { name: 'app', version: '1.0.0', title: 'App', description: 'An app', websiteUrl: 'https://example.com', icons },
    {
      revisions: [revision],
      onLog() {},
      listRoots: () => [{ uri: 'file:///work', name: 'Work', _meta }],
      elicitUrl: () => ({ action: 'accept' }),
      elicitForm: ({ message }) => ({ action: 'accept', content: message === 'Your name?' ? { name: 'Ada' } : {} }),
      sampleWithTools: ({ tools, systemPrompt }) => ({
        role: 'assistant',
        model: 'small',
        content: tools ? [toolUse] : systemPrompt ? audio : text,
      }),
    },
  );
  await client.connect(recording(transport, exchange));
  await client.ping();
  await client.setLogLevel('debug');
  await Promise.all([client.listTools(), client.listPrompts(), client.listResources(), client.listResourceTemplates()]);
  for (const name of ['primes', 'gallery', 'fail', 'crash', 'count', 'log', 'zod']) {
    await client.callTool({ name, _meta }, { onProgress() {} });
  }
  for (const [name, since] of Object.entries(ASKING_SINCE)) {
    const outcome = await client.callTool({ name }).then(
      ({ isError }) => (isError ? 'failed' : 'ok'),
      ({ kind }) => kind,
    );
    expect(outcome, name).toBe(revision >= since ? 'ok' : 'protocol');
  }
  if (hasHandshake(revision)) await client.callTool({ name: 'ping-back' });
  for (const name of ['gallery', 'asks']) await client.getPrompt({ name });
  for (const path of ['readme', 'logo', 'bytes', 'asks', 'all/a/b'])
    await client.readResource({ uri: `note://${path}` });
  await expect(client.readResource({ uri: 'note://absent' })).rejects.toMatchObject({ kind: 'protocol' });
  await client.complete({
    ref: { type: 'ref/prompt', name: 'review', title: 'Review' },
    argument: { name: 'code', value: '' },
    context: { arguments: { language: 'rust' } },
  });
  await client.rootsChanged();
  await expect(client.callTool({ name: 'wait' }, { timeout: 20 })).rejects.toMatchObject({ kind: 'timeout' });
  await client.callTool({ name: 'release' });

  const changes: unknown[] = [];
  const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
  await client.listen(lists, (change) => changes.push(change));
  const watching = await client.listen({ resourceSubscriptions: ['note://readme'] }, (change) => changes.push(change));
  for (const args of [{ list: 'tools' }, { list: 'prompts' }, { list: 'resources', uri: 'note://readme' }]) {
    await client.callTool({ name: 'announce', arguments: args });
  }
  await expect.poll(() => changes.length).toBe(4);
  await watching.close();
  await closeServer();
  // The server's last words are still on their way.
  await new Promise((resolve) => setTimeout(resolve, 20));
  await client.close();
  return exchange;
}
