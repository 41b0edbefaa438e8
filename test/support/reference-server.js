// The server that spec-fixtures/ assumes. It imports nothing and uses ES2022 alone, so that any runtime can load it.

const icons = [{ src: 'https://example.com/icon.png', mimeType: 'image/png' }];
const _meta = { 'example.com/tag': 'a' };
const annotations = { audience: ['user'], priority: 0.5, lastModified: '2025-01-01T00:00:00Z' };
const text = (value) => ({ type: 'text', text: value });
const object = (properties, required = Object.keys(properties)) => ({ type: 'object', properties, required });
const string = { type: 'string' };
const number = { type: 'number' };

const gallery = [
  { type: 'text', text: 'A gallery', annotations, _meta },
  { type: 'image', data: 'AAEC', mimeType: 'image/png' },
  { type: 'audio', data: 'AwQF', mimeType: 'audio/wav' },
  { type: 'resource', resource: { uri: 'note://readme', mimeType: 'text/plain', text: 'Read me', _meta } },
  { type: 'resource', resource: { uri: 'note://logo', mimeType: 'image/png', blob: 'AAEC' } },
  { type: 'resource_link', uri: 'note://readme', name: 'readme', title: 'Read me', icons },
];
const sampling = (prompt) => ({ messages: [{ role: 'user', content: text(prompt) }], maxTokens: 50 });

/**
 * Makes a new reference server.
 *
 * @param keel The exports of `mcp-keel`, or of `mcp-keel/core` if `options` has a `validator`.
 * @param options More options for the server. `runtime` must bring what the globals lack.
 */
export function referenceServer(keel, options = {}) {
  const server = new keel.Server(
    { name: 'reference', version: '1.0.0', title: 'Reference', websiteUrl: 'https://example.com', icons },
    { instructions: 'For transcripts.', capabilities: { logging: {} }, pageSize: 10, ...options },
  );
  addPlainTools(server, keel);
  addTimingTools(server);
  addAskingTools(server);
  addResources(server);
  addPrompts(server);
  return server;
}

function addPlainTools(server, { ToolError }) {
  server.tool(
    {
      name: 'echo',
      title: 'Echo',
      description: 'Repeats a text',
      inputSchema: object({ text: string }),
      annotations: { readOnlyHint: true },
      icons,
      _meta,
    },
    (args) => args.text,
  );
  server.tool(
    { name: 'add', inputSchema: object({ a: number, b: number }), outputSchema: object({ sum: number }) },
    ({ a, b }) => ({ structuredContent: { sum: a + b } }),
  );
  server.tool({ name: 'primes', outputSchema: { type: 'array', items: number } }, () => ({
    structuredContent: [2, 3, 5],
  }));
  server.tool({ name: 'gallery' }, () => ({ content: gallery }));
  server.tool({ name: 'fail', outputSchema: object({ sum: number }) }, () => {
    throw new ToolError('Out of stock');
  });
  server.tool({ name: 'crash' }, () => {
    throw new Error('A secret of the server');
  });
  server.tool({ name: 'constructor' }, (args) => `Arguments: ${Object.keys(args).sort().join(' ')}`.trim());
  server.tool({ name: 'unwritable' }, ({ kind }) => {
    const result = { content: [] };
    const toJSON = () => {
      throw new Error('Not writable');
    };
    result.extra = { cycle: result, bigint: 1n, toJSON: { toJSON } }[kind];
    return result;
  });
}

function addTimingTools(server) {
  server.tool({ name: 'count' }, (_, call) => {
    for (const step of [1, 2, 2, 1, 2.5]) call.progress(step, 3, `At ${step}`);
    return 'Counted';
  });
  server.tool({ name: 'log' }, (_, call) => {
    for (const level of ['debug', 'info', 'error']) call.log(level, { said: level }, 'reference');
    return 'Logged';
  });
  // `wait` pays no heed to cancellation, so that the engine has late progress and a late answer to drop.
  const waiting = [];
  server.tool({ name: 'wait' }, async (_, call) => {
    await new Promise((resolve) => waiting.push(resolve));
    call.progress(1);
    return 'Waited';
  });
  server.tool({ name: 'release' }, () => {
    for (const resolve of waiting.splice(0)) resolve();
    return 'Released';
  });
  server.tool({ name: 'announce' }, ({ list, uri }) => {
    if (list) server.listChanged(list);
    if (uri) server.resourceUpdated(uri);
    return 'Announced';
  });
}

function addAskingTools(server) {
  server.tool({ name: 'greet' }, (_, call) => {
    const who = call.elicit('who', { message: 'Your name?', requestedSchema: object({ name: string }) });
    if (!who) return call.needInput();
    return who.action === 'accept' ? `Hello, ${who.content.name}` : `No name: ${who.action}`;
  });
  server.tool({ name: 'pick' }, (_, call) => {
    const colour = { type: 'string', oneOf: [{ const: 'r', title: 'Red' }], default: 'r' };
    const requestedSchema = object({ colour, sure: { type: 'boolean', default: true } }, []);
    const picked = call.elicit('pick', { message: 'Which colour?', requestedSchema });
    return picked ? `Picked ${picked.content?.colour} ${picked.content?.sure}` : call.needInput();
  });
  server.tool({ name: 'visit' }, (_, call) => {
    const visit = call.elicit('visit', { mode: 'url', message: 'Sign in', url: 'https://example.com/in' });
    return visit ? `Visit: ${visit.action}` : call.needInput();
  });
  server.tool({ name: 'together' }, (_, call) => {
    const [listed, poem] = [call.listRoots('roots'), call.sample('poem', sampling('A poem'))];
    return listed && poem ? `${listed.roots[0].uri} ${poem.content.text}` : call.needInput();
  });
  server.tool({ name: 'in-turn' }, (_, call) => {
    const listed = call.listRoots('roots');
    const poem = listed && call.sample('poem', sampling(`A poem on ${listed.roots[0].uri}`));
    return poem ? `${listed.roots[0].uri} ${poem.content.text}` : call.needInput();
  });
  server.tool({ name: 'plan' }, (_, call) => {
    const tools = [{ name: 'clock', inputSchema: { type: 'object' } }];
    const plan = call.sample('plan', { ...sampling('What time is it?'), tools });
    return plan ? `Stopped for ${plan.stopReason}` : call.needInput();
  });
}

function addResources(server) {
  server.resource(
    { uri: 'note://readme', name: 'readme', title: 'Read me', mimeType: 'text/plain', annotations, icons, _meta },
    () => 'Read me',
  );
  server.resource(
    { uri: 'note://logo', name: 'logo' },
    (uri) => ({ contents: [{ uri, mimeType: 'image/png', blob: 'AAEC', _meta }] }),
    { cache: { ttlMs: 60000, cacheScope: 'public' } },
  );
  server.resourceTemplate(
    { uriTemplate: 'note://items/{id}', name: 'item', title: 'Item', icons },
    ({ id }) => (id === 'gone' ? undefined : `Item ${id}`),
    { complete: { id: Array.from({ length: 150 }, (_, index) => `${index}`) } },
  );
}

function addPrompts(server) {
  server.prompt(
    {
      name: 'review',
      title: 'Review',
      arguments: [{ name: 'code', title: 'Code', required: true }, { name: 'language' }],
      icons,
      _meta,
    },
    ({ code, language = 'any language' }) => `Review ${code} in ${language}`,
    { complete: { language: ['python', 'perl', 'rust'], code: (_, others) => [`hello.${others.language ?? 'txt'}`] } },
  );
  server.prompt({ name: 'gallery' }, () => ({ messages: gallery.map((content) => ({ role: 'user', content })) }));
}
