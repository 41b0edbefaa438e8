// Published servers, unchanged, on the official SDK and on the adapter. The table in docs/sdk.md is checked against this.
import { once } from 'node:events';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { connect } from 'mcp-keel/node';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { CLIENT, here, nodeArguments, rawClient, start, transcript } from './both-engines.ts';
import { packages } from './packages.js';

const LISTS = ['tools', 'prompts', 'resources', 'resources/templates'].map((list) => [`${list}/list`, {}]);
const mock = createServer((request, response) => {
  response.setHeader('content-type', 'application/json');
  const library = { id: '/acme/keel', title: 'Keel', description: 'A mock' };
  response.end(JSON.stringify(request.url!.includes('projects') ? [{ id: 'mock' }] : { results: [library] }));
});
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'sdk-')));
const folder = join(scratch, 'files');
beforeAll(() => once(mock.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => {
  mock.close();
  rmSync(scratch, { recursive: true });
});

/** Each run finds the scratch folder as the first did. */
function prepare(name) {
  const {
    args,
    env,
    files = {},
    requests,
  } = packages[name]({ folder, api: `http://127.0.0.1:${(mock.address() as any).port}` });
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text as string);
  return {
    args: [here(`node_modules/${name}/${args[0]}`), ...args.slice(1)],
    env: { HOME: scratch, ...env },
    requests,
  };
}

async function ourClient(name, options) {
  const { args, env } = prepare(name);
  const target = { command: process.execPath, args: nodeArguments('adapter', args), env, cwd: folder };
  const client = await connect(target, CLIENT, { ...options, limits: { probeTimeout: 60_000 } });
  onTestFinished(() => client.close());
  return client;
}

const textOf = (result) => result.content.map((block) => block.text).join('\n');

test.each(Object.keys(packages))('%s is the same on both engines, and gains 2026-07-28', async (name) => {
  const runs: any = {};
  for (const engine of ['official', 'adapter']) {
    const { args, env, requests } = prepare(name);
    const child = start(engine, args, env, folder);
    const client = rawClient(child);
    // An old SDK may settle on an older revision than the adapter does.
    const { protocolVersion, ...opened } = (await client.open()).result;
    const exchanges = [opened, ...(await transcript(client, [...LISTS, ...requests]))];
    runs[engine] = { exchanges, heard: [...client.heard], isOurs: await client.isOnOurEngine() };
    child.kill();
  }
  const { official, adapter } = runs;
  expect([official.isOurs, adapter.isOurs]).toEqual([false, true]);
  expect(adapter.exchanges).toEqual(official.exchanges);
  expect(adapter.heard).toEqual(official.heard);

  const { tools } = official.exchanges[1].result;
  const compared = official.exchanges.slice(1 + LISTS.length);
  const { version } = JSON.parse(readFileSync(here(`node_modules/${name}/package.json`), 'utf8'));
  const row = new RegExp(`^\\| \`${name}\` ${version} \\|[^|]+\\| ${tools.length} \\| ${compared.length}\\b`, 'm');
  expect(readFileSync(here('../../../docs/sdk.md'), 'utf8')).toMatch(row);

  const modern = await ourClient(name, { revisions: ['2026-07-28'] });
  expect((await modern.listTools()).tools).toEqual(tools);
  for (const { method, params, result } of compared.filter((each) => each.method === 'tools/call' && each.result)) {
    const { resultType, _meta, ...rest } = await modern.request(method, { ...params, _meta: undefined });
    expect(rest).toEqual(result);
  }
});

test.each([
  '@modelcontextprotocol/server-memory',
  '@modelcontextprotocol/server-filesystem',
  '@modelcontextprotocol/server-everything',
  'tavily-mcp',
])('%s is the same with its imports replaced, and no loader', async (name) => {
  const [installed, outer] = [here(`node_modules/${name}`), mkdtempSync(join(scratch, 'moved-'))];
  const copy = join(outer, 'app/package');
  cpSync(installed, copy, { recursive: true, filter: (path) => path !== join(installed, 'node_modules') });
  for (const file of readdirSync(copy, { recursive: true, encoding: 'utf8' }).filter((each) => each.endsWith('.js'))) {
    const code = readFileSync(join(copy, file), 'utf8');
    writeFileSync(join(copy, file), code.replaceAll('@modelcontextprotocol/sdk/', 'mcp-keel/sdk/'));
  }
  symlinkSync(here('node_modules'), join(outer, 'node_modules'));
  mkdirSync(join(outer, 'app/node_modules'));
  symlinkSync(here('../../..'), join(outer, 'app/node_modules/mcp-keel'));
  const runs: any[] = [];
  for (const root of [installed, copy]) {
    const { args, env, requests } = prepare(name);
    const client = rawClient(start('official', [args[0].replace(installed, root), ...args.slice(1)], env, folder));
    const exchanges = [await client.open(), ...(await transcript(client, [...LISTS, ...requests]))];
    runs.push({ exchanges, isOurs: await client.isOnOurEngine() });
  }
  expect(runs[1]).toEqual({ exchanges: runs[0].exchanges, isOurs: true });
});

test('a package that has the SDK bundled into it stays on that copy', async () => {
  const client = rawClient(start('adapter', [here('node_modules/@notionhq/notion-mcp-server/bin/cli.mjs')]));
  await client.open();
  expect(await client.isOnOurEngine()).toBe(false);
});

describe('server-filesystem, which asks for roots outside any call', () => {
  test('is given a handshake by a client that has roots, and follows their changes', async () => {
    let root = scratch;
    const client = await ourClient('@modelcontextprotocol/server-filesystem', {
      listRoots: () => [{ uri: pathToFileURL(root).href }],
    });
    const allowed = async () =>
      textOf(await client.callTool({ name: 'list_allowed_directories' }))
        .split('\n')
        .at(-1);
    await vi.waitFor(async () => expect(await allowed()).toBe(scratch), 20_000);
    expect(client.negotiation.revision).toBe('2025-11-25');
    root = folder;
    await client.rootsChanged();
    await vi.waitFor(async () => expect(await allowed()).toBe(folder), 20_000);
  });
});

describe('server-everything', () => {
  const ANSWERS = {
    'roots/list': { roots: [{ uri: 'file:///work', name: 'work' }] },
    'sampling/createMessage': { role: 'assistant', model: 'mock', content: { type: 'text', text: 'Sampled' } },
    'elicitation/create': { action: 'accept', content: { name: 'Ada', interpretation: 'snake' } },
  };
  const onBoth = (run) =>
    Promise.all(
      ['official', 'adapter'].map(async (engine) => {
        const client = rawClient(start(engine, prepare('@modelcontextprotocol/server-everything').args), ANSWERS);
        await client.open({ roots: {}, sampling: {}, elicitation: { form: {} } });
        return run(client);
      }),
    );

  test('asks the same questions, logs and subscribes on both engines', async () => {
    const [official, adapter] = await onBoth(async (client) => {
      await vi.waitFor(() => expect(JSON.stringify(client.heard)).toContain('Roots updated'), 20_000);
      const exchanges = await transcript(client, [
        ['tools/list', {}],
        ['tools/call', { name: 'get-roots-list', arguments: {} }],
        ['tools/call', { name: 'trigger-sampling-request', arguments: { prompt: 'Hi' } }],
        ['tools/call', { name: 'trigger-elicitation-request', arguments: {} }],
        ['resources/subscribe', { uri: 'demo://a' }],
        ['logging/setLevel', { level: 'error' }],
        ['resources/unsubscribe', { uri: 'demo://a' }],
      ]);
      // The engine writes `{}` for params that there are none of.
      return { exchanges, heard: client.heard.map((message) => ({ params: {}, ...message })) };
    });
    expect(adapter).toEqual(official);
    expect(textOf(adapter.exchanges[3].result)).toContain('Ada');
  });

  test('runs a task that asks a question, on both engines', async () => {
    const [official, adapter] = await onBoth(async (client) => {
      const call = { name: 'simulate-research-query', arguments: { topic: 'python', ambiguous: true } };
      const refused = await client.ask('tools/call', call);
      const { task } = (await client.ask('tools/call', { ...call, task: {} })).result;
      const asked = ['result', 'get', 'list', 'cancel'].map((verb) => [`tasks/${verb}`, { taskId: task.taskId }]);
      const exchanges = await transcript(client, asked);
      const heard = client.heard.filter(({ method }) => /tasks|elicitation/.test(method));
      // The engine leaves out a `_meta` that is empty.
      const text = JSON.stringify({ refused, task, exchanges, heard }).replace(',"_meta":{}', '');
      return JSON.parse(text.replaceAll(task.taskId, 'id').replace(/\d{4}-[\d-]+T[\d:.]+Z/g, 'time'));
    });
    expect(adapter).toEqual(official);
    expect(textOf(adapter.exchanges[0].result)).toContain('python (snake)');
  });
});
