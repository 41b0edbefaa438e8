import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../support/auth/servers.ts';
import { CLI, folder, HANDSHAKE, here, http, MODERN, run, start, stdio } from './command.ts';

const fixture = (path: string) => here(`../../../spec-fixtures/${path}.transcript`);
const jsonLines = (text: string) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function host(target, revision) {
  const elicitForm = () => ({ action: 'accept' as const, content: { name: 'Ada' } });
  const client = await connect(target, { name: 'host', version: '1' }, { revisions: [revision], elicitForm });
  onTestFinished(() => client.close());
  return client;
}
const textOf = async (client, name, args?) => (await client.callTool({ name, arguments: args })).content[0].text;

describe('tap', () => {
  test('changes no byte, and passes on stderr and the exit code', async () => {
    const input = Buffer.from([...Buffer.from('\ufeff{ "a" : 1 }\r\n\n\x1b[2J'), 0xff, 0xc3]);
    const log = folder()('log');
    const script = 'cat; printf oops >&2; exit 7';
    const { code, bytes, stderr } = await run(['tap', '--log', log, '--', 'sh', '-c', script], { input });
    expect({ code, bytes, stderr }).toEqual({ code: 7, bytes: input, stderr: 'oops' });
    expect(readFileSync(log, 'utf8')).toMatch(/← - +invalid \\u001b\[2J/);
    expect(statSync(log).mode & 0o777).toBe(0o600);
  });

  test.each([
    ['stdio', MODERN],
    ['stdio', HANDSHAKE],
    ['HTTP', MODERN],
    ['HTTP', HANDSHAKE],
  ])('logs an exchange with a server on %s at %s, and saves a transcript that replays', async (transport, revision) => {
    const path = folder();
    const target = transport === 'HTTP' ? [await http()] : stdio();
    const args = [CLI, 'tap', '--json', '--log', path('log'), '--transcript', path('a.transcript'), ...target];
    const client = await host({ command: process.execPath, args, env: { XDG_STATE_HOME: path('') } }, revision);
    await client.listTools();
    expect([await textOf(client, 'greet'), await textOf(client, 'route', { region: 'é' })]).toEqual([
      'Hello, Ada',
      'é',
    ]);
    await client.close();
    const entries = jsonLines(readFileSync(path('log'), 'utf8'));
    expect(new Set(entries.map((entry) => entry.revision))).toEqual(new Set([revision]));
    expect(entries.at(-1)).toMatchObject({ v: 1, from: 'server', type: 'result', method: 'tools/call' });
    expect(entries.at(-1).durationMs).toBeGreaterThan(0);
    expect(await run(['replay', path(''), ...target])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 passed'),
    });
  });

  test.each([
    ['v1.tap.jsonl', ['--json']],
    ['v1.tap.txt', []],
  ])('appends to %s, a log of version 1, in the same format', async (sample, flags) => {
    const old = readFileSync(here(`samples/${sample}`), 'utf8');
    const log = folder()('log', old);
    const input = readFileSync(here('samples/v1.tap.input'));
    await run(['tap', ...flags, '--log', log, ...stdio('plain-server.js')], { input });
    const timeless = (text: string) =>
      text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|(?<="durationMs":)[\d.]+|[\d.,]+(?= ms\))/g, 'T');
    const written = readFileSync(log, 'utf8');
    expect(written.slice(0, old.length)).toBe(old);
    expect(timeless(written.slice(old.length))).toBe(timeless(old));
  });

  test('answers a host whose server cannot be reached', async () => {
    const { code, json } = await run(['tap', 'http://127.0.0.1:1/mcp'], {
      input: '{"jsonrpc":"2.0","id":"a","method":"ping"}',
    });
    expect([code, json()]).toMatchObject([
      3,
      { id: 'a', error: { message: expect.stringContaining('Could not reach') } },
    ]);
  });

  test('follows a redirect within the origin, and takes no header to another', async () => {
    const seen: string[] = [];
    const elsewhere = await listen(() => (request, response) => {
      seen.push(`elsewhere ${request.url}`);
      response.end();
    });
    const origin = await listen(() => (request, response) => {
      seen.push(`${request.url} ${request.headers['x-key']}`);
      response.writeHead(307, { location: request.url === '/mcp' ? '/mcp/' : elsewhere }).end();
    });
    const input = '{"jsonrpc":"2.0","id":1,"method":"ping"}';
    const { json } = await run(['tap', '-H', 'X-Key: hush', `${origin}/mcp`], { input });
    expect([seen, json().error.message]).toEqual([['/mcp hush', '/mcp/ hush'], 'The server answered HTTP 307']);
  });

  test("names itself, returns a balancer's cookie, and passes a 429 on without waiting", async () => {
    const seen: unknown[] = [];
    const origin = await listen(() => (request, response) => {
      seen.push([request.headers['user-agent'], request.headers.cookie]);
      response.writeHead(seen.length === 1 ? 202 : 429, { 'set-cookie': 'node=b', 'retry-after': '1' }).end();
    });
    const input = '{"jsonrpc":"2.0","method":"notifications/hello"}\n{"jsonrpc":"2.0","id":1,"method":"ping"}';
    const { json } = await run(['tap', `${origin}/mcp`], { input });
    const agent = expect.stringMatching(/^mcp-keel\//);
    expect(seen).toEqual([
      [agent, undefined],
      [agent, 'node=b'],
    ]);
    expect(json().error.message).toBe('The server answered HTTP 429');
  });

  test('with --http stands before a URL, and keeps web pages out', async () => {
    const { child, ended, says } = start(['tap', '--http', '0', await http()]);
    const url = await says(/http:\S+mcp/);
    for (const revision of [MODERN, HANDSHAKE]) {
      const client = await host({ url }, revision);
      expect(await textOf(client, 'greet')).toBe('Hello, Ada');
      await says(new RegExp(`← ${revision} result #\\d+ tools/call \\([\\d.,]+ ms\\) .*Hello, Ada`));
      await client.close();
    }
    for (const headers of [{ host: 'page.example' }, { origin: 'https://page.example' }]) {
      const [response] = await once(get(url, { headers, agent: false }), 'response');
      expect(response.resume().statusCode).toBe(403);
    }
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ code: 0, stdout: '' });
  });
});

describe('replay', () => {
  test('passes the reference server, and skips what is for a client', async () => {
    const files = [`${MODERN}/envelopes`, `${HANDSHAKE}/input`, `${HANDSHAKE}/detection`].map(fixture);
    const { code, json } = await run(['replay', '--json', ...files, ...stdio('reference.js')]);
    expect([code, json()]).toMatchObject([0, { passed: 2, failed: 0, skipped: 1 }]);
  });

  test('shows differences by line, and tells them from a bad file and from no server', async () => {
    const path = folder();
    const ping = 'transcript: 1\nclient: {"jsonrpc":"2.0","id":1,"method":"ping"}\n';
    const file = path('a', `${ping}server: {"jsonrpc":"2.0","id":1,"result":{"pong":true}}\n`);
    const differing = await run(['replay', file, ...stdio()]);
    expect(differing).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`${file}:3: expected true, got nothing at result.pong`),
    });
    expect((await run(['replay', file, 'http://127.0.0.1:1/mcp'])).code).toBe(3);
    const broken = await run(['replay', path('b', `${ping}server: {`), ...stdio()]);
    expect(broken).toMatchObject({ code: 2, stderr: expect.stringContaining(`${path('b')}:3: This is not JSON`) });
  });

  test('plays the server to a client', async () => {
    const file = folder()('a', 'transcript: 1\nclient: {"id":"{{id}}"}\nserver: {"was":"{{id}}"}\nclient: {"was":7}\n');
    expect((await run(['replay', '--role', 'client', file, '--', 'sh', '-c', `echo '{"id":7}'; cat`])).code).toBe(0);
  });
});

describe('bench', () => {
  const briefly = ['--warmup', '0', '--duration', '50ms'];

  test('puts targets side by side, in JSON and in a chart whose labels stay text', async () => {
    const [svg, url] = [folder()('chart.svg'), await http()];
    const commands = [...stdio(), ':::', 'env', 'A=<b>&', process.execPath, here('server.js'), HANDSHAKE];
    const args = ['bench', 'echo', '{"text":"hi"}', '-c', '1,4', '--json', '--svg', svg, ...briefly, url, ...commands];
    const { code, json } = await run(args);
    expect(code).toBe(0);
    expect(json().rows.map((row) => [row.concurrency, row.revision])).toEqual(
      [1, 4].flatMap((concurrency) => [MODERN, MODERN, HANDSHAKE].map((revision) => [concurrency, revision])),
    );
    for (const { calls, errors, rate, seconds, p50Ms, p99Ms, p999Ms } of json().rows) {
      expect([errors, Math.round(rate * seconds), 0 < p50Ms && p50Ms <= p99Ms && p99Ms <= p999Ms]).toEqual([
        0,
        calls,
        true,
      ]);
    }
    const chart = readFileSync(svg, 'utf8');
    expect(chart.match(/<circle/g)).toHaveLength(6 * 4);
    expect(chart).not.toMatch(/NaN|Infinity|<b>/);
  });

  test('at a fixed rate, charges a stall to every call that it held up', async () => {
    const args = [
      'bench',
      'stall',
      '{"ms":500}',
      '--rate',
      '500',
      '--warmup',
      '0',
      '-d',
      '200ms',
      '--json',
      ...stdio(),
    ];
    const [row] = (await run(args)).json().rows;
    expect(row).toMatchObject({ arrivalRate: 500, calls: 100, errors: 0 });
    // Four fifths of the calls fall due during the stall, each at least 300 ms before its end.
    expect(row.p50Ms).toBeGreaterThan(300);
  });

  test('counts errors, and says when it cannot keep up itself', async () => {
    const failing = await run(['bench', 'fail', '-c', '2', ...briefly, ...stdio()]);
    expect(failing).toMatchObject({ code: 1, stderr: expect.stringContaining('The first: Out of stock') });
    expect(failing.stdout).toMatch(/^target +revision +in flight +calls\/s +p50 ms +p99 ms +p99.9 ms +errors\n/);
    const flooded = await run(['bench', 'primes', '-r', '10000000', '--warmup', '0', '-d', '1ms', ...stdio()]);
    expect(flooded.stderr).toContain('mcp-keel itself was the bottleneck');
  });
});
