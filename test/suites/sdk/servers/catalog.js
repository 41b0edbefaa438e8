// What a server can register, in the calls that v1 and v2 share. The tests run it on both engines and compare.
const text = (value) => ({
  content: [{ type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) }],
});

export function fill(server, { z, ResourceTemplate, completable, CodedError, UrlElicitationRequiredError }) {
  const point = z.object({ x: z.number(), y: z.number().default(0) }).describe('A point');
  server.registerTool(
    'shapes',
    {
      title: 'Shapes',
      description: 'Takes many kinds of value',
      inputSchema: {
        from: point,
        to: point.optional(),
        tags: z
          .array(z.enum(['a', 'b']))
          .max(2)
          .default([]),
        either: z.union([z.string(), z.number()]).nullable().optional(),
        shout: z
          .string()
          .transform((word) => word.toUpperCase())
          .optional(),
        slow: z
          .string()
          .refine(async (word) => word !== 'no', 'Not that word')
          .optional(),
      },
      annotations: { readOnlyHint: true },
      _meta: { 'acme/cost': 1 },
    },
    (args) => text(args),
  );
  server.registerTool('bare', {}, (...args) => text(`${args.length} argument`));
  server.registerTool('empty', { inputSchema: {} }, (...args) => text([args.length, args[0]]));
  server.registerTool('strict', { inputSchema: z.object({ a: z.string() }).strict() }, (args) => text(args));
  const either = z.union([z.object({ a: z.string() }), z.object({ b: z.number() })]);
  server.registerTool('union', { inputSchema: either }, (args) => text(args));
  server.registerTool(
    'returns',
    { inputSchema: { result: z.any() }, outputSchema: { sum: z.number(), unit: z.string().default('m') } },
    async ({ result }) => result,
  );
  server.registerTool('relays', { inputSchema: { result: z.any() } }, ({ result }) => result);
  const failures = {
    plain: () => new Error('The disk is full'),
    text: () => 'Only a string',
    coded: () => new CodedError(-32602, 'Out of range', { limit: 3 }),
    system: () => Object.assign(new Error('No such file'), { code: 'ENOENT' }),
    url: () =>
      new UrlElicitationRequiredError([
        { mode: 'url', message: 'Sign in', url: 'https://example.com', elicitationId: '1' },
      ]),
  };
  const fail = ({ how }) => {
    throw failures[how]();
  };
  server.registerTool('fails', { inputSchema: { how: z.string() } }, fail);
  server.registerPrompt('fails', { argsSchema: { how: z.string() } }, fail);
  const hidden = server.registerTool('hidden', {}, () => text('found'));
  hidden.disable();
  server.registerTool('reveal', {}, () => {
    hidden.update({ name: 'shown', description: 'Now here', enabled: true });
    return text('done');
  });

  const contents = (uri, value) => ({ contents: [{ uri: uri.href, text: JSON.stringify(value) }] });
  server.registerResource('readme', 'notes://readme', { title: 'Read me', mimeType: 'text/plain' }, (uri) =>
    contents(uri, 'hi'),
  );
  server.registerResource('off', 'notes://off', {}, (uri) => contents(uri, 'off')).disable();
  const list = () => ({ resources: [{ uri: 'notes://by/ann/1', name: 'first', description: 'Its own' }] });
  const complete = { user: (typed) => Array.from({ length: 120 }, (_, index) => `${typed}${index}`) };
  const byUser = new ResourceTemplate('notes://by/{user}/{id}', { list, complete });
  server.registerResource('note', byUser, { title: 'A note', description: 'Shared', mimeType: 'text/plain' }, contents);
  for (const template of ['files:///{+path}', 'find://all{?q,limit}', 'many://x/{ids*}']) {
    server.registerResource(template, new ResourceTemplate(template, { list: undefined }), {}, contents);
  }

  const message = (value) => ({ messages: [{ role: 'user', content: text(value).content[0] }] });
  const team = completable(z.string().describe('Which team'), (typed, context) => [
    `${typed}!`,
    JSON.stringify(context) ?? 'none',
  ]);
  const argsSchema = {
    team,
    tone: z.string().optional(),
    size: z.string().default('s'),
    mood: completable(z.string(), () => ['calm']).optional(),
  };
  server.registerPrompt('greet', { title: 'Greet', description: 'Says hello', argsSchema }, (args) => message(args));
  server.registerPrompt('plain', {}, (...args) => message(`${args.length} argument`));
}
