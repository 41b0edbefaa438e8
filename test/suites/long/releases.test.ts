// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a configuration file refers to variables so
import {
  chmodSync,
  existsSync,
  lstatSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { folder, run } from '../../unit/cli/command.ts';
import { clientAt, keysOf, site, tokenOf, until, worker } from '../../unit/cli/operating.ts';

const KEEL = { keys: keysOf('a', 'b'), tenants: { a: { allow: ['*'] }, b: { allow: ['*'] } }, audit: 'audit' };
const READ_ONLY = { readOnly: true, only: ['word'], owner: 'ops' };
const failsWith = (code: number, words: string) => ({ code, stderr: expect.stringContaining(words) });

async function served(servers: object) {
  const place = site(servers, KEEL);
  expect((await place.command('accept', '--all')).code).toBe(0);
  const { url } = await place.serve();
  const clients = [await clientAt(url, tokenOf('a')), await clientAt(url, tokenOf('b'))];
  const hear = (...expected: unknown[]) =>
    until(async () => expect(await Promise.all(clients.map(({ say }) => say('w_word')))).toEqual(expected));
  return { ...place, hear };
}

test('a second implementation is compared, tried by one tenant, released, and rolled back step by step', async () => {
  const next = worker({ WORD: 'hi' }, { ...READ_ONLY, implements: 'w' });
  const { command, hear, path } = await served({ w: worker({}, READ_ONLY), next });
  const samples = path(
    'samples.json',
    '[{"arguments":{}},{"arguments":{"n":1},"result":{"content":[{"type":"text","text":"hi"}]}}]',
  );
  expect(await command('compare', 'w_word', samples)).toMatchObject({
    code: 1,
    stdout: '{}\n  content.0.text: "hello" -> "hi"\n',
    stderr: expect.stringContaining('alike in 1 of 2 samples'),
  });
  await command('release', 'w_word', '--tenant', 'b', '--reason', 'Canary');
  await hear('hello', 'hi');
  const { stdout } = await command('status');
  const [, version] = /^w_word +ops +\w{8} on w; (\w{8}) on next for b +- +[\d-]{10} release$/m.exec(stdout)!;
  await command('release', `w_word@${version}`);
  await hear('hi', 'hi');
  await command('rollback', 'w_word');
  await hear('hello', 'hi');
  await command('rollback', 'w_word');
  await hear('hello', 'hello');
  expect(await command('rollback', 'w_word')).toMatchObject(failsWith(2, 'no release to roll back'));
  expect(readFileSync(path('audit'), 'utf8')).toMatch(/"method":"host\/release".*"tenant":"b".*"reason":"Canary"/);
}, 60_000);

test('a tool is withdrawn from one tenant or all, and restored, with no server and none of its secrets', async () => {
  const { command, hear, save } = await served({ w: worker({ SECRET: '${PATH}' }, READ_ONLY) });
  save({}, { w: worker({ SECRET: '${ONLY_THE_GATEWAY_HAS_IT}' }, READ_ONLY) });
  const refused = (reason: string) => `"w_word" is withdrawn: ${reason}`;
  await command('withdraw', 'w_word', '--tenant', 'a', '--reason', 'Misuse');
  await hear(refused('Misuse'), 'hello');
  expect(await command('restore', 'w_word')).toMatchObject(failsWith(2, 'withdrawn only from ["a"]'));
  await command('withdraw', 'w_word', '--reason', 'Leak');
  await hear(refused('Misuse'), refused('Leak'));
  expect(await command('restore', 'w_word', '--tenant', 'b')).toMatchObject(failsWith(2, 'withdrawn from all tenants'));
  expect(await command('restore', 'w_word')).toMatchObject(failsWith(0, 'stays withdrawn from a'));
  await hear(refused('Misuse'), 'hello');
  await command('restore', 'w_word', '--tenant', 'a');
  await hear('hello', 'hello');
}, 60_000);

test.skipIf(process.platform === 'win32')(
  'a lock behind a link is changed there, and keeps its permissions',
  async () => {
    const { command, path } = site({ w: worker({}, READ_ONLY) });
    symlinkSync('shared.json', path('mcp-keel.lock.json'));
    await command('lock');
    chmodSync(path('shared.json'), 0o660);
    await command('withdraw', 'w_word', '--reason', 'Leak');
    expect(JSON.parse(readFileSync(path('shared.json'), 'utf8')).withdrawn).toEqual({ w_word: { '*': 'Leak' } });
    expect(lstatSync(path('mcp-keel.lock.json')).isSymbolicLink()).toBe(true);
    expect(statSync(path('shared.json')).mode & 0o777).toBe(0o660);
  },
  60_000,
);

test('a withdrawal is held up by neither a damaged spending file nor the audit, which stops a restoration', async () => {
  const { command, path, save } = site({ w: worker({}, READ_ONLY) }, { budgets: [{ cost: 5, per: 'day' }] });
  await command('lock');
  path('mcp-keel.spending.json', '{');
  save({ audit: 'gone/audit' });
  const withdrawal = await command('withdraw', 'w_word', '--reason', 'Leak');
  expect(withdrawal).toMatchObject(failsWith(2, 'is withdrawn, but the audit has no record'));
  expect(await command('restore', 'w_word')).toMatchObject(failsWith(2, 'The audit cannot be written'));
  expect(JSON.parse(readFileSync(path('mcp-keel.lock.json'), 'utf8')).withdrawn).toEqual({ w_word: { '*': 'Leak' } });
}, 60_000);

test('report reads rotated files, compressed or not, and counts once what two of them hold', async () => {
  const path = folder();
  const call = {
    v: 2,
    time: '2020-02-01T00:00:00Z',
    name: 'w_word',
    method: 'tools/call',
    outcome: 'ok',
    latencyMs: 1,
  };
  const lines = (...ids: string[]) => ids.map((callId) => `${JSON.stringify({ ...call, callId })}\n`).join('');
  const packed = gzipSync(lines('a', 'b'));
  writeFileSync(path('audit.1.gz'), packed);
  writeFileSync(path('cut.gz'), packed.subarray(0, -12));
  const { stdout } = await run(['report', '--json', path('audit.1.gz'), path('audit', lines('b', 'c'))]);
  expect(JSON.parse(stdout).tools).toMatchObject([{ name: 'w_word', calls: 3 }]);
  for (const name of ['cut.gz', 'none.gz']) expect(await run(['report', path(name)])).toMatchObject(failsWith(2, name));
});

test('a server that is down keeps its pins, and holds up no other', async () => {
  const broken = folder()('broken');
  const servers = (about: string) => ({
    w: worker({ ABOUT: about }, { only: ['word', 'pid'], tools: { word: { name: 'speak' } } }),
    flaky: worker({ BROKEN: broken, ABOUT: about }, READ_ONLY),
  });
  const { command, save, path } = site(servers('Old'));
  await command('lock');
  save(
    {},
    { ...servers('New'), flaky: worker({ BROKEN: path('broken', '') }, READ_ONLY), third: worker({}, READ_ONLY) },
  );
  const status = await command('status', '--json');
  expect([status.code, status.json().servers.map(({ state }) => state)]).toEqual([1, ['up', 'down', 'up']]);
  expect(status.json().drift.map(({ kind, name }) => `${kind} ${name}`)).toEqual(['changed w_word', 'new third_word']);

  expect(await command('accept', 'speak')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^changed: "w_word@.*\n.*"Old" -> "New"\n$/),
  });
  expect(await command('accept', 'flaky_word')).toMatchObject(failsWith(3, 'flaky is down'));
  expect(await command('accept', '--all')).toMatchObject(failsWith(1, 'flaky is down, so its pins stay'));
  const { tools } = JSON.parse(readFileSync(path('mcp-keel.lock.json'), 'utf8'));
  expect(
    Object.entries(tools).map(([id, { definition }]: any) => `${id.split('@')[0]} ${definition.description}`),
  ).toEqual(['flaky_word Old', 'third_word Says a word', 'w_pid undefined', 'w_word New']);
  expect((await command('withdraw', 'speak', '--reason', 'No')).code).toBe(0);
}, 60_000);

test('withdrawals that are made at once all last, also after a writer has died', async () => {
  const tenants = Object.fromEntries([...'abcdef'].map((name) => [name, { allow: ['*'] }]));
  const { command, path } = site({ w: worker({}, READ_ONLY) }, { tenants });
  await command('lock');
  utimesSync(path('mcp-keel.lock.json.busy', ''), 0, 0);
  await Promise.all(
    Object.keys(tenants).map((name) => command('withdraw', 'w_word', '--tenant', name, '--reason', name)),
  );
  const { withdrawn } = JSON.parse(readFileSync(path('mcp-keel.lock.json'), 'utf8'));
  expect(Object.values(withdrawn.w_word).join('')).toBe('abcdef');
}, 60_000);

test('what cannot be done is refused with its cause, and leaves the lock as it is', async () => {
  const { command, path } = site({ w: worker({}, READ_ONLY) }, KEEL);
  expect(await command('withdraw', 'w_word', '--reason', 'No')).toMatchObject(failsWith(2, 'Accept all tools first'));
  expect(await command('accept', 'w_word')).toMatchObject(failsWith(2, 'Accept all tools first'));
  expect(existsSync(path('mcp-keel.lock.json'))).toBe(false);
  await command('lock');
  const before = readFileSync(path('mcp-keel.lock.json'), 'utf8');
  const refusals = [
    [['accept'], 'either TOOL or --all'],
    [['withdraw', 'w_word'], '--reason is missing'],
    [['withdraw', 'w_wrod', '--reason', 'No'], 'no tool "w_wrod"'],
    [['withdraw', 'w_word', '--reason', 'No', '--tenant', 'a', '--tenant', 'c'], 'no tenant "c"'],
    [['restore', 'w_word'], 'is not withdrawn'],
    [['release', 'w_word'], 'another version'],
    [['compare', 'w_word', path('samples', '[{"from":1}]')], 'must be a JSON list'],
  ] as const;
  for (const [[name, ...args], words] of refusals)
    expect(await command(name, ...args)).toMatchObject(failsWith(2, words));
  expect(readFileSync(path('mcp-keel.lock.json'), 'utf8')).toBe(before);
}, 60_000);

test('report takes a window, groups by tenant or owner, and shows last changes and overdue reviews', async () => {
  const tenants = {
    a: { allow: [{ name: 'w_*', reviewBy: '2020-02-01' }] },
    b: { allow: ['*'], reviewBy: '2999-01-01' },
  };
  const servers = { w: worker({}, { only: ['word', 'pid', 'ask'], owner: 'ops', tools: { pid: { owner: 'it' } } }) };
  const { command, path, file } = site(servers, { tenants, audit: 'audit' });
  await command('lock');
  const records = [
    ['2020-01-31T23:59:59.999Z', 'a', 'w_ask'],
    ['2020-02-01T00:00:00.000Z', 'a', 'w_word'],
    ['2020-02-10T00:00:00.000Z', 'b', 'w_pid'],
    ['2020-02-11T00:00:00.000Z', 'b', 'w_word'],
    ['2020-02-29T23:59:59.999Z', 'b', 'w_word'],
    ['2020-03-01T00:00:00.000Z', 'a', 'w_ask'],
  ].map(([time, tenant, name]) => ({
    v: 2,
    time,
    callId: time,
    tenant,
    name,
    method: 'tools/call',
    outcome: 'ok',
    latencyMs: 1,
  }));
  path('audit', `${records.map((record) => JSON.stringify(record)).join('\n')}\n`);
  await command('withdraw', 'w_pid', '--reason', 'Noisy');
  const report = (...args: string[]) => run(['report', '--config', file, ...args]);
  const february = ['--since', '2020-02', '--until', '2020-02'];
  const rows = async (by: string, ...window: string[]) =>
    (await report('--json', '--by', by, ...window))
      .json()
      .tools.map((row) => `${row[by]} ${row.name} ${row.calls} ${row.lastChange.action}`);
  expect(await rows('tenant', ...february)).toEqual(['a w_word 1 accept', 'b w_word 2 accept', 'b w_pid 1 withdraw']);
  expect(await rows('owner', ...february)).toEqual(['it w_pid 1 withdraw', 'ops w_word 3 accept']);
  expect(await rows('owner', '--since', '2020-02-10T01:00+02:00', '--until', '2020-02-10')).toEqual([
    'it w_pid 1 withdraw',
  ]);
  expect(await rows('owner', '--since', '30d')).toEqual([]);
  expect((await report(...february, '--by', 'owner')).stdout).toMatch(
    /^owner +tool +last change .*\nit +w_pid +[\d-]{10} withdraw .*not used \(1\)\n {2}w_ask \(ops, [\d-]{10} accept\)\n\nReviews overdue \(1\)\n {2}a: w_\*, due 2020-02-01\n$/s,
  );
  for (const since of ['2021-02-29', '01/02/2020', '2020-02-01T10:00'])
    expect(await report('--since', since)).toMatchObject(failsWith(2, '--since takes YYYY-MM'));
}, 60_000);
