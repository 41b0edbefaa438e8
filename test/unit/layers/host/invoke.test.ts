import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { RpcError, Server, ToolError } from 'mcp-keel';
import { busy } from 'mcp-keel/extend';
import { Host, META_CALL, memoryArtifacts } from 'mcp-keel/host';
import { describe, expect, it } from 'vitest';
import { deferred, echoServer, INFO, NEW, namesOf, of, scratch, started, textOf, until } from './support.ts';

const HI = { text: 'hi' };
const sha256 = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex');

describe('policy', () => {
  function library() {
    const server = echoServer();
    server.tool({ name: 'eu_sneak' }, () => '');
    server.resource({ name: 'guide', uri: 'doc://guide' }, () => 'read me');
    server.resourceTemplate({ name: 'page', uriTemplate: 'doc://{id}' }, ({ id }) => `page ${id}`);
    server.prompt({ name: 'greet' }, () => 'hello');
    return server;
  }

  it('keeps tools, resources and prompts to allow-lists and domains, and hides what it refuses', async () => {
    const { host, call, records } = await started({
      servers: { s: { target: library() }, s_eu: { target: echoServer(), domain: 'eu' } },
      tenants: {
        wide: { allow: ['s_*'], domains: ['eu'] },
        eu: { allow: ['s_eu_*'], domains: ['eu'] },
        plain: { allow: ['*'] },
        pages: { allow: ['s_page'] },
      },
    });
    const seen = (tenant) =>
      namesOf([...host.listTools(tenant), ...host.listPrompts(tenant), ...host.listResources(tenant)]).join(' ');
    expect(seen('wide')).toBe('s_echo s_eu_sneak s_greet guide');
    expect(seen('plain')).toBe(seen('wide'));
    expect([seen('eu'), seen('pages'), seen('stranger'), seen(undefined)]).toEqual(['s_eu_echo', '', '', '']);

    expect((await call('s_eu_echo', HI, of('plain'))).failure!.message).toBe('Unknown tool "s_eu_echo"');
    await call('s_echo', { text: 5 }, of('eu'));
    await call('s_echo', { text: 'hi', tenant: 'wide' }, of('constructor'));
    await host.getPrompt({ name: 's_greet' }, of('eu'));
    await host.readResource({ uri: 'doc://guide' }, of('pages'));
    expect((await host.readResource({ uri: 'doc://7' }, of('pages'))).result!.contents).toMatchObject([
      { text: 'page 7' },
    ]);
    expect((await host.getPrompt({ name: 's_greet' }, of('wide'))).result!.messages).toHaveLength(1);
    await host.close();
    expect(records.map(({ outcome, code, name }) => `${name} ${code ?? outcome}`)).toEqual([
      's_eu_echo domain',
      's_echo allow-list',
      's_echo tenant',
      's_greet allow-list',
      's_guide allow-list',
      's_page ok',
      's_greet ok',
    ]);
  });

  it.each([
    ['allow', () => 'allow', undefined],
    ['deny', () => ({ deny: 'not on Fridays' }), 'The policy denies this use of "s_echo": not on Fridays'],
    ['nothing', () => undefined, 'The policy denies this use of "s_echo"'],
    ['true', async () => true, 'The policy denies this use of "s_echo"'],
    ['an exception', () => JSON.parse('secret'), 'The policy for "s_echo" could not be checked'],
    ['ask', () => 'ask', '"s_echo" needs approval, and this client cannot be asked for it'],
  ])('follows a hook that gives %s', async (_, policy: any, message) => {
    const { call } = await started({ servers: { s: { target: echoServer() } }, policy });
    expect((await call('s_echo', HI)).failure?.message).toBe(message);
  });

  it('waits for approval, and does not run what was withdrawn meanwhile', async () => {
    let verdict = deferred<boolean>();
    const asked: string[] = [];
    const { host, call, records } = await started({
      servers: { s: { target: echoServer(), approval: true } },
      approve: ({ tenant }, message) => {
        asked.push(`${tenant}: ${message}`);
        return verdict.promise;
      },
    });
    const outcomes: unknown[] = [];
    for (const step of ['yes', 'no', 'withdraw']) {
      verdict = deferred();
      const running = call('s_echo', HI, of('a'));
      if (step === 'withdraw') host.withdraw('s_echo', 'a', 'late');
      verdict.resolve(step !== 'no');
      outcomes.push((await running).failure?.code);
    }
    expect(outcomes).toEqual([undefined, 'approval', 'withdrawn']);
    expect(asked[0]).toBe('a: Allow "s_echo" with {"text":"hi"}?');
    await until(() => expect(records[0]).toMatchObject({ approved: true }));
  });

  it('does not let a wide template open what a hidden one serves', async () => {
    const server = new Server(INFO);
    server.resourceTemplate({ name: 'any', uriTemplate: 'doc://{+path}' }, () => 'public');
    server.resourceTemplate({ name: 'pay', uriTemplate: 'doc://pay/{who}' }, () => 'private');
    const { host } = await started({ servers: { s: { target: server } }, tenants: { a: { allow: ['s_any'] } } });
    expect((await host.readResource({ uri: 'doc://news' }, of('a'))).failure).toBeUndefined();
    expect((await host.readResource({ uri: 'doc://pay/1' }, of('a'))).failure).toMatchObject({ code: 'allow-list' });
  });

  it('does not start with marks for a tool that the server does not have, unless it is optional', async () => {
    const marked = (marks) => started({ servers: { s: { target: echoServer(), tools: { ecko: marks } } } });
    await expect(marked({ domain: 'hr' })).rejects.toThrow('s has marks for tools that it does not list: ["ecko"]');
    expect(namesOf((await marked({ domain: 'hr', optional: true })).host.listTools())).toEqual(['s_echo']);
  });

  it('lets only the tenant that got a link follow it', async () => {
    const server = new Server(INFO);
    server.tool({ name: 'make' }, () => ({ content: [{ type: 'resource_link', uri: 'tmp://1', name: 'one' }] }));
    server.handle('resources/read', ({ uri }) => ({ contents: [{ uri, text: 'unlisted' }] }));
    const { host, call } = await started({ servers: { s: { target: server } } });
    await call('s_make', {}, of('a'));
    expect((await host.readResource({ uri: 'tmp://1' }, of('a'))).result!.contents).toMatchObject([
      { text: 'unlisted' },
    ]);
    expect((await host.readResource({ uri: 'tmp://1' }, of('b'))).failure!.message).toContain('not found');
  });

  it.each([
    [{ servers: { s: { target: {}, readonly: true } } }, 'servers.s: must not have the property "readonly"'],
    [{ servers: { 'a*': { target: {} } } }, 'servers.a*: a name must not'],
    [
      { servers: { s: { target: {}, tools: { t: { degradation: 'failover' } } } } },
      'only a tool that is marked readOnly',
    ],
    [{ servers: { s: { target: {}, implements: 't' } } }, 'servers.s.implements: must name a server'],
    [{ tenants: { a: { allow: ['sales_*'] } } }, 'tenants.a.allow.0: "sales_*" does not start with'],
    [{ tenant: {} }, 'must not have the property "tenant"'],
    [{ limits: { retries: -1 } }, 'limits.retries: must be at least 0'],
  ])('refuses the options %j', (options: any, message) => {
    expect(() => new Host(options)).toThrow(message);
  });
});

describe('failures', () => {
  it.each([
    ['arguments that break the schema', 'echo', 'argument', 'fix-arguments', 'not-sent'],
    ['an unknown tool', 'nothing', 'argument', 'another-path', 'not-sent'],
    ['a business outcome', 'sold_out', 'business', 'stop', 'answered'],
    ['a fault of the tool', 'crash', 'tool', 'another-path', 'answered'],
    ['a passing fault of a read-only tool', 'unavailable', 'tool', 'retry', 'answered'],
    ["the server's own check of the arguments", 'picky', 'argument', 'fix-arguments', 'answered'],
    ['a JSON-RPC error', 'odd', 'protocol', 'another-path', 'answered'],
    ['a server that stays busy', 'busy', 'connection', 'retry', 'not-sent'],
  ])('classes %s', async (_, tool, kind, action, outcome) => {
    const server = echoServer({ onError() {} });
    const errors = {
      sold_out: new ToolError('Sold out', { code: 'out_of_stock' }),
      crash: new Error('bug'),
      unavailable: new ToolError('Later', { code: 'unavailable' }),
      picky: new RpcError(-32602, 'No'),
      odd: new RpcError(-32000, 'Odd'),
      busy: busy('Busy'),
    };
    for (const [name, error] of Object.entries(errors)) server.tool({ name }, () => Promise.reject(error));
    const { call } = await started({ servers: { s: { target: server, tools: { unavailable: { readOnly: true } } } } });
    expect((await call(`s_${tool}`)).failure).toMatchObject({ class: kind, action, outcome });
  });

  it('retries a writing tool that was turned away before it ran', async () => {
    const server = new Server(INFO);
    let attempts = 0;
    server.tool({ name: 'pay' }, () => (++attempts < 2 ? Promise.reject(busy('Busy')) : 'paid'));
    const { call } = await started({ servers: { s: { target: server } } });
    expect(textOf((await call('s_pay')).result)).toBe('paid');
  });

  it('fails over only from a read-only tool to a read-only one that the tenant may use', async () => {
    const silent = new Server(INFO);
    for (const name of ['read', 'sly', 'write', 'vital']) silent.tool({ name }, () => new Promise(() => {}));
    const tools = {
      read: { readOnly: true, degradation: 'failover', replacement: 'copy_echo' },
      sly: { readOnly: true, degradation: 'failover', replacement: 'writer_echo' },
      write: { replacement: 'copy_echo' },
      vital: { readOnly: true, degradation: 'stop' },
    } as const;
    const { call, records } = await started({
      servers: {
        s: { target: silent, timeout: 10, tools },
        copy: { target: echoServer(), readOnly: true },
        writer: { target: echoServer() },
      },
      tenants: { a: { allow: ['*'] }, b: { allow: ['s_*'] } },
      limits: { breakerFailures: 100 },
    });
    expect(await call('s_read', HI, of('a'))).toMatchObject({ replacedBy: 'copy_echo', result: { content: [HI] } });
    await until(() => expect(records).toMatchObject([{ outcome: 'connection' }, { replaces: records[0]?.callId }]));
    expect((await call('s_read', HI, of('b'))).result).toBeUndefined();
    expect((await call('s_sly', HI, of('a'))).failure).toMatchObject({
      action: 'another-path',
      replacement: 'writer_echo',
    });
    expect((await call('s_write', HI, of('a'))).failure).toMatchObject({ action: 'stop', outcome: 'unknown' });
    expect((await call('s_vital', HI, of('a'))).failure).toMatchObject({ action: 'stop' });
  });
});

describe('a large result', () => {
  it('comes back as a summary, with a link for that caller alone', async () => {
    const { host, call } = await started({
      servers: { s: { target: echoServer() } },
      limits: { maxResultBytes: 1000 },
    });
    const text = 'é'.repeat(600);
    const { result, failure } = await call('s_echo', { text }, of('a'));
    const [summary, link] = result!.content as any;
    expect([failure, result!.isError]).toEqual([undefined, undefined]);
    expect(summary.text).toMatch(/^The call succeeded.*\nIt starts:\né{250}$/);
    const { result: whole } = await host.readResource({ uri: link.uri }, of('a'));
    expect(textOf(JSON.parse((whole!.contents[0] as any).text))).toBe(text);
    for (const other of [of('b', 'someone@a'), of('a', 'a colleague'), {}])
      expect((await host.readResource({ uri: link.uri }, other)).failure!.message).toContain('not found');
  });

  it('costs the tenant that stores the most its oldest, when the store is full', () => {
    const store = memoryArtifacts({ maxBytes: 10 });
    for (const [tenant, id, json] of ['a 1 x', 'b 2 xxxx', 'b 3 xxxx', 'b 4 xxxx'].map((row) => row.split(' '))) {
      store.put(tenant!, id!, json!);
    }
    expect([store.get('a', '1'), store.get('b', '2'), store.get('b', '3')]).toEqual(['x', undefined, 'xxxx']);
    expect(() => store.put('a', '5', 'x'.repeat(11))).toThrow('over');
  });
});

describe('the audit', () => {
  it('has the start and the outcome of a call, with digests and no values, and ids that the server got too', async () => {
    const server = new Server({ name: 'ids', version: '2.0.0' });
    server.tool({ name: 'ids' }, (_, call) => ({ structuredContent: call.meta[META_CALL] }));
    const audit = join(scratch(), 'audit.jsonl');
    const { host, call } = await started({ servers: { s: { target: server } }, audit });
    const params = { name: 's_ids', arguments: { card: 'secret' }, _meta: { [META_CALL]: { tenant: 'forged' } } };
    const { callId, result } = await host.callTool(params, { ...of('a'), runId: 'run\n1' });
    await call('x'.repeat(100_000));
    await host.close();

    expect(result!.structuredContent).toEqual({ callId, runId: 'run\n1', tenant: 'a', caller: 'someone@a' });
    const text = readFileSync(audit, 'utf8');
    const [start, first, second, ...rest] = text
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(start).toMatchObject({ callId, outcome: 'started', argumentsDigest: sha256(params.arguments) });
    expect(first).toEqual({
      v: 2,
      started: true,
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      callId,
      runId: 'run\n1',
      caller: 'someone@a',
      tenant: 'a',
      method: 'tools/call',
      name: 's_ids',
      version: Object.keys(host.lock().tools)[0]!.split('@')[1],
      server: 's',
      serverVersion: '2.0.0',
      revision: NEW,
      risk: 'high',
      argumentsDigest: sha256(params.arguments),
      resultDigest: sha256(result),
      resultBytes: JSON.stringify(result).length,
      latencyMs: expect.any(Number),
      attempts: 1,
      outcome: 'ok',
    });
    expect([second.code, second.attempts, second.name.length, rest]).toEqual(['unknown', 0, 200, []]);
    expect(statSync(audit).mode & 0o077).toBe(0);
  });

  it('holds values on request', async () => {
    const { call, records } = await started({ servers: { s: { target: echoServer() } }, auditValues: true });
    await call('s_echo', HI);
    await until(() => expect(records).toMatchObject([{ arguments: HI, result: { content: [HI] } }]));
  });

  it('stops high-risk calls while it cannot be written, and loses no record', async () => {
    const audit = join(scratch(), 'audit.jsonl');
    const servers = { high: { target: echoServer() }, low: { target: echoServer(), readOnly: true } };
    const { host, call, eventsOf } = await started({ servers, audit });
    rmSync(audit);
    mkdirSync(audit);
    await expect(new Host({ servers, audit }).start()).rejects.toThrow('The audit cannot be written');
    expect((await call('low_echo', HI)).failure).toBeUndefined();
    expect((await call('high_echo', HI)).failure).toMatchObject({
      class: 'policy',
      code: 'audit',
      outcome: 'not-sent',
    });
    expect((await call('low_echo', HI)).failure).toBeUndefined();
    rmSync(audit, { recursive: true });
    await until(() => expect(eventsOf('audit')).toHaveLength(2));
    expect((await call('high_echo', HI)).failure).toBeUndefined();
    await host.close();
    const lines = readFileSync(audit, 'utf8').trim().split('\n');
    expect(lines.map((line) => JSON.parse(line).outcome)).toEqual(['ok', 'policy', 'ok', 'started', 'ok']);
  });

  it('has a record of a call that still waited for approval when the host closed', async () => {
    const { host, call, records } = await started({
      servers: { s: { target: echoServer(), approval: true } },
      approve: () => new Promise(() => {}),
      limits: { shutdownGrace: 1 },
    });
    const waiting = call('s_echo', HI);
    await host.close();
    expect((await waiting).failure).toMatchObject({ outcome: 'not-sent' });
    expect(records).toMatchObject([{ name: 's_echo', attempts: 0 }]);
  });

  it('says so when it closes with records that a sink never took', async () => {
    const host = new Host({ audit: () => Promise.reject(new Error('full')), onEvent() {} });
    await (await host.start()).callTool({ name: 'nothing' });
    await expect(host.close()).rejects.toThrow('1 audit records could not be written');
  });
});
