import { expect, it } from 'vitest';
import { failure, newServer, range, text } from '../../../support/harness.ts';
import type { Setting } from './setting.ts';

export function prompts({ connect, since }: Setting) {
  it('lists a prompt, and checks its arguments', async () => {
    const server = newServer();
    server.prompt(
      { name: 'greet', title: 'Greet', arguments: [{ name: 'who', title: 'Who', required: true }, { name: 'how' }] },
      ({ who, how = 'Hello' }) => `${how} ${who}`,
    );
    const client = await connect(server);
    const title = (value: string) => since('2025-06-18') && { title: value };
    expect((await client.listPrompts()).prompts).toEqual([
      {
        name: 'greet',
        ...title('Greet'),
        arguments: [{ name: 'who', ...title('Who'), required: true }, { name: 'how' }],
      },
    ]);
    const { messages } = await client.getPrompt({ name: 'greet', arguments: { who: '' } });
    expect(messages).toEqual([{ role: 'user', content: text('Hello ') }]);

    for (const [params, cause] of [
      [{ name: 'greet' }, 'who'],
      [{ name: 'greet', arguments: { who: 'a', how: 1 } }, 'how'],
      [{ name: 'missing' }, 'missing'],
    ] as any) {
      const error = await failure(client.getPrompt(params));
      expect(error).toMatchObject({ code: -32602, message: expect.stringContaining(cause) });
    }
  });

  it('shapes the content of messages', async () => {
    const link = { type: 'resource_link', uri: 'a://b', name: 'b' } as const;
    const server = newServer();
    server.prompt({ name: 'see' }, async () => ({
      description: 'See',
      messages: [{ role: 'assistant', content: link }],
    }));
    const client = await connect(server);
    expect(await client.getPrompt({ name: 'see' })).toMatchObject({
      description: 'See',
      messages: [{ role: 'assistant', content: since('2025-06-18') ? link : text(expect.stringContaining('a://b')) }],
    });
  });

  it('completes the arguments of prompts and templates, 100 values at most', async () => {
    const server = newServer();
    server.prompt({ name: 'trip', arguments: [{ name: 'city' }, { name: 'day' }] }, () => '', {
      complete: { city: ['Paris', 'Parma', 'Oslo'] },
    });
    server.resourceTemplate({ uriTemplate: 'row://{table}/{id}', name: 'row' }, () => '', {
      complete: { id: async (value, { table = 'any' }) => range(150).map((index) => `${table}-${value}${index}`) },
    });
    const client = await connect(server);
    const complete = async (ref: any, name: string, value: string, context?: any) =>
      (await client.complete({ ref, argument: { name, value }, context })).completion;
    const trip = { type: 'ref/prompt', name: 'trip' };
    expect((await complete(trip, 'city', 'Par')).values).toEqual(['Paris', 'Parma']);
    expect((await complete(trip, 'day', '')).values).toEqual([]);
    expect(await failure(complete({ ...trip, name: 'missing' }, 'city', ''))).toMatchObject({ code: -32602 });

    const context = since('2025-06-18') ? { arguments: { table: 'users' } } : undefined;
    expect(await complete({ type: 'ref/resource', uri: 'row://{table}/{id}' }, 'id', 'x', context)).toEqual({
      values: range(100).map((index) => `${context ? 'users' : 'any'}-x${index}`),
      total: 150,
      hasMore: true,
    });
  });
}
