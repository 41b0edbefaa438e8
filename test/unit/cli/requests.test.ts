import { once } from 'node:events';
import { existsSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server } from 'mcp-keel';
import { exactNumbers } from 'mcp-keel/extend';
import { serveHttp } from 'mcp-keel/node';
import { serveTasks } from 'mcp-keel/tasks';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startIssuer } from '../../support/auth/issuer.ts';
import { listen, startNotes } from '../../support/auth/servers.ts';
import { folder, HANDSHAKE, here, http, MODERN, run, start, stdio } from './command.ts';
import { NASTY } from './tools.js';

// biome-ignore lint/suspicious/noControlCharactersInRegex: none may be there
const CONTROL = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)/;

describe('the command line', () => {
  test('gives help and the version, and leaves what follows -- alone', async () => {
    const { version } = JSON.parse(readFileSync(here('../../../package.json'), 'utf8'));
    expect(await run(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
    expect((await run(['--help'])).stdout).toMatch(/Examples:\n {2}mcp-keel inspect/);
    expect((await run(['bench', '-h'])).stdout).toContain('--concurrency');
    expect((await run(['tap', '--', 'printf', '%s', '--help'])).stdout).toBe('--help');
  });

  test.each([
    [['inspct'], 'Did you mean "inspect"?'],
    [['inspect', 'node', 'server.js'], 'TARGET is missing'],
    [['inspect', 'localhost:3000/mcp'], 'starts with http://'],
    [['inspect', '--heder', 'a', '--', 'x'], 'Did you mean "--header"?'],
    [['inspect', '--revision', '2020', '--', 'x'], MODERN],
    [['inspect', '-H', 'Bearer hush', 'http://127.0.0.1:1/'], '"Name: value"'],
    [['call', 'echo', '{text:1}', '--', 'x'], `Write them like '{"name":"value"}'`],
    [['call', 'echo', '@nowhere.json', '--', 'x'], 'no such file'],
    [['bench', 'echo', '--rate', '1,000', '--', 'x'], 'whole numbers'],
  ])('refuses %j in one line', async (args, advice) => {
    const { code, stdout, stderr } = await run(args);
    expect({ code, stdout, lines: stderr.split('\n').length }).toEqual({ code: 2, stdout: '', lines: 2 });
    expect(stderr).toContain(advice);
    expect(stderr).not.toContain('hush');
  });

  test('tells a connection failure, a timeout and a failed tool apart', async () => {
    const refused = await run(['call', 'echo', 'http://127.0.0.1:1/mcp?key=hush']);
    expect(refused.code).toBe(3);
    expect(refused.stderr).toMatch(/^mcp-keel: Could not reach http:\/\/127.0.0.1:1\/mcp: .*server is running\n$/);
    const missing = await run(['call', 'echo', '--json', '--', 'no-such-command']);
    expect(JSON.parse(missing.stderr).error).toMatchObject({ exitCode: 3, kind: 'connection', outcome: 'not-sent' });
    const silent = await run(['call', 'echo', '--timeout', '50ms', `${await listen(() => () => {})}/mcp`]);
    expect(silent).toMatchObject({ code: 3, stderr: expect.stringContaining('raise --timeout') });
    expect(await run(['call', 'fail', ...stdio()])).toMatchObject({ code: 1, stdout: 'Out of stock\n' });
  });
});

describe('call, read and prompt', () => {
  test('keep every digit of a number, in the arguments and in the output', async () => {
    const server = new Server({ name: 'ids', version: '1' }, { numbers: exactNumbers });
    server.handle('tools/call', (params) => ({ content: [], structuredContent: params.arguments }));
    await using serving = await serveHttp(server, { port: 0 });
    for (const flags of [[], ['--json']]) {
      const { stdout } = await run(['call', 'echo', '{"id":1784000000123456789}', ...flags, serving.url]);
      expect(stdout).toMatch(/"id": ?1784000000123456789/);
    }
  });

  test('take arguments from a file or stdin, and pass the environment on', async () => {
    const file = folder()('args.json', '\ufeff{\r\n"name": "GREETING"\r\n}\r\n');
    const fromFile = await run(['call', 'env', `@${file}`, ...stdio()], { env: { GREETING: 'é 😀' } });
    expect(fromFile).toMatchObject({ code: 0, stdout: 'é 😀\n', stderr: '' });
    const fromStdin = await run(['call', 'add', '-', '--json', await http()], { input: '{"a":1,"b":2}' });
    expect(fromStdin.json().structuredContent).toEqual({ sum: 3 });
    expect((await run(['prompt', 'review', '{"code":3}', ...stdio()])).stdout).toBe(
      'user:\nReview 3 in any language\n',
    );
  });

  test.each([
    ['call', 'ecoh', 'server.js', 'tool "ecoh". Did you mean "echo"?'],
    ['call', 'sond', 'faulty.js', 'tool "sond". Did you mean "sound"?'],
    ['prompt', 'zzz', 'server.js', 'prompt "zzz". It has "review", "gallery"'],
  ])('%s %s names what was meant', async (command, name, server, advice) => {
    const outcome = await run([command, name, ...stdio(server)]);
    expect(outcome).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(`has no ${advice}\n`) });
  });

  test('let no escape sequence through, and lose nothing in JSON or in a file', async () => {
    const [text, json] = [await run(['call', 'nasty', ...stdio()]), await run(['call', 'nasty', '--json', ...stdio()])];
    expect(text.stdout).toBe('a\\u001b[2J\\u001b]0;title\\u0007\\u009b1m\\u000db\r\nc\n');
    expect(text.stderr).toMatch(/^error: a\\u001b.*\nprogress: 1\/2 a\\u001b/);
    expect(text.stderr + json.stdout + json.stderr).not.toMatch(CONTROL);
    expect(json.json().content[0].text).toBe(NASTY);
    const file = folder()('out');
    await run(['read', 'note://nasty', ...stdio()], { stdout: openSync(file, 'w') });
    expect(readFileSync(file, 'utf8')).toBe(NASTY);
    expect((await run(['read', 'note://nasty', ...stdio()])).stdout).toBe(text.stdout);
    expect([...(await run(['read', 'note://logo', '--raw', ...stdio()])).bytes]).toEqual([0, 1, 2]);
  });

  test.each([MODERN, HANDSHAKE])(
    'ask questions at %s, and give up on an answer that does not fit',
    async (revision) => {
      const order = (input: string) => run(['call', 'order', '--revision', revision, ...stdio()], { input });
      const content = { count: 3, size: 'M', extras: ['ice', 'lime'], paid: false };
      expect((await order('3\r\n\r\nIce, 2\r\nn')).json()).toEqual({ action: 'accept', content });
      expect(await order('30\n')).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('at most 9') });
    },
  );

  test('consent to nothing when the input ends, and offer roots and a stand-in for a model', async () => {
    expect((await run(['call', 'visit', ...stdio()])).stdout).toBe('Visit: cancel\n');
    const together = await run(['call', 'together', '--root', '/', ...stdio()], { input: 'Roses\n' });
    expect(together.stdout).toBe('file:/// Roses\n');
  });

  test.each([
    ['stdio', MODERN],
    ['HTTP', MODERN],
    ['HTTP', HANDSHAKE],
  ])('cancel on the wire at Ctrl-C, on %s at %s', async (transport, revision) => {
    const file = folder()('cancelled');
    const target = transport === 'HTTP' ? [await http()] : stdio();
    const { child, ended, says } = start(['call', 'slow', JSON.stringify({ file }), '--revision', revision, ...target]);
    await says(/progress: 0\/100 Step 0/);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 130, stdout: '' });
    await expect.poll(() => existsSync(file), { timeout: 5000 }).toBe(true);
  });

  test('follow a task to its end, and cancel it at Ctrl-C', async () => {
    const server = new Server({ name: 'builder', version: '1' });
    const tasks = serveTasks(server);
    const { url, close } = await serveHttp(server, { port: 0 });
    onTestFinished(() => Promise.all([tasks.close(), close()]).then(() => undefined));
    let signal: AbortSignal | undefined;
    server.tool({ name: 'build' }, () => sleep(20, 'Built'), { task: 'required' });
    const hang = (_, call) => {
      signal = call.signal;
      call.progress(1, 2);
      return once(call.signal, 'abort').then(() => 'Too late');
    };
    server.tool({ name: 'hang' }, hang, { task: 'required' });
    expect((await run(['call', 'build', url])).stdout).toBe('Built\n');
    const { child, ended, says } = start(['call', 'hang', url]);
    await says(/progress: 1\/2/);
    child.kill('SIGINT');
    expect((await ended).code).toBe(130);
    await expect.poll(() => signal?.aborted, { timeout: 5000 }).toBe(true);
  });

  test('sign in when the server asks, remember it, and send --header instead if that is given', async () => {
    const issuer = await startIssuer();
    const { url } = await startNotes({ issuer: issuer.url });
    const env = { XDG_STATE_HOME: folder()('') };
    const inCi = await run(['call', 'whoami', url], { env: { CI: 'true' } });
    expect(inCi).toMatchObject({ code: 3, stderr: expect.stringMatching(/nobody can do here.*--header/) });
    const first = start(['call', 'whoami', url], { env });
    await (await fetch(await first.says(/http:\S+authorize\S+(?=\n)/))).text();
    expect((await first.ended).stdout).toContain('ada');
    const input = '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}\n';
    expect((await run(['tap', url], { env, input })).json()).toMatchObject({ id: 1, error: { code: -32602 } });
    expect(issuer.requestsTo('/authorize')).toHaveLength(1);
    const token = await issuer.sign({ aud: url, sub: 'bob' });
    expect((await run(['call', 'whoami', '-H', `Authorization: Bearer ${token}`, url])).stdout).toContain('bob');
  });
});

test('a server that asks for roots right after the handshake has them before the call', async () => {
  const { code, stdout } = await run(['call', 'where', '--root', '/', ...stdio('plain-server.js')]);
  expect([code, stdout]).toEqual([0, 'roots: file:///\n']);
});

describe('inspect', () => {
  const spoken = ({ revisions }) => revisions.filter((each) => each.spoken).map((each) => each.revision);

  test('finds the revisions that a server really speaks, and no fault in a sound one', async () => {
    const { code, json } = await run(['inspect', '--json', await http({ revisions: [MODERN, '2025-03-26'] })]);
    expect([code, json().faults, spoken(json())]).toEqual([0, [], [MODERN, '2025-03-26']]);
    expect(json().negotiation.methods.ping).toMatchObject({ available: false, reason: expect.any(String) });
    expect([json().tools, json().resources, json().prompts].map(({ length }) => length)).toEqual([25, 3, 2]);
  });

  test('warns of what model APIs reject, and counts none of it as a fault', async () => {
    const plain = { type: 'object', properties: {} };
    const tools = [
      { name: `a-${'b'.repeat(62)}`, inputSchema: { type: 'object', properties: { 'a.b': { anyOf: [{}] } } } },
      { name: 'c'.repeat(65), inputSchema: plain },
      { name: 'notes.read', inputSchema: plain },
      { name: 'either', inputSchema: { type: 'object', oneOf: [{ required: ['a'] }, { required: ['b'] }] } },
      { name: 'bare', inputSchema: { type: 'object' } },
      { name: 'filter', inputSchema: { type: 'object', properties: { 'ids[]': {} } } },
    ];
    const args = ['--revision', HANDSHAKE, ...stdio('plain-server.js', JSON.stringify(tools))];
    const { code, json } = await run(['inspect', '--json', ...args]);
    expect([code, json().warnings.map(({ tool, kind }) => `${kind} ${tool}`)]).toEqual([
      0,
      [`name ${'c'.repeat(65)}`, 'name notes.read', 'root-union either', 'no-properties bare', 'property-name filter'],
    ]);
    expect((await run(['inspect', ...args])).stdout).toMatch(/Warnings \(5\)\n.*\n.*"notes.read" has "\." in its name/);
  });

  test('sees through a server that agrees to whatever it is asked for', async () => {
    const { faults } = (await run(['inspect', '--json', ...stdio('faulty.js', 'agreeable')])).json();
    expect(faults[0]).toMatchObject({ kind: 'revision' });
  });

  test('shows noise, invalid schemas, and capabilities that are not served', async () => {
    const { code, stdout } = await run(['inspect', ...stdio('faulty.js')]);
    expect(code).toBe(1);
    expect(stdout).not.toMatch(CONTROL);
    expect(stdout).toMatch(/2025-06-18 {2}no +the server offers "2025-03-26"\n {2}2025-03-26 {2}yes/);
    expect(stdout).toMatch(/resources\/list +client +no +the server did not declare the capability resources/);
    expect(stdout.split('Faults (6)\n')[1]!.trim().split('\n')).toEqual(
      [
        /1 line on stdout.*"Starting up"/,
        /nameless.*has no name/,
        /declares prompts, but prompts\/list fails/,
        /declares logging, but logging\/setLevel fails/,
        /inputSchema of "dangling".*nowhere/,
        /inputSchema of "untyped"/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });
});
