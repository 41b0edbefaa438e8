// Compiled, never run. A type that is wrong fails `same`, and a mistake that is let through leaves its directive unused.
import {
  type CallToolResult,
  type Client,
  defineMethod,
  type ListRootsResult,
  type SampleResult,
  Server,
} from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';
import { z } from 'zod';

type Flat<T> = { [Key in keyof T]: T[Key] };
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function same<Actual, Expected>(proof: Same<Actual, Expected>): string;

const server = new Server<{ tenant: string }>({ name: 'a', version: '1' });
declare const client: Client;

// Arguments
server.tool(
  {
    name: 'json',
    inputSchema: {
      type: 'object',
      properties: {
        text: { type: 'string' },
        count: { type: 'integer' },
        mode: { enum: ['fast', 'slow'] },
        tags: { type: 'array', items: { type: 'string' } },
        note: { type: ['string', 'null'] },
        place: { type: 'object', properties: { x: { type: 'number' } }, required: ['x'] },
      },
      required: ['text', 'place'],
    },
  },
  (args) => {
    // @ts-expect-error There is no such argument.
    args.missing;
    type Expected = {
      text: string;
      place: { x: number };
      count?: number;
      mode?: 'fast' | 'slow';
      tags?: string[];
      note?: string | null;
    };
    return same<typeof args, Expected>(true);
  },
);
const zodInput = z.object({ times: z.number().default(1), length: z.string().transform((text) => text.length) });
server.tool({ name: 'zod', inputSchema: zodInput }, (args) =>
  same<typeof args, { times: number; length: number }>(true),
);
// @ts-expect-error The handler wants another type than the schema gives.
server.tool({ name: 'zod', inputSchema: zodInput }, (args: { times: string }) => args.times);

// Results
const outputSchema = { type: 'object', properties: { sum: { type: 'number' } }, required: ['sum'] } as const;
server.tool({ name: 'a', outputSchema }, async () => ({ structuredContent: { sum: 1 } }));
server.tool({ name: 'a', outputSchema }, () => ({ content: [{ type: 'text', text: 'No' }], isError: true }));
server.tool({ name: 'a' }, () => ({ content: [{ type: 'image', data: '', mimeType: 'image/png' }] }));
server.tool({ name: 'a' }, () => {});
// @ts-expect-error The sum is no number.
server.tool({ name: 'a', outputSchema }, () => ({ structuredContent: { sum: '1' } }));
// @ts-expect-error The sum is no number.
server.tool({ name: 'a', outputSchema: z.object({ sum: z.number() }) }, async () => ({
  structuredContent: { sum: '1' },
}));
// @ts-expect-error Text does not satisfy an output schema.
server.tool({ name: 'a', outputSchema }, () => 'one');
// @ts-expect-error An image needs its mimeType.
server.tool({ name: 'a' }, () => ({ content: [{ type: 'image', data: '' }] }));
// @ts-expect-error A number is no result.
server.tool({ name: 'a' }, () => 1);

// Templates and prompts
server.resourceTemplate({ uriTemplate: 'a://{id}{?query,tags*}', name: 'a' }, (params) =>
  same<Flat<typeof params>, { id: string; query?: string; tags?: string[] }>(true),
);
server.resourceTemplate({ uriTemplate: 'a://{id}', name: 'a' }, (params) => same<typeof params, { id: number }>(true), {
  params: z.object({ id: z.coerce.number() }),
});
// @ts-expect-error The template has no such variable.
server.resourceTemplate({ uriTemplate: 'a://{id}', name: 'a' }, ({ other }) => other);
// @ts-expect-error A number is no content.
server.resource({ uri: 'a://b', name: 'a' }, () => 1);
server.prompt({ name: 'a', arguments: [{ name: 'who', required: true }, { name: 'how' }] }, (args) =>
  same<Flat<typeof args>, { who: string; how?: string }>(true),
);
// @ts-expect-error The prompt has no such argument.
server.prompt({ name: 'a', arguments: [{ name: 'who' }] }, ({ other }) => other);

// Answers and context
server.tool({ name: 'ask' }, (_, call) => {
  const json = call.elicit('a', {
    message: '?',
    requestedSchema: { type: 'object', properties: { age: { type: 'number' } }, required: ['age'] },
  });
  const zod = call.elicit('b', { message: '?', requestedSchema: z.object({ sure: z.boolean() }) });
  const sample = call.sample('c', { messages: [], maxTokens: 1 });
  const roots = call.listRoots();
  // @ts-expect-error There may be no answer yet.
  json.action;
  if (!json || !zod) return call.needInput();
  // @ts-expect-error The user may have declined.
  json.content.age;
  if (json.action !== 'accept' || zod.action !== 'accept') return 'Declined';
  same<typeof json.content, { age: number }>(true);
  same<typeof zod.content, { sure: boolean }>(true);
  same<[typeof sample, typeof roots], [SampleResult | undefined, ListRootsResult | undefined]>(true);
  return same<typeof call.context, { tenant: string }>(true);
});
serveStdio(server, { context: { tenant: 'a' } });
// @ts-expect-error The context has another type.
serveStdio(server, { context: { tenant: 1 } });

// Methods of one's own, and the client
const search = defineMethod<{ query: string }, { hits: string[] }>({ method: 'acme/search' });
server.handle(search, (params) => ({ hits: [same<typeof params, { query: string }>(true)] }));
// @ts-expect-error The hits are not strings.
server.handle(search, () => ({ hits: [1] }));
const found = await client.request(search, { query: 'a' });
same<typeof found, { hits: string[] }>(true);
// @ts-expect-error The query is no string.
client.request(search, { query: 1 });
const result = await client.callTool({ name: 'a' });
same<typeof result, CallToolResult>(true);
// @ts-expect-error A prompt's arguments are strings.
client.getPrompt({ name: 'a', arguments: { count: 1 } });

// A key that would be dropped fails the type check, and a field of the wire passes.
const strict = new Server({ name: 'strict', version: '1' });
// @ts-expect-error
strict.tool({ name: 'a', parameters: { type: 'object' } }, () => '');
// @ts-expect-error
strict.tool({ name: 'b', scopes: ['admin'] }, () => '');
// @ts-expect-error
strict.tool({ name: 'c' }, () => '', { scope: ['admin'] });
strict.tool({ name: 'd', execution: { taskSupport: 'optional' } }, () => '', { 'acme/cost': 1 });
