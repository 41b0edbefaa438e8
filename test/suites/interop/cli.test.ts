// The command as users get it, from a tarball, against the official servers and our own.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { folder, HANDSHAKE, here, MODERN, run, start, stdio } from '../../unit/cli/command.ts';
import { commandFor, listening } from './processes.ts';

const place = mkdtempSync(join(tmpdir(), 'mcp-keel-installed-'));
const installed = join(place, 'app/node_modules/.bin/mcp-keel');
const keel = (args: string[], input?: string) => run(args, { program: [installed], input });
const wordsOf = ({ command, args }) => ['--', command, ...args];

beforeAll(async () => {
  // A copy without scripts is packed, since `prepare` would rebuild dist/ under the other suites.
  const [source, app] = [join(place, 'source'), join(place, 'app')];
  const { scripts: _, ...manifest } = JSON.parse(readFileSync(here('../../../package.json'), 'utf8'));
  for (const name of ['dist', 'spec-fixtures'])
    cpSync(here(`../../../${name}`), join(source, name), { recursive: true });
  writeFileSync(join(source, 'package.json'), JSON.stringify(manifest));
  mkdirSync(app);
  const npm = (cwd: string, ...args: string[]) => promisify(execFile)('npm', args, { cwd });
  await npm(source, 'pack');
  const tarball = join(source, `mcp-keel-${manifest.version}.tgz`);
  await npm(app, 'install', '--prefix', app, '--prefer-offline', '--no-audit', '--no-fund', tarball);
});
afterAll(() => rmSync(place, { recursive: true, force: true }));

describe.each(['stdio', 'streamableHttp', 'sse'])('server-everything in %s mode', (mode) => {
  const served = mode === 'stdio' ? undefined : listening('everything', mode);
  const target = () => (served ? [served.url] : wordsOf(commandFor('everything', mode)));

  test('inspect', async () => {
    const { code, json } = await keel(['inspect', '--json', ...target()]);
    expect([code, json().faults]).toEqual([0, []]);
    expect(json().revisions.map(({ spoken }) => spoken)).toEqual([false, true, true, true, true]);
    expect(json().tools.map(({ name }) => name)).toContain('echo');
  });

  test('call, read and prompt', async () => {
    expect(await keel(['call', 'echo', '{"message":"é 😀"}', ...target()])).toMatchObject({
      code: 0,
      stdout: 'Echo: é 😀\n',
    });
    const long = await keel(['call', 'trigger-long-running-operation', '{"duration":0.2,"steps":2}', ...target()]);
    expect(long).toMatchObject({ code: 0, stderr: expect.stringContaining('progress: 1/2') });
    const mistyped = await keel(['call', 'get_sum', ...target()]);
    expect(mistyped).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "get-sum"?') });
    expect((await keel(['read', 'demo://resource/dynamic/text/1', ...target()])).stdout).toContain('Resource 1');
    expect((await keel(['prompt', 'args-prompt', '{"city":"Oslo"}', ...target()])).stdout).toMatch(/^user:\n.*Oslo/);
  });

  test('a form with every kind of field', async () => {
    const { code, stdout } = await keel(
      ['call', 'trigger-elicitation-request', ...target()],
      `Ada\ny${'\n'.repeat(20)}`,
    );
    expect([code, stdout]).toEqual([0, expect.stringContaining('"name": "Ada"')]);
  });
});

describe.each([
  ['v1', 'stdio', HANDSHAKE],
  ['v1', 'http', HANDSHAKE],
  ['v2', 'stdio', MODERN],
  ['v2', 'http', MODERN],
])('the official SDK %s on %s', (name, mode, revision) => {
  const served = mode === 'http' ? listening(name, mode) : undefined;
  const target = () => (served ? [served.url] : wordsOf(commandFor(name)));

  test('a question through the tap, and its transcript replayed', async () => {
    const file = folder()('greet.transcript');
    const tap = ['--', installed, 'tap', '--transcript', file, ...target()];
    expect((await keel(['call', 'greet', '--revision', revision, ...tap], 'Ada\n')).stdout).toBe('Hello, Ada\n');
    expect(await keel(['replay', '--timeout', '20s', file, ...target()])).toMatchObject({ code: 0 });
  });

  test('bench beside our own', async () => {
    const { code, json } = await keel([
      'bench',
      'add',
      '{"a":1,"b":2}',
      '-c',
      '4',
      '-d',
      '100ms',
      '--json',
      ...target(),
      ...(served ? stdio() : [':::', ...stdio().slice(1)]),
    ]);
    expect([code, json().rows]).toMatchObject([
      0,
      [
        { revision, errors: 0 },
        { revision: MODERN, errors: 0 },
      ],
    ]);
  });

  // On stdio, the count would end with the process.
  if (!served) return;
  test('Ctrl-C reaches the handler', async () => {
    const { child, ended, says } = start(['call', 'wait', ...target()], { program: [installed] });
    await says(/progress: 1\/2/);
    child.kill('SIGINT');
    expect((await ended).code).toBe(130);
    expect((await keel(['call', 'cancellations', ...target()])).stdout).toBe('1\n');
  });
});

test('the transcripts that come with the package pass against our server', async () => {
  const fixtures = join(place, 'app/node_modules/mcp-keel/spec-fixtures', MODERN);
  const { code, json } = await keel(['replay', '--json', fixtures, ...stdio('reference.js')]);
  expect([code, json().failed, json().passed > 20]).toEqual([0, 0, true]);
});

test('lock, gateway and report, with an official server and our own', async () => {
  const path = folder();
  const mcpServers = {
    all: commandFor('everything', 'stdio'),
    ours: { command: process.execPath, args: [here('server.js')] },
  };
  const config = path(
    'mcp.json',
    JSON.stringify({ mcpServers, keel: { audit: 'audit.jsonl', limits: { startWait: 30_000 } } }),
  );
  expect([(await keel(['lock', config])).code, (await keel(['lock', '--check', config])).code]).toEqual([0, 0]);
  const called = await keel(['call', 'all_echo', '{"message":"hi"}', '--', installed, 'gateway', config]);
  expect(called.stdout).toBe('Echo: hi\n');
  const { tools, unused } = (await keel(['report', '--json', path('audit.jsonl')])).json();
  expect(tools).toMatchObject([{ name: 'all_echo', calls: 1 }]);
  expect(unused).toEqual(expect.arrayContaining(['all_get-sum', 'ours_echo']));
});
