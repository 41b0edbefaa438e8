import { expect, it, vi } from 'vitest';
import {
  accept,
  deferred,
  failure,
  LEGACY,
  MODERN,
  NAME_FORM,
  never,
  newServer,
  range,
  sampled,
  sampling,
  say,
  text,
  until,
} from '../../../support/harness.ts';
import type { Setting } from './setting.ts';

export function input({ connect, since }: Setting) {
  it('asks several questions at once, over several rounds, each of them once', async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) => {
      const roots = call.listRoots();
      const first: any = call.sample('first', sampling(1));
      if (!roots || !first) return call.needInput({ kept: [1] });
      const second: any = call.sample('second', sampling(2));
      if (!second) return call.needInput();
      return JSON.stringify([roots.roots, first.content.text, second.content.text, call.state]);
    });
    const sample = vi.fn(async ({ maxTokens }) => sampled(`Sample ${maxTokens}`));
    const listRoots = vi.fn(() => [{ uri: 'file:///a' }]);
    const client = await connect(server, { sample, listRoots });
    expect(JSON.parse(await say(client, 'ask'))).toEqual([
      [{ uri: 'file:///a' }],
      'Sample 1',
      'Sample 2',
      { kept: [1] },
    ]);
    expect(sample).toHaveBeenCalledTimes(2);
    expect(listRoots).toHaveBeenCalledTimes(1);
  });

  it('counts questions that are open together as one round', async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) => {
      const answers = range(12).map((index) => call.sample(`${index}`, sampling()));
      return answers.every(Boolean) ? 'answered' : call.needInput();
    });
    const answer = deferred();
    const sample = vi.fn(() => answer.promise);
    const call = say(await connect(server, { sample }), 'ask');
    await until(() => expect(sample).toHaveBeenCalledTimes(12));
    answer.resolve(sampled(''));
    expect(await call).toBe('answered');
  });

  it('lets prompts and resources ask too', async () => {
    const firstRoot = (_: unknown, call: any) => call.listRoots()?.roots[0].uri ?? call.needInput();
    const server = newServer();
    server.prompt({ name: 'root' }, firstRoot);
    server.resource({ uri: 'a://root', name: 'root' }, firstRoot);
    const client = await connect(server, { listRoots: () => [{ uri: 'file:///a' }] });
    expect((await client.getPrompt({ name: 'root' })).messages[0]!.content).toEqual(text('file:///a'));
    expect((await client.readResource({ uri: 'a://root' })).contents[0]!.text).toBe('file:///a');
  });

  it.for([
    ['a form', '2025-06-18', (call: any) => call.elicit('a', NAME_FORM)?.content.name, 'Ada'],
    [
      'a visit to a URL',
      LEGACY,
      (call: any) => call.elicit('a', { mode: 'url', message: 'Pay', url: 'https://example.com/pay' })?.action,
      'accept',
    ],
    [
      'sampling with tools',
      LEGACY,
      (call: any) => call.sample('a', { ...sampling(), tools: [{ name: 'dig', inputSchema: {} }] })?.content[0].name,
      'dig',
    ],
  ] as const)('asks for %s from %s on, and is refused before', async ([, first, ask, expected]) => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) => ask(call) ?? call.needInput());
    const client = await connect(server, {
      elicitForm: () => accept({ name: 'Ada' }),
      elicitUrl({ url, elicitationId }) {
        expect([url, typeof elicitationId]).toEqual([
          'https://example.com/pay',
          since(MODERN) ? 'undefined' : 'string',
        ]);
        return { action: 'accept' };
      },
      sampleWithTools: ({ tools }) => ({
        ...sampled(''),
        content: [{ type: 'tool_use', id: '1', name: tools![0]!.name, input: {} }],
      }),
    });
    if (since(first)) expect(await say(client, 'ask')).toBe(expected);
    else expect((await failure(say(client, 'ask'))).message).toContain('not negotiated');
  });

  it('names the capability that a client lacks, to the handler and then to the client', async () => {
    const server = newServer();
    let caught: unknown;
    server.tool({ name: 'ask' }, (_, call) => {
      try {
        call.sample('a', sampling());
      } catch (error) {
        caught = error;
        throw error;
      }
    });
    const error = await failure(say(await connect(server), 'ask'));
    expect(caught).toMatchObject({ kind: 'not-negotiated', outcome: 'not-sent', capability: 'sampling' });
    expect(error.message).toMatch(/not negotiated.*sampling/);
    if (since(MODERN)) expect([error.code, error.data]).toEqual([-32021, { requiredCapabilities: { sampling: {} } }]);
  });

  it('lets a server send requests of its own only if there is a handshake', async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) =>
      call.request('acme/double', { value: 2 }).then(JSON.stringify, ({ kind }) => kind),
    );
    const client = await connect(server);
    client.handle('acme/double', ({ value }: any) => ({ value: value * 2 }));
    expect(await say(client, 'ask')).toBe(since(MODERN) ? 'not-negotiated' : '{"value":4}');
  });

  it('tells of changed roots only if there is a handshake', async () => {
    const server = newServer();
    const onChange = vi.fn();
    server.handle('notifications/roots/list_changed', () => void onChange());
    const client = await connect(server, { listRoots: () => [] });
    await client.rootsChanged();
    await client.ping();
    await until(() => expect(onChange).toHaveBeenCalledTimes(since(MODERN) ? 0 : 1));
  });

  it('withdraws an open question when its call is cancelled', async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) => (call.sample('a', sampling()) ? 'answered' : call.needInput()));
    const controller = new AbortController();
    let question: AbortSignal;
    const client = await connect(server, {
      sample(_, call) {
        question = call.signal;
        controller.abort();
        return never();
      },
    });
    expect(await failure(say(client, 'ask', {}, { signal: controller.signal }))).toMatchObject({ kind: 'cancelled' });
    await until(() => expect(question.aborted).toBe(true));
  });
}
