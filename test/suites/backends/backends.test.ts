// Real servers behind the gateway, and the official clients in front of it.
import { readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import * as v2 from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as V1Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as V1Stdio } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as V1Http } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import * as v1Types from '@modelcontextprotocol/sdk/types.js';
import { checkLock, createBridge, createGateway } from 'mcp-keel/host';
import { serveHttp } from 'mcp-keel/node';
import { expect, it, onTestFinished, vi } from 'vitest';
import { fickle, INFO, NEW, namesOf, OLD, scratch, started, textOf } from '../../unit/layers/host/support.ts';

const here = (path: string) => join(import.meta.dirname, path);
const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

function targetsIn(folder: string) {
  const node = (name: string, args: string[], env = {}) => ({
    command: process.execPath,
    args: ['--import', pathToFileURL(here('note-pid.js')).href, ...args],
    env: { ...env, PID_FILE: join(folder, `${name}.pid`) },
  });
  const reference = (name: string) => here(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  return {
    everything: node('everything', [reference('everything'), 'stdio']),
    files: node('files', [reference('filesystem'), folder]),
    memory: node('memory', [reference('memory')], { MEMORY_FILE_PATH: join(folder, 'memory.jsonl') }),
    official: node('official', [here('official-server.js')]),
    ours: node('ours', fickle(folder).args),
  };
}

const serversOf = (targets, settings = {}) =>
  Object.fromEntries(Object.entries<any>(targets).map(([name, target]) => [name, { target, ...settings[name] }]));

async function listening(server) {
  const serving = await serveHttp(server, { port: 0 });
  onTestFinished(() => serving.close());
  return serving.url;
}

/** An official client that answers questions. `where` is a URL or a command. */
async function officialClient(kind: string, where: any) {
  const capabilities = { elicitation: { form: {} }, sampling: {} };
  const isV1 = kind === 'v1';
  const versionNegotiation = { mode: kind === 'v2, new era' ? { pin: NEW } : 'legacy' } as any;
  const client: any = isV1
    ? new V1Client(INFO, { capabilities })
    : new v2.Client(INFO, { capabilities, versionNegotiation });
  client.setRequestHandler(isV1 ? v1Types.ElicitRequestSchema : 'elicitation/create', () => ({
    action: 'accept',
    content: { name: 'Visitor' },
  }));
  client.setRequestHandler(isV1 ? v1Types.CreateMessageRequestSchema : 'sampling/createMessage', () => ({
    role: 'assistant',
    model: 'm',
    content: { type: 'text', text: 'a sampled answer' },
  }));
  const [Http, Stdio] = isV1 ? [V1Http, V1Stdio] : [v2.StreamableHTTPClientTransport, StdioClientTransport];
  await client.connect(typeof where === 'string' ? new Http(new URL(where)) : new Stdio(where));
  onTestFinished(() => client.close());
  const call = (name: string, values = {}, options?) =>
    client.callTool({ name, arguments: values }, ...(isV1 ? [undefined, options] : [options]));
  return { client, call };
}

async function useEverything({ client, call }, prefix: string) {
  expect(textOf(await call(`${prefix}echo`, { message: 'hi' }))).toBe('Echo: hi');
  const weather = await call(`${prefix}get-structured-content`, { location: 'Chicago' });
  expect(weather.structuredContent).toHaveProperty('temperature');
  const steps: number[] = [];
  const onprogress = ({ progress }) => steps.push(progress);
  await call(`${prefix}trigger-long-running-operation`, { duration: 0.3, steps: 3 }, { onprogress });
  // An official client drops a report that arrives together with the result.
  expect(steps.slice(0, 1)).toEqual([1]);
  expect(JSON.stringify(await call(`${prefix}trigger-elicitation-request`))).toContain('Visitor');
  expect(textOf(await call(`${prefix}trigger-sampling-request`, { prompt: 'x' }))).toContain('a sampled answer');
  const { resources } = await client.listResources();
  const { uri } = resources.find((resource) => resource.uri.endsWith('features.md'));
  expect((await client.readResource({ uri })).contents[0].text).toContain('Features');
  expect((await client.readResource({ uri: 'demo://resource/dynamic/text/7' })).contents[0].text).toContain('7');
  const { messages } = await client.getPrompt({ name: `${prefix}args-prompt`, arguments: { city: 'Oslo' } });
  expect(messages[0].content.text).toContain('Oslo');
  const ref = { type: 'ref/prompt', name: `${prefix}completable-prompt` };
  const { completion } = await client.complete({ ref, argument: { name: 'department', value: 'Eng' } });
  expect(completion.values).toEqual(['Engineering']);
}

const CLIENTS = ['v1', 'v2, old era', 'v2, new era'];

it.each(
  CLIENTS.flatMap((kind) => [
    [kind, 'HTTP'],
    [kind, 'stdio'],
  ]),
)('fronts five servers for %s on %s', async (kind, transport) => {
  const folder = realpathSync(scratch());
  const targets = targetsIn(folder);
  let where: unknown;
  if (transport === 'HTTP') {
    const { host, events } = await started({ servers: serversOf(targets) });
    expect(host.status().map(({ revision }) => revision)).toEqual([OLD, OLD, OLD, NEW, NEW]);
    expect(events.filter(({ type }) => type !== 'up' && type !== 'log')).toEqual([]);
    where = await listening(createGateway(host));
  } else {
    const config = join(folder, 'mcp.json');
    writeFileSync(config, JSON.stringify({ mcpServers: targets, keel: { limits: { startWait: 30_000 } } }));
    where = { command: process.execPath, args: [here('stdio-gateway.js'), config] };
  }
  const front = await officialClient(kind, where);
  const { client, call } = front;

  const servers = new Set(namesOf((await client.listTools()).tools).map((name) => name.split('_')[0]));
  expect([...servers]).toEqual(Object.keys(targets));
  await useEverything(front, 'everything_');
  const path = join(folder, 'note.txt');
  await call('files_write_file', { path, content: 'Grüße' });
  expect([readFileSync(path, 'utf8'), textOf(await call('files_read_text_file', { path }))]).toEqual([
    'Grüße',
    'Grüße',
  ]);
  writeFileSync(path, 'x'.repeat(1_200_000));
  expect((await call('files_read_text_file', { path })).content[1]).toMatchObject({ type: 'resource_link' });
  await call('memory_create_entities', { entities: [{ name: 'keel', entityType: 'part', observations: ['long'] }] });
  expect((await call('memory_read_graph')).structuredContent.entities).toMatchObject([{ name: 'keel' }]);
  if (kind === 'v1' && transport === 'HTTP')
    expect(textOf(await call('everything_simulate-research-query', { topic: 'keels' }))).toContain('keels');
  expect(textOf(await call('official_add', { a: 2, b: 3 }))).toBe('5');
  expect(await call('official_add', { a: 'two' })).toMatchObject({ isError: true });
  expect(textOf(await call('official_greet'))).toBe('Hello, Visitor');
  expect(textOf(await call('ours_echo', { text: 'hi' }))).toBe('hi');
});

it.each(CLIENTS)('bridges server-everything and an official v2 server for %s', async (kind) => {
  const { everything, official } = targetsIn(scratch());
  const [old, modern] = await Promise.all(
    [everything, official].map(async (target) => {
      const bridge = await createBridge(target);
      onTestFinished(() => bridge.close());
      return officialClient(kind, await listening(bridge.server));
    }),
  );
  await useEverything(old!, '');
  expect(textOf(await modern!.call('greet'))).toBe('Hello, Visitor');
});

it('keeps serving while one server is killed, one hangs and one changes its schema', async () => {
  const folder = realpathSync(scratch());
  const pidOf = (name: string) => Number(readFileSync(join(folder, `${name}.pid`), 'utf8'));
  const servers = serversOf(targetsIn(folder), {
    memory: { tools: { read_graph: { readOnly: true } } },
    everything: { timeout: 2000, client: { limits: { shutdownGrace: 100 } } },
  });
  const { lock } = await checkLock({ servers });
  const { host, records, eventsOf } = await started({ servers, lock, limits: { healthTimeout: 4000 } });
  const { client, call } = await officialClient('v2, new era', await listening(createGateway(host)));

  const work = {
    everything_echo: { message: 'x' },
    files_list_allowed_directories: {},
    memory_read_graph: {},
    official_add: { a: 1, b: 1 },
    ours_echo: { text: 'x' },
  };
  let running = true;
  let made = 0;
  const loops = Object.entries(work).map(async ([name, values]) => {
    for (; running; await sleep(10)) {
      made++;
      await call(name, values);
    }
  });
  const outcomesOf = (server: string, from = 0) =>
    records.slice(from).flatMap((record) => (record.server === server ? (record.code ?? record.outcome) : []));
  try {
    await until(() => expect(new Set(records.map(({ server }) => server)).size).toBe(5));
    const [killed, hung] = [pidOf('memory'), pidOf('everything')];
    writeFileSync(join(folder, 'changed'), '');
    process.kill(killed, 'SIGKILL');
    process.kill(hung, 'SIGSTOP');
    process.kill(pidOf('ours'), 'SIGKILL');
    const broken = records.length;

    await until(() => expect(outcomesOf('ours')).toContain('candidate'));
    await until(() => expect(eventsOf('down').map(({ server }) => server)).toContain('everything'));
    expect(namesOf((await client.listTools()).tools)).not.toContain('ours_echo');
    expect(outcomesOf('official', broken).length).toBeGreaterThan(outcomesOf('everything', broken).length);
    expect(host.accept()).toMatchObject([{ kind: 'changed', name: 'ours_echo' }]);
    const mended = records.length;
    for (const server of Object.keys(servers)) await until(() => expect(outcomesOf(server, mended)).toContain('ok'));
    expect([pidOf('memory'), pidOf('everything')]).not.toContain(killed);
    expect(() => process.kill(hung, 0)).toThrow();
  } finally {
    running = false;
    await Promise.all(loops);
  }
  await host.close();
  // The killed server's tool is read-only, so its caller never noticed.
  for (const server of ['files', 'memory', 'official']) expect([...new Set(outcomesOf(server))]).toEqual(['ok']);
  expect(outcomesOf('everything')).toContain('timeout');
  expect(records.filter(({ method }) => method === 'tools/call')).toHaveLength(made);
  expect(records.filter(({ method }) => method === 'host/accept')).toMatchObject([{ name: 'ours_echo' }]);
});
