// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a configuration file refers to variables so
import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { browserSignIn, fileStore } from 'mcp-keel/oauth/node';
import { describe, expect, test } from 'vitest';
import { approve, startIssuer } from '../../support/auth/issuer.ts';
import { connectTo, listen, startNotes, whoami } from '../../support/auth/servers.ts';
import { CLI, HANDSHAKE, MODERN, run } from '../../unit/cli/command.ts';
import { clientAt, keysOf, site, tokenOf, until, worker } from '../../unit/cli/operating.ts';

const TENANTS = { ro: { allow: ['w_word', 'w_hold'] }, rw: { allow: ['*'] } };
const post = (url: string, headers = {}) => fetch(url, { method: 'POST', headers });
const isRunning = (pid: string) => {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
};

describe('who may call', () => {
  test('a key gives its tenant, and its token is written nowhere', async () => {
    const keys = { ci: { token: '${CI_TOKEN}', tenant: 'ro' }, ops: { tokenFile: 'ops.token', tenant: 'rw' } };
    const { path, serve, command } = site(
      { w: worker() },
      { http: { port: 0, path: '/v1' }, keys, tenants: TENANTS, audit: 'audit' },
    );
    path('ops.token', `\ufeff${tokenOf('ops')}\r\n`);
    expect((await command('lock')).code).toBe(0);
    const { url, child, ended } = await serve(['-v'], { CI_TOKEN: tokenOf('ci') });
    expect(url).toMatch(/\/v1$/);
    const [ci, ops] = [await clientAt(url, tokenOf('ci')), await clientAt(url, tokenOf('ops'), HANDSHAKE)];
    expect([await ci.tools(), await ci.say('w_word'), (await ops.tools()).length]).toEqual([
      ['w_hold', 'w_word'],
      'hello',
      7,
    ]);
    for (const authorization of ['', 'Bearer ', `Bearer ${tokenOf('ci')}0`, `Basic ${tokenOf('ci')}`, tokenOf('ci')]) {
      const { status, headers } = await post(url, { authorization });
      expect([status, headers.get('www-authenticate')]).toEqual([401, expect.stringMatching(/^Bearer /)]);
    }
    child.kill('SIGTERM');
    const audit = readFileSync(path('audit'), 'utf8');
    expect(audit).toContain('"caller":"key:ci","tenant":"ro"');
    expect(audit + (await ended).stderr).not.toContain('0123456789abcdef');
  });

  test("an issuer's tokens work beside keys", async () => {
    const issuer = await startIssuer();
    const auth = { resource: 'https://gateway.example/mcp', issuer: '${ISSUER}' };
    const { url, probe } = await site({ w: worker() }, { auth, keys: keysOf('rw'), tenants: TENANTS }).serve(
      undefined,
      { ISSUER: issuer.url },
    );
    const ada = await clientAt(url, await issuer.sign({ aud: auth.resource, tenant: 'ro' }));
    expect([(await ada.tools()).length, (await (await clientAt(url, tokenOf('rw'))).tools()).length]).toEqual([2, 7]);
    const refused = await post(url, { authorization: `Bearer ${await issuer.sign({ aud: 'another', tenant: 'ro' })}` });
    expect([refused.status, refused.headers.get('www-authenticate')]).toEqual([
      401,
      expect.stringContaining('resource_metadata'),
    ]);
    expect(await (await probe('/.well-known/oauth-protected-resource/mcp')).json()).toMatchObject({
      authorization_servers: [issuer.url],
    });
  });

  test.each([
    [{ http: { host: '0.0.0.0', port: 0 } }, /:\d+:\d+: keel\.http\.host: anyone who can reach "0\.0\.0\.0"/],
    [{ http: { port: 0, allowedHosts: ['*.example'] } }, /keel\.http: allowedHosts takes whole names/],
    [{ http: { port: 0 }, keys: { a: { token: 'needle' } } }, /keel\.keys\.a: its token must be 16 to/],
    [
      { http: { port: 0 }, keys: { a: { token: tokenOf('needle') }, b: { token: tokenOf('needle') } } },
      /keel\.keys\.b: has the same token as "a"/,
    ],
    [{ http: { port: 0 }, keys: keysOf('needless'), tenants: {} }, /there is no tenant "needless"/],
    [{ http: { port: 0 }, keys: { a: { token: '${UNSET}' } } }, /keel\.keys\.a\.token: .* is not set/],
    [{ http: { port: 0 }, auth: { resource: 'https://a.example', isuer: 'x' } }, /keel\.auth: .*isuer/],
    [{ http: { port: 0 }, redis: { url: 'http://:needle@127.0.0.1' } }, /keel\.redis: a URL must start with redis:/],
  ])('%j is refused', async (keel, message) => {
    const { code, stderr } = await site({}, keel).command('gateway');
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/needle\b/);
  });

  test('on stdio, --tenant picks the tenant and its data, and needs no key', async () => {
    const keel = {
      http: { port: 0 },
      keys: { ci: { token: '${UNSET}' } },
      tenants: { default: { allow: ['*'] }, ...TENANTS },
    };
    const { file, command } = site({ w: worker({ WORD: 'of ${tenant}+${caller}' }, { isolation: 'caller' }) }, keel);
    const { tools, say } = await clientAt({
      command: process.execPath,
      args: [CLI, 'gateway', file, '--tenant', 'ro'],
    });
    expect([await tools(), await say('w_word')]).toEqual([['w_hold', 'w_word'], 'of ro+_local']);
    expect(await command('gateway', '--tenant', 'or')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no tenant "or"'),
    });
    expect((await command('gateway', '--tenant', 'ro', '--http', '0')).code).toBe(2);
  });

  test('a server is reached with client credentials, or with a stored sign-in', async () => {
    const issuer = await startIssuer();
    const { url } = await startNotes({ issuer: issuer.url });
    const client = { issuer: issuer.url, clientId: 'gateway', clientSecret: '${SECRET}' };
    const { path, file, serve } = site({
      machine: { url, keel: { auth: client } },
      person: { url, keel: { auth: { signIn: true, store: 'credentials.json' } } },
      nobody: { url, keel: { auth: { signIn: true, store: 'empty.json' } } },
    });
    const open = async (page: string) => void (await fetch(await approve(page)));
    await whoami(
      await connectTo(url, browserSignIn({ clientName: 'mcp-keel', store: fileStore(path('credentials.json')), open })),
    );

    const gateway = await serve(undefined, { SECRET: 's3cret' });
    const { say } = await clientAt(gateway.url);
    for (const name of ['machine_whoami', 'person_whoami']) expect(JSON.parse(await say(name)).issuer).toBe(issuer.url);
    await gateway.says(/nobody is down: .*No sign-in is stored/);
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'client_credentials']);
    expect(issuer.requestsTo('/token')[1]!.headers.authorization).toBe(`Basic ${btoa('gateway:s3cret')}`);
    for (const server of ['machine', 'person']) {
      const { stdout } = await run(['call', 'whoami', '--config', file, '--server', server], {
        env: { SECRET: 's3cret' },
      });
      expect(JSON.parse(stdout).issuer).toBe(issuer.url);
    }
    expect(issuer.requestsTo('/authorize')).toHaveLength(1);
  });
});

describe('a save', () => {
  test.each([MODERN, HANDSHAKE])(
    'restarts only the server that changed, after its calls, and a %s client hears of it',
    async (revision) => {
      const { path, save, serve } = site({ w: worker(), other: worker() });
      const { url } = await serve();
      const { client, say, hold } = await clientAt(url, undefined, revision);
      let changes = 0;
      await client.listen({ toolsListChanged: true }, () => void changes++);
      const [old, other] = [await say('w_pid'), await say('other_pid')];
      const { answer } = await hold('w_hold', path('go'));

      save({}, { w: worker({ WORD: 'new' }), other: worker({}, { owner: 'ops', timeout: 9000 }), third: worker() });
      await until(async () => expect([await say('w_word'), await say('third_word')]).toEqual(['new', 'hello']));
      await until(() => expect(changes).toBeGreaterThan(0));
      path('go', '');
      expect([await answer, await say('other_pid')]).toEqual(['hello', other]);
      await until(() => expect(isRunning(old)).toBe(false));
    },
  );

  test("ends a key and its streams, lets its call finish, and leaves another key's stream", async () => {
    const { path, save, serve } = site({ w: worker() }, { keys: keysOf('ro', 'rw'), tenants: TENANTS });
    const { url } = await serve();
    const [ro, rw] = [await clientAt(url, tokenOf('ro')), await clientAt(url, tokenOf('rw'))];
    const [lost, kept] = await Promise.all(
      [ro, rw].map(({ client }) => client.listen({ toolsListChanged: true }, () => {})),
    );
    const { answer } = await ro.hold('w_hold', path('go'));
    path('rw.token', tokenOf('rw'));
    save({ keys: { rw: { tokenFile: 'rw.token', tenant: 'rw' } } });
    await lost!.closed;
    await expect(ro.say('w_word')).rejects.toMatchObject({ status: 401 });
    path('go', '');
    expect([await answer, await Promise.race([kept!.closed, rw.say('w_word')])]).toEqual(['hello', 'hello']);

    path('rw.token', tokenOf('rotated'));
    await kept!.closed;
    expect(await (await clientAt(url, tokenOf('rotated'))).say('w_word')).toBe('hello');
  });

  test('of the first key closes a gateway that was open', async () => {
    const { save, serve } = site({ w: worker() });
    const { url } = await serve();
    const { say } = await clientAt(url, undefined, HANDSHAKE);
    save({ keys: keysOf('default') });
    await until(() => expect(say('w_word')).rejects.toMatchObject({ status: 401 }));
    expect(await (await clientAt(url, tokenOf('default'), HANDSHAKE)).say('w_word')).toBe('hello');
  });

  test('without the last key admits nobody', async () => {
    const { save, serve } = site({ w: worker() }, { keys: keysOf('default') });
    const { url, says } = await serve();
    save({ keys: undefined });
    await says(/nobody may call/);
    const answers = [await post(url), await post(url, { authorization: `Bearer ${tokenOf('default')}` })];
    expect(answers.map(({ status }) => status)).toEqual([401, 401]);
  });

  test('of a bad file still ends the keys whose tokens were taken away, and their streams', async () => {
    const names = ['kept', 'removed', 'changed', 'rotated', 'deleted'];
    const inline = (name: string) => ({ token: tokenOf(name) });
    const keys = { kept: inline('kept'), rotated: { tokenFile: 'rotated' }, deleted: { tokenFile: 'deleted' } };
    const { path, save, serve } = site({ w: worker() });
    for (const name of ['rotated', 'deleted']) path(name, tokenOf(name));
    save({ keys: { ...keys, removed: inline('removed'), changed: inline('changed') } });
    const { url, says } = await serve();
    const clients = await Promise.all(names.map((name) => clientAt(url, tokenOf(name))));
    const streams = await Promise.all(clients.map(({ client }) => client.listen({ toolsListChanged: true }, () => {})));
    const answers = () => Promise.all(clients.map(({ say }) => say('w_word').catch(({ status }) => status)));

    save({ keys: { ...keys, changed: inline('new') }, tennants: {} });
    await says(/last good one stays/);
    expect(await answers()).toEqual(['hello', 401, 401, 'hello', 'hello']);
    path('mcp.json', '{,');
    await says(/mcp\.json:1:2/);
    path('rotated', tokenOf('another'));
    rmSync(path('deleted'));
    await Promise.all(streams.slice(1).map((stream) => stream!.closed));
    expect(await answers()).toEqual(['hello', 401, 401, 401, 401]);
  });

  test('of a bad file is reported with its line, and holds up neither calls nor the lock', async () => {
    const { path, save, serve, command } = site({ w: worker() });
    const { url, says } = await serve();
    const { say } = await clientAt(url);
    await command('lock');
    await says(/The lock was read again/);
    const lock = JSON.parse(readFileSync(path('mcp-keel.lock.json'), 'utf8'));

    save({}, { w: worker({}, { tools: { wrod: { approval: true } } }) });
    await says(/last good one stays:\n.*mcp\.json:\d+:\d+: mcpServers\.w\.keel\.tools\.wrod: w lists no such tool/);
    path('mcp.json', '{\n"mcpServers": {,');
    await says(/mcp\.json:2:16: /);
    expect(await say('w_word')).toBe('hello');
    path('mcp-keel.lock.json', JSON.stringify({ ...lock, withdrawn: { w_word: { '*': 'It lies' } } }));
    await until(async () => expect(await say('w_word')).toContain('withdrawn: It lies'));

    rmSync(path('mcp-keel.lock.json'));
    await says(/The lock is refused.*\n.*there is no such file/);
    save({ audit: 'elsewhere' });
    await says(/A change to keel\.audit needs a restart/);
    expect(await say('w_word')).toContain('withdrawn: It lies');
  });

  test.skipIf(process.platform === 'win32')(
    'is seen behind a link that moves, and SIGHUP reads what is not watched',
    async () => {
      const { path, file, serve } = site({});
      for (const [name, tools] of Object.entries({ one: ['*'], two: ['w_word'] })) {
        mkdirSync(path(name));
        const keel = { tenants: { default: { allow: tools } } };
        path(`${name}/mcp.json`, JSON.stringify({ mcpServers: { w: { ...worker(), envFile: 'env' } }, keel }));
        symlinkSync(name, path(`${name}.link`));
      }
      path('env', 'WORD=first');
      renameSync(path('one.link'), path('data'));
      rmSync(file);
      symlinkSync('data/mcp.json', file);
      const { url, child } = await serve();
      const { say, tools } = await clientAt(url);
      renameSync(path('two.link'), path('data'));
      await until(async () => expect(await tools()).toEqual(['w_word']));
      path('env', 'WORD=second');
      child.kill('SIGHUP');
      await until(async () => expect(await say('w_word')).toBe('second'));
    },
  );
});

describe('health', () => {
  test.skipIf(process.platform === 'win32').each([MODERN, HANDSHAKE])(
    'a %s call that waits for its user is finished after SIGTERM',
    async (revision) => {
      const { url, child, ended, probe } = await site({ w: worker({}, { isolation: 'caller' }) }).serve();
      async function elicitForm({ message }) {
        if (message === 'a-1') child.kill('SIGTERM');
        await until(async () => expect((await probe('/readyz')).status).toBe(503));
        return { action: 'accept', content: { word: message } };
      }
      const { say } = await clientAt(url, undefined, revision, { elicitForm });
      expect([await say('w_ask', { token: 'a' }), (await ended).code]).toEqual(['a-1 a-2', 0]);
    },
  );

  test('needs no key or known Host, and names no server', async () => {
    const { path, save, serve } = site(
      {},
      { keys: keysOf('default'), http: { port: 0, allowedHosts: ['gateway.example'] }, limits: { backOff: 10 } },
    );
    save({}, { payroll: worker({ BROKEN: path('broken', '') }) });
    const { url, probe } = await serve([]);
    const [response] = await once(get(new URL('/healthz', url), { headers: { host: 'pod.internal' } }), 'response');
    expect([response.statusCode, await text(response)]).toEqual([200, '{"status":"ok"}\n']);
    const unready = await probe('/readyz?verbose');
    expect([unready.status, await unready.json()]).toEqual([503, { status: 'unavailable', causes: ['servers'] }]);
    save({}, { payroll: worker({ BROKEN: path('broken') }), w: worker() });
    await until(async () => expect((await probe('/readyz')).status).toBe(200));
  });

  test.skipIf(process.platform === 'win32')(
    'SIGTERM fails /readyz, lets a call finish, and stops the servers',
    async () => {
      const { path, serve } = site({ w: worker() }, { audit: 'audit' });
      const { url, child, ended, probe } = await serve();
      const { say, hold } = await clientAt(url);
      const pid = await say('w_pid');
      const { answer } = await hold('w_hold', path('go'));
      child.kill('SIGTERM');
      await until(async () => expect(await (await probe('/readyz')).json()).toMatchObject({ causes: ['draining'] }));
      await until(() =>
        expect(say('w_word')).rejects.toMatchObject({
          message: expect.stringContaining('is stopping'),
          retryable: true,
        }),
      );
      path('go', '');
      expect([await answer, (await ended).code, isRunning(pid)]).toEqual(['hello', 0, false]);
      expect(readFileSync(path('audit'), 'utf8')).toMatch(/"name":"w_hold".*"outcome":"ok"/);
    },
  );

  test.skipIf(process.platform === 'win32')(
    'metrics are served for Prometheus, and a trace runs from the caller to the server',
    async () => {
      const spans: any[] = [];
      const collector = await listen(() => async (request, response) => {
        const { resourceSpans } = JSON.parse(await text(request));
        spans.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)));
        response.end('{}');
      });
      const spare = createServer().listen(0, '127.0.0.1');
      await once(spare, 'listening');
      const { port } = spare.address() as any;
      const tenants = { default: { allow: ['w_trace'], reviewBy: '2020-01-01' } };
      const { serve, command } = site(
        { w: worker() },
        { tenants, telemetry: { prometheus: { port }, traces: { url: collector } } },
      );
      expect(await command('gateway', '--http', '0')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('prometheus cannot listen'),
      });
      await new Promise((resolve) => spare.close(resolve));

      const { url, child, ended, says } = await serve();
      await says(/The grant of "w_trace" to "default" was due for review on 2020-01-01/);
      const { client, say } = await clientAt(url);
      const [traceId, callersSpan] = ['ab'.repeat(16), 'cd'.repeat(8)];
      const seen: any = await client.callTool({
        name: 'w_trace',
        _meta: { traceparent: `00-${traceId}-${callersSpan}-01` },
      });
      for (const name of ['w_word', 'made_up']) await expect(say(name)).rejects.toThrow('Unknown tool');
      const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      for (const line of [
        /^mcp_keel_calls_total\{tenant="default",name="w_trace",outcome="ok".*\} 1$/m,
        /^mcp_keel_calls_total\{tenant="default",name="w_word",outcome="policy",rule="allow-list".*\} 1$/m,
        /^mcp_keel_server_up\{server="w".*\} 1$/m,
        /^mcp_keel_config_current\S* 1$/m,
        /^mcp_keel_reviews_overdue\S* 1$/m,
        /^mcp_server_operation_duration\w*_count\{.*gen_ai_tool_name="w_trace".*\} 1$/m,
      ])
        expect(metrics).toMatch(line);
      expect(metrics).not.toContain('made_up');

      child.kill('SIGTERM');
      await ended;
      const [outer, inner] = ['w_trace', 'trace'].map((tool) =>
        spans.find(({ name }) => name === `tools/call ${tool}`),
      );
      expect([outer.parentSpanId, inner.parentSpanId]).toEqual([callersSpan, outer.spanId]);
      expect(seen.content[0].text).toBe(`00-${traceId}-${inner.spanId}-01`);
    },
  );
});
