// Each request is made of a real server directly, through a gateway, and through a bridge. All must agree.
import { mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Client, connectInMemory } from 'mcp-keel';
import { exactNumbers, parseExact, stringifyExact } from 'mcp-keel/extend';
import { createBridge, createGateway, Host } from 'mcp-keel/host';
import { transportTo } from 'mcp-keel/node';
import { expect, it, onTestFinished } from 'vitest';
import { INFO, NEW, OLD, scratch, textOf, until } from '../../unit/layers/host/support.ts';

const here = (path: string) => join(import.meta.dirname, path);
const node = (script: string, args: string[] = [], env = {}) => ({
  command: process.execPath,
  args: [here(`node_modules/${script}`), ...args],
  env,
});
const reference = (name: string, args?: string[], env?) =>
  node(`@modelcontextprotocol/server-${name}/dist/index.js`, args, env);

/** A method, its params, and a text that its outcome must have, so that like failures do not pass for agreement. */
type Step = [method: string, params: object, expected: string];
const call = (name: string, values: object, expected: string): Step => [
  'tools/call',
  { name, arguments: values },
  expected,
];
const read = (uri: string, expected: string): Step => ['resources/read', { uri }, expected];

interface Subject {
  target: any;
  steps: Step[];
  /** What differs between any two runs, such as the time. */
  varies?: RegExp;
  /** Resolves once the server is ready for the steps. */
  ready?(client: Client): Promise<unknown>;
  /** Called before each run. */
  reset?(): void;
}

async function connected(way: string, revision, target, root: string) {
  const client = new Client(INFO, {
    ...(way !== 'direct' && { revisions: [revision] }),
    numbers: exactNumbers,
    listRoots: () => [{ uri: pathToFileURL(root).href, name: 'work' }],
    elicitForm: () => ({ action: 'accept', content: { name: 'Visitor' } }),
    sample: () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: 'a sampled answer' } }),
  });
  if (way === 'direct')
    return { client: await client.connect(await transportTo(target)).then(() => client), close() {} };
  const caller = { id: 'ann' };
  if (way === 'bridge') {
    const { server, close } = await createBridge(target);
    return { client: await connectInMemory(server, client, { caller }), close };
  }
  const host = await new Host({ servers: { s: { target, prefix: '' } }, onEvent() {} }).start();
  return { client: await connectInMemory(createGateway(host), client, { caller }), close: () => host.close() };
}

/** An outcome without what tells the eras, or the two ends of a connection, apart. */
function substanceOf({ resultType: _, ttlMs: __, cacheScope: ___, _meta, ...result }: any) {
  const meta = Object.entries(_meta ?? {}).filter(([key]) => !key.startsWith('io.modelcontextprotocol/'));
  const tools = result.tools?.map(({ execution: _, ...tool }) => tool).sort((a, b) => (a.name < b.name ? -1 : 1));
  return { ...result, tools, meta };
}

async function outcomesOf(way: string, revision, { target, steps, varies, reset, ready }: Subject, root: string) {
  reset?.();
  const { client, close } = await connected(way, revision, target, root);
  const outcomes: unknown[] = [];
  try {
    await ready?.(client);
    for (const [method, params, expected] of steps) {
      const progress: unknown[] = [];
      const outcome = await client
        .request(method, params, { onProgress: (report) => progress.push(report.progress) })
        .then(substanceOf, ({ code, message }) => ({ code, message }));
      const text = stringifyExact({ outcome, progress });
      expect(text, `${way}: ${method} ${stringifyExact(params)}`).toContain(expected);
      outcomes.push(parseExact(varies ? text.replace(varies, '') : text));
    }
    return outcomes;
  } finally {
    await client.close();
    await close();
  }
}

function emptied(folder: string) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
}

const python = (major: number) => (): Subject => ({
  target: { command: here(`.venv/${major}/bin/python`), args: ['-B', here('python-server.py'), `${major}`] },
  steps: [
    ['tools/list', {}, 'double'],
    call('add', { a: 2 }, '"result":3'),
    call('add', parseExact('{"a":1784000000123456789}') as object, '"result":1784000000123456790'),
    call('greet', { name: 'Åsa 😀' }, 'Hello, Åsa 😀'),
    call('greet', {}, 'Hello, None'),
    call('double', { order: { lines: [{ sku: 'k' }], note: null } }, '{"sku":"k","count":1},{"sku":"k","count":1}'),
    call('picture', {}, 'image/png'),
    call('fail', {}, '"isError":true'),
    call('count', { to: 3 }, '"progress":[1,2,3]'),
    ['resources/list', {}, 'notes://index/all'],
    ['resources/templates/list', {}, 'notes://{name}'],
    read('notes://keels', 'A note on keels'),
    read('notes://index/all', 'AP8='),
    ['prompts/list', {}, 'review'],
    ['prompts/get', { name: 'review', arguments: { code: 'x' } }, 'Review x'],
  ],
});

const SUBJECTS: Record<string, (root: string) => Subject | Promise<Subject>> = {
  // It is given no folder, and so works only if the client's roots reach it.
  'server-filesystem': (root) => ({
    target: reference('filesystem'),
    // It applies the roots in the background, and does not say when it has.
    ready: (client) =>
      until(async () => expect(textOf(await client.callTool({ name: 'list_allowed_directories' }))).toContain(root)),
    reset() {
      emptied(root);
      writeFileSync(join(root, 'photo.png'), Buffer.alloc(1_500_000, 7));
    },
    steps: [
      ['tools/list', {}, 'read_media_file'],
      call('write_file', { path: join(root, 'a.txt'), content: 'Grüße\r\n\u2028' }, 'Successfully'),
      call('list_allowed_directories', {}, root),
      call('read_text_file', { path: join(root, 'a.txt') }, 'Grüße'),
      call('edit_file', { path: join(root, 'a.txt'), edits: [{ oldText: 'Grüße', newText: 'Hi' }] }, '+Hi'),
      call('create_directory', { path: join(root, 'sub') }, 'Successfully'),
      call('move_file', { source: join(root, 'a.txt'), destination: join(root, 'sub/b.txt') }, 'Successfully'),
      call('directory_tree', { path: root }, 'b.txt'),
      call('list_directory_with_sizes', { path: root }, 'photo.png'),
      call('search_files', { path: root, pattern: '**/*.txt' }, 'b.txt'),
      call('read_media_file', { path: join(root, 'photo.png') }, '"type":"image"'),
      call('read_text_file', { path: join(root, 'missing') }, 'ENOENT'),
    ],
  }),

  'server-memory': (root) => ({
    target: reference('memory', [], { MEMORY_FILE_PATH: join(root, 'memory.jsonl') }),
    reset: () => emptied(root),
    steps: [
      ['tools/list', {}, 'read_graph'],
      call(
        'create_entities',
        { entities: ['keel', 'hull'].map((name) => ({ name, entityType: 'part', observations: [] })) },
        'hull',
      ),
      call('create_relations', { relations: [{ from: 'keel', to: 'hull', relationType: 'under' }] }, 'under'),
      call('add_observations', { observations: [{ entityName: 'keel', contents: ['long'] }] }, 'long'),
      call('add_observations', { observations: [{ entityName: 'mast', contents: ['tall'] }] }, '"isError":true'),
      call('search_nodes', { query: 'long' }, 'keel'),
      call('delete_entities', { entityNames: ['hull'] }, 'deleted'),
      call('read_graph', {}, 'keel'),
    ],
  }),

  'server-everything': () => ({
    target: reference('everything', ['stdio']),
    varies: /\d+:\d\d:\d\d/g,
    steps: [
      ['tools/list', {}, 'trigger-sampling-request'],
      call('echo', { message: 'hi' }, 'Echo: hi'),
      call('get-sum', { a: 0.1, b: 0.2 }, '0.30000000000000004'),
      call('get-tiny-image', {}, '"type":"image"'),
      call('get-annotated-message', { messageType: 'error' }, 'priority'),
      call('get-structured-content', { location: 'Chicago' }, 'temperature'),
      call('get-resource-links', { count: 2 }, 'resource_link'),
      call('get-resource-reference', {}, '"type":"resource"'),
      call('get-roots-list', {}, 'work'),
      call('trigger-long-running-operation', { duration: 0.2, steps: 2 }, '"progress":[1,2]'),
      call('trigger-elicitation-request', {}, 'Visitor'),
      call('trigger-sampling-request', { prompt: 'x' }, 'a sampled answer'),
      ['resources/list', {}, 'features.md'],
      ['resources/templates/list', {}, 'demo://resource/dynamic/text/'],
      read('demo://resource/static/document/features.md', 'Features'),
      read('demo://resource/dynamic/text/7', 'Resource 7'),
      ['prompts/list', {}, 'args-prompt'],
      ['prompts/get', { name: 'args-prompt', arguments: { city: 'Oslo' } }, 'Oslo'],
      [
        'completion/complete',
        { ref: { type: 'ref/prompt', name: 'completable-prompt' }, argument: { name: 'department', value: 'Eng' } },
        'Engineering',
      ],
    ],
  }),

  async '@playwright/mcp'(root) {
    const site = createServer((_, response) => {
      response.setHeader('content-type', 'text/html');
      response.end('<title>Shop</title><button onclick="this.textContent=\'Bought\'">Buy</button>');
    });
    await new Promise<void>((resolve) => site.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void site.close());
    const config = join(root, 'browser.json');
    // The browser can look up no name, so it reaches nothing but the page above.
    const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
    const launchOptions = { executablePath: '/usr/bin/chromium', headless: true, chromiumSandbox: false, args };
    writeFileSync(config, JSON.stringify({ browser: { browserName: 'chromium', isolated: true, launchOptions } }));
    return {
      target: { ...node('@playwright/mcp/cli.js', ['--config', config]), cwd: root },
      varies: /\d{4}-\d\d-\d\dT[\d-]+Z/g,
      steps: [
        ['tools/list', {}, 'browser_take_screenshot'],
        call('browser_navigate', { url: `http://127.0.0.1:${(site.address() as any).port}/` }, 'Shop'),
        call('browser_snapshot', {}, 'Buy'),
        call('browser_click', { target: 'button' }, 'click()'),
        call('browser_evaluate', { function: '() => document.body.innerText' }, 'Bought'),
        // Its schema has properties that are required and have a default.
        call('browser_take_screenshot', {}, '"type":"image"'),
        call('browser_close', {}, 'close()'),
      ],
    };
  },

  'FastMCP of the Python SDK 1': python(1),
  'MCPServer of the Python SDK 2': python(2),
};

it.each(Object.keys(SUBJECTS))(
  '%s answers alike directly, through a gateway and through a bridge',
  { timeout: 300_000 },
  async (name) => {
    const root = realpathSync(scratch());
    const subject = await SUBJECTS[name]!(root);
    const direct = await outcomesOf('direct', undefined, subject, root);
    for (const way of ['gateway', 'bridge']) {
      for (const revision of [OLD, NEW])
        expect(await outcomesOf(way, revision, subject, root), `${way} ${revision}`).toEqual(direct);
    }
  },
);
