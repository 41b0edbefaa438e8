import * as v2 from '@modelcontextprotocol/client';
import { StdioClientTransport as V2Stdio } from '@modelcontextprotocol/client/stdio';
import { Client as V1Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as V1Stdio } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as V1Http } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import * as v1Types from '@modelcontextprotocol/sdk/types.js';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { mounted, mountNames } from './mounts.ts';
import { commandFor, soon } from './processes.ts';

const MODERN = '2026-07-28';
const info = { name: 'official', version: '1.0.0' };
const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };

const v1 = {
  make: () => new V1Client(info, { capabilities }),
  Stdio: V1Stdio,
  Http: V1Http,
  // It takes a method's schema in place of its name.
  key: (method) => Object.values<any>(v1Types).find((schema) => schema?.shape?.method?.value === method),
  call: (client, params, options) => client.callTool(params, undefined, options),
};
const v2In = (mode) => ({
  make: () => new v2.Client(info, { capabilities, versionNegotiation: { mode } }),
  Stdio: V2Stdio,
  Http: v2.StreamableHTTPClientTransport,
  key: (method) => method,
  call: (client, params, options) => client.callTool(params, options),
});
const CLIENTS = [
  ['v1', v1, false],
  ['v2 with a handshake', v2In('legacy'), false],
  ['v2 that detects the era', v2In('auto'), true],
] as const;

describe.each(['stdio', ...mountNames])('our server on %s', (way) => {
  const target = way === 'stdio' ? undefined : mounted(way);

  describe.each(CLIENTS)('the official client %s', (_, sdk, isModern) => {
    const client: any = sdk.make();
    const errors: Error[] = [];
    const call = (name, args?, options?) => sdk.call(client, { name, arguments: args }, options);
    const textOf = async (name, args?) => (await call(name, args)).content[0].text;
    const heard = (method) => {
      const all: unknown[] = [];
      client.setNotificationHandler(sdk.key(method), ({ params }) => void all.push(params ?? {}));
      return all;
    };

    beforeAll(async () => {
      client.setRequestHandler(sdk.key('elicitation/create'), ({ params }) =>
        params.mode === 'url' ? { action: 'decline' } : { action: 'accept', content: { name: params.message } },
      );
      client.setRequestHandler(sdk.key('roots/list'), () => ({ roots: [{ uri: 'file:///work' }] }));
      client.setRequestHandler(sdk.key('sampling/createMessage'), ({ params }) => ({
        role: 'assistant',
        model: 'parrot',
        content: params.messages[0].content,
      }));
      client.onerror = (error) => errors.push(error);
      await client.connect(target ? new sdk.Http(new URL(target.url)) : new sdk.Stdio(commandFor('keel')));
    });
    afterEach(() => expect(errors.splice(0)).toEqual([]));
    afterAll(() => client.close());

    test('connects in the right era', () => {
      expect(client.getServerVersion()).toMatchObject({ name: 'reference', title: 'Reference' });
      expect(client.getInstructions()).toBe('For transcripts.');
      expect(client.getNegotiatedProtocolVersion?.() === MODERN).toBe(isModern);
    });

    test('lists tools over several pages, and calls them', async () => {
      const names: string[] = [];
      let cursor;
      do {
        const page = await client.listTools(cursor && { cursor });
        names.push(...page.tools.map(({ name }) => name));
        cursor = page.nextCursor;
      } while (cursor);
      expect([names.length, names[0], names.at(-1)]).toEqual([21, 'echo', 'held']);
      expect(await textOf('echo', { text: 'é 😀' })).toBe('é 😀');
      expect((await call('add', { a: 1, b: 2 })).structuredContent).toEqual({ sum: 3 });
      expect((await call('primes')).structuredContent).toEqual(isModern ? [2, 3, 5] : undefined);
      const types = (await call('gallery')).content.map(({ type }) => type);
      expect(types).toEqual(['text', 'image', 'audio', 'resource', 'resource', 'resource_link']);
    });

    test('understands failures', async () => {
      expect(await call('fail')).toMatchObject({ isError: true, content: [{ text: 'Out of stock' }] });
      expect(await call('echo', { text: 5 })).toMatchObject({ isError: true });
      await expect(call('absent')).rejects.toMatchObject({ code: -32602 });
      await expect(client.readResource({ uri: 'note://absent' })).rejects.toThrow(/not found/);
    });

    test('reads resources, gets prompts and completes', async () => {
      expect((await client.listResources()).resources).toHaveLength(2);
      expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(1);
      expect((await client.readResource({ uri: 'note://items/a%20b' })).contents[0].text).toBe('Item a b');
      expect((await client.readResource({ uri: 'note://logo' })).contents[0].blob).toBe('AAEC');
      expect((await client.listPrompts()).prompts).toHaveLength(2);
      const { messages } = await client.getPrompt({ name: 'review', arguments: { code: 'x' } });
      expect(messages[0].content.text).toBe('Review x in any language');
      const ref = { type: 'ref/prompt', name: 'review' };
      const { completion } = await client.complete({ ref, argument: { name: 'language', value: 'p' } });
      expect(completion.values).toEqual(['python', 'perl']);
    });

    test('answers questions', async () => {
      expect(await textOf('greet')).toBe('Hello, Your name?');
      expect(await textOf('visit')).toBe('Visit: decline');
      expect(await textOf('together')).toBe('file:///work A poem');
      expect(await textOf('in-turn')).toBe('file:///work A poem on file:///work');
    });

    test('gets logs at its level', async () => {
      const logs = heard('notifications/message');
      if (!isModern) await client.setLoggingLevel('info');
      await sdk.call(client, { name: 'log', _meta: isModern ? { 'io.modelcontextprotocol/logLevel': 'info' } : {} });
      await soon(() => logs).toMatchObject([{ level: 'info' }, { level: 'error' }]);
    });

    // The call is held open because v1 on stdio drops progress that it reads in one chunk with the result.
    test('gets progress', async () => {
      const reports: number[] = [];
      const result = call('hold', {}, { onprogress: ({ progress }) => reports.push(progress) });
      await soon(() => reports).toEqual([1, 2]);
      expect(await textOf('held', { finish: true })).toBe('Running');
      expect((await result).content[0].text).toBe('Finished');
    });

    test('cancels, and the handler learns of it', async () => {
      const controller = new AbortController();
      const onprogress = ({ progress }) => progress === 2 && controller.abort('Enough');
      await expect(call('hold', {}, { signal: controller.signal, onprogress })).rejects.toThrow('Enough');
      await soon(() => textOf('held')).toBe('Cancelled');
    });

    test('hears of changes', async () => {
      const uri = 'note://readme';
      const [lists, updates] = [heard('notifications/tools/list_changed'), heard('notifications/resources/updated')];
      const subscription = isModern && (await client.listen({ toolsListChanged: true, resourceSubscriptions: [uri] }));
      if (!isModern) await client.subscribeResource({ uri });
      await call('announce', { list: 'tools', uri });
      await soon(() => ({ lists, updates })).toMatchObject({ lists: [{}], updates: [{ uri }] });
      await (isModern ? subscription.close() : client.unsubscribeResource({ uri }));
    });
  });
});
