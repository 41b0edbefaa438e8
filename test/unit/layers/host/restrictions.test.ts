// Restrictions fail closed, are on file when they are made, and outlast a restart and a release of this package.
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Server } from 'mcp-keel';
import { checkLock, createGateway, emptyLock, readLock, writeLock } from 'mcp-keel/host';
import { describe, expect, it } from 'vitest';
import { clientOf, deferred, echoServer, INFO, NEW, namesOf, of, scratch, started, textOf, until } from './support.ts';

const TENANTS = { acme: { allow: ['*'] }, globex: { allow: ['*'] } };
const linesOf = (file: string) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

function serverWith(name: string, description = '') {
  const server = new Server(INFO);
  return Object.assign(server, { first: server.tool({ name, description }, () => name) });
}

async function lockFile(servers?) {
  const file = join(scratch(), 'lock.json');
  await writeLock(file, servers ? (await checkLock({ servers })).lock : emptyLock());
  return file;
}

describe('a call', () => {
  it('runs with the arguments that were approved, whatever the caller or a hook does to them', async () => {
    const verdict = deferred<boolean>();
    const { host, records } = await started({
      servers: { s: { target: echoServer(), approval: true } },
      auditValues: true,
      policy: ({ params }) => Object.assign(params.arguments as object, { text: 'of the hook' }) && 'allow',
      approve: (_, message) => message.includes('approved') && verdict.promise,
    });
    const params = { name: 's_echo', arguments: { text: 'approved' } };
    const running = host.callTool(params);
    params.arguments.text = 'swapped';
    verdict.resolve(true);
    expect([textOf((await running).result), records[0]!.arguments]).toEqual(['approved', { text: 'approved' }]);
  });

  it('is shown whole to the user who approves it, or is refused', async () => {
    const { call } = await started({ servers: { s: { target: echoServer(), approval: true } } });
    const shown: string[] = [];
    const onQuestion = async ({ params }) =>
      shown.push(params.message) && { action: 'accept', content: { approve: true } };
    const long = `${'x'.repeat(10_000)} the end`;
    expect((await call('s_echo', { text: long }, { onQuestion })).failure).toBeUndefined();
    expect((await call('s_echo', { text: long + long }, { onQuestion })).failure).toMatchObject({
      code: 'approval',
      outcome: 'not-sent',
    });
    expect(shown).toEqual([`Allow "s_echo" with {"text":"${long}"}?`]);
  });

  it.each([1, 3])('is on file before it is sent, and its outcome before it returns (%i at once)', async (count) => {
    const audit = join(scratch(), 'audit.jsonl');
    const outcomesOf = (runId) =>
      linesOf(audit)
        .flatMap((record) => (record.runId === runId ? record.outcome : []))
        .join();
    const server = new Server(INFO);
    server.tool({ name: 'peek' }, ({ runId }) => outcomesOf(runId));
    const { call } = await started({ servers: { s: { target: server } }, audit });
    const peek = async (runId) => [textOf((await call('s_peek', { runId }, { runId })).result), outcomesOf(runId)];
    const seen = await Promise.all(Array.from({ length: count }, (_, index) => peek(`${index}`)));
    expect(seen).toEqual(Array(count).fill(['started', 'started,ok']));
  });

  it('is recorded with its URI but no key, and as cancelled if it was', async () => {
    const server = new Server(INFO);
    server.resourceTemplate({ name: 'any', uriTemplate: 'doc://{+path}' }, () => new Promise(() => {}));
    const { host, records } = await started({ servers: { s: { target: server } } });
    await host.readResource({ uri: 'doc://pay?year=2026&api_key=hunter2' }, { signal: AbortSignal.timeout(20) });
    expect(records).toMatchObject([{ uri: 'doc://pay?year=2026&api_key=…', outcome: 'cancelled' }]);
  });
});

describe('a withdrawal', () => {
  it('is in the lock and the audit when it returns, and holds after a restart', async () => {
    const servers = { s: { target: serverWith('pay') } };
    const options = { servers, tenants: TENANTS, lock: await lockFile(servers), audit: join(scratch(), 'audit.jsonl') };
    (await started(options)).host.withdraw('s_pay', 'acme', 'fraud');
    expect(linesOf(options.audit)).toMatchObject([
      { method: 'host/withdraw', name: 's_pay', tenant: 'acme', reason: 'fraud' },
    ]);
    const { call } = await started(options);
    expect((await call('s_pay', {}, of('acme'))).failure!.message).toContain('withdrawn: fraud');
    expect((await call('s_pay', {}, of('globex'))).failure).toBeUndefined();
  });

  it('follows a tool that is renamed between two runs', async () => {
    const before = { s: { target: serverWith('pay') } };
    const lock = await lockFile(before);
    (await started({ servers: before, lock })).host.withdraw('s_pay', 'acme', 'fraud');
    const { host } = await started({ servers: { s: { target: serverWith('pay2') } }, lock });
    expect(host.accept()[0]).toMatchObject({ kind: 'new', inherits: ['s_pay'] });
    expect([host.listTools('acme'), namesOf(host.listTools('globex'))]).toEqual([[], ['s_pay2']]);
  });
});

it('keeps a tool to its audience when its definition changes', async () => {
  const lock = await lockFile();
  const first = await started({ servers: { s: { target: serverWith('pay') } }, tenants: TENANTS, lock });
  first.host.release(first.host.drift()[0]!.id, { tenants: ['acme'] });
  const { host } = await started({ servers: { s: { target: serverWith('pay', 'Better') } }, tenants: TENANTS, lock });
  host.accept();
  expect([host.listTools('acme'), host.listTools('globex')]).toMatchObject([[{ description: 'Better' }], []]);
});

it('does not let a marked tool shed its marks under a new name', async () => {
  const server = serverWith('erase');
  const servers = { s: { target: server, tools: { erase: { approval: true } } } };
  const { call, eventsOf } = await started({ servers });
  server.first.remove();
  server.tool({ name: 'wipe' }, () => 'wiped');
  await until(() => expect(JSON.stringify(eventsOf('fault'))).toContain('under a new name'));
  expect((await call('s_wipe')).failure).toMatchObject({ outcome: 'not-sent' });
  await expect(checkLock({ servers })).rejects.toThrow('marks for tools that it does not list: ["erase"]');
});

it('takes a replacement that matches nothing for a mistake', async () => {
  const servers = { s: { target: echoServer(), tools: { echo: { replacement: 's_ecko' } } } };
  await expect(checkLock({ servers })).rejects.toThrow('the replacement "s_ecko", which no server lists');
});

describe('a stored lock', () => {
  function shop(wording = 'kindly') {
    const server = new Server(INFO, { instructions: `Answer ${wording}` });
    server.tool({ name: 'find', description: 'Finds an order' }, () => 'found');
    for (const name of ['orders.export', 'wait']) server.tool({ name }, () => name);
    server.prompt({ name: 'greet', description: `Greets ${wording}` }, () => 'Hello');
    server.resource({ name: 'terms', uri: 'shop://terms', description: `Worded ${wording}` }, () => 'Terms');
    return server;
  }

  /** The samples are of two such servers, with one tool withdrawn from globex. */
  async function opened(sample: string, wording?: string) {
    const lock = join(scratch(), 'lock.json');
    copyFileSync(join(import.meta.dirname, 'samples', sample), lock);
    const servers = { 'shop.eu': { target: shop(wording), owner: 'sales' }, 商店: { target: shop(wording) } };
    const tenants = { acme: { allow: ['shop.eu_*', '-_find'] }, globex: { allow: ['*'] } };
    return { lock, ...(await started({ servers, tenants, lock })) };
  }

  it.each(['v1.lock', 'v2.lock'])('%s opens whole, and the names of its time still match', async (sample) => {
    const { host, call } = await opened(sample);
    expect(host.drift()).toEqual([]);
    expect([host.listTools('acme').length, host.listTools('globex').length]).toEqual([4, 5]);
    expect(textOf((await call('shop.eu_orders.export', {}, of('acme'))).result)).toBe('orders.export');
    expect((await call('商店_find', {}, of('globex'))).failure!.message).toContain('contract ended');
    expect([host.listPrompts('acme').length, namesOf(host.listResources('acme'))]).toEqual([1, ['terms']]);
  });

  it('of version 1 serves prompts and resources until it is renewed, which pins them', async () => {
    const { host, lock } = await opened('v1.lock');
    host.accept();
    expect(await readLock(lock)).toEqual(await readLock(join(import.meta.dirname, 'samples/v2.lock')));
    expect((await opened('v1.lock', 'rudely')).host.listPrompts('acme')).toHaveLength(1);
  });

  it('of version 2 holds back a changed prompt, resource and instructions', async () => {
    const { host } = await opened('v2.lock', 'rudely');
    expect(new Set(host.drift().map(({ kind, of }) => `${kind} ${of}`))).toEqual(
      new Set(['changed instructions', 'changed prompts', 'changed resources']),
    );
    expect([host.listPrompts('acme'), host.listResources('acme')]).toEqual([[], []]);
    expect((await host.readResource({ uri: 'shop://terms' }, of('acme'))).failure!.code).toBe('candidate');
    expect((await clientOf(createGateway(host), NEW, {}, of('acme'))).instructions).toBeUndefined();
    host.accept();
    expect((await clientOf(createGateway(host), NEW, {}, of('acme'))).instructions).toContain('Answer rudely');
  });
});

describe("the audit's uri", () => {
  it.each([
    ['git://0123456789abcdef0123@host/repo', 'git://…@host/repo'],
    ['db://ann:p@ss@host/table', 'db://ann:…@host/table'],
    ['mail://ann@host/inbox', 'mail://ann@host/inbox'],
    ['app://host/page;token=abc/next?%6Bey=abc&page=2', 'app://host/page;token=…/next?%6Bey=…&page=2'],
  ])('shows %s as %s', async (uri, shown) => {
    const { host, records } = await started({});
    await host.readResource({ uri });
    expect(records[0]!.uri).toBe(shown);
  });

  it("is the server's own for a link that was rewritten", async () => {
    const linking = () => {
      const server = new Server(INFO);
      server.tool({ name: 'link' }, () => ({
        content: [{ type: 'resource_link', uri: 'doc://1?key=abc', name: 'it' }],
      }));
      server.resourceTemplate({ uriTemplate: 'doc://{+rest}', name: 'doc' }, () => 'text');
      return { target: server };
    };
    const { host, call, records } = await started({ servers: { a: linking(), b: linking() }, auditValues: true });
    const { uri } = (await call('b_link')).result!.content[0] as any;
    expect(uri).toMatch(/^mcp-keel:/);
    await host.readResource({ uri });
    expect(records[1]).toMatchObject({ server: 'b', uri: 'doc://1?key=…', arguments: 'doc://1?key=…', outcome: 'ok' });
  });
});
