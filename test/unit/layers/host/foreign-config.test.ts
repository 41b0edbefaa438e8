// The files of other hosts, in the forms that their own manuals give.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readConfig, readTarget } from 'mcp-keel/host';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { scratch } from './support.ts';

const env = { TOKEN: 'hush', lower: 'low' };
let home: string;
beforeEach(() => {
  home = scratch();
  vi.stubEnv('HOME', home);
  vi.stubEnv('XDG_CONFIG_HOME', '');
  onTestFinished(() => void vi.unstubAllEnvs());
});

/** Writes a file under the home folder. `#{NAME}` stands for a reference. */
function saved(name: string, content: unknown) {
  const file = join(home, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(
    file,
    (typeof content === 'string' ? content : JSON.stringify(content, null, 1)).replaceAll('#{', '${'),
  );
  return file;
}
const serversOf = async (file: string, options = {}) => (await readConfig(file, { env, ...options })).servers as any;
const running = (servers) => Object.keys(servers).filter((name) => !servers[name].disabled);
const targetOf = (entry: object) => readTarget(saved('mcp.json', { mcpServers: { s: entry } }), 's', { env });
const x = { command: 'x' };

describe('Claude Code', () => {
  const userFile = () =>
    saved('.claude.json', {
      numStartups: 3,
      mcpServers: { both: { command: 'user' }, user: x, off: x },
      projects: {
        [join(home, 'shop')]: { mcpServers: { both: { command: 'local' }, local: x }, disabledMcpServers: ['off'] },
        [join(home, 'blog')]: { mcpServers: { blog: { command: '#{UNSET}' } } },
        [join(home, 'empty')]: { mcpServers: {} },
      },
    });

  it("puts the project's servers over the user's, anywhere in its repository, and names other projects", async () => {
    saved('shop/.git/HEAD', '');
    saved('shop/src/a.js', '');
    const onNote = vi.fn();
    const servers = await serversOf(userFile(), { project: join(home, 'shop/src'), onNote });
    expect(running(servers)).toEqual(['both', 'user', 'local']);
    expect(servers.both.target).toMatchObject({ command: 'local', cwd: join(home, 'shop') });
    expect(onNote.mock.calls).toEqual([[expect.stringMatching(/the servers of "[^"]*blog" apply only when run in/)]]);
  });

  it("takes no project's servers elsewhere, and says where they are", async () => {
    const project = join(home, 'other');
    const servers = await serversOf(userFile(), { project, onNote() {} });
    expect([running(servers), servers.both.target]).toMatchObject([
      ['both', 'user', 'off'],
      { command: 'user', cwd: project },
    ]);
    await expect(readTarget(userFile(), 'local', { project })).rejects.toThrow(/no server "local".*\n.*shop/);
    const onlyLocal = saved('.claude.json', { projects: { '/shop': { mcpServers: { x } } } });
    await expect(serversOf(onlyLocal, { project })).rejects.toThrow(/no server for ".*other": the servers of "\/shop"/);
  });

  it('leaves out the servers of .mcp.json that the user has rejected', async () => {
    const file = saved('shop/.mcp.json', { mcpServers: { a: x, b: x, c: x } });
    saved('shop/.claude/settings.json', { disabledMcpjsonServers: ['a'] });
    saved('shop/.claude/settings.local.json', { disabledMcpjsonServers: ['c'] });
    expect(running(await serversOf(file))).toEqual(['b']);
    await expect(readTarget(file, 'c')).rejects.toThrow(
      'switched off by "disabledMcpjsonServers of .claude/settings.local',
    );
  });
});

it("reads Gemini CLI's file, for a project or for the user", async () => {
  const settings = {
    mcp: { allowed: ['tools', 'web', 'both'], excluded: ['Both'] },
    mcpServers: {
      tools: { command: 'py', args: ['a$lower'], env: { KEY: '$TOKEN' }, cwd: './tools', trust: true },
      web: { httpUrl: 'https://a.example/mcp', headers: { Authorization: 'Bearer $TOKEN' } },
      both: x,
      unlisted: { command: '$UNSET' },
    },
  };
  const servers = await serversOf(saved('shop/.gemini/settings.json', settings));
  expect(running(servers)).toEqual(['tools', 'web']);
  expect([servers.tools.target, servers.web.target]).toEqual([
    { command: 'py', args: ['alow'], env: { KEY: 'hush' }, cwd: join(home, 'shop/tools') },
    { url: 'https://a.example/mcp', headers: { Authorization: 'Bearer hush' } },
  ]);
  const userWide = await serversOf(saved('.gemini/settings.json', settings), { project: '/blog' });
  expect(userWide.tools.target.cwd).toBe('/blog/tools');
});

it("reads Zed's present and older forms", async () => {
  const context_servers = {
    flat: { source: 'custom', command: 'a', args: ['1'], env: null },
    nested: { command: { path: 'b', args: ['2'], env: { K: 'v' } }, settings: {} },
    remote: { url: 'https://a.example/mcp' },
    extension: { enabled: false, settings: {} },
  };
  const servers = await serversOf(saved('shop/.zed/settings.json', { theme: 'One', context_servers }));
  const cwd = join(home, 'shop');
  expect(running(servers).map((name) => servers[name].target)).toEqual([
    { command: 'a', args: ['1'], env: {}, cwd },
    { command: 'b', args: ['2'], env: { K: 'v' }, cwd },
    { url: 'https://a.example/mcp', headers: {} },
  ]);
});

it("reads opencode's file, with its references and its patterns of tools", async () => {
  saved('.secrets/key', 'from home\n');
  saved('shop/key', 'beside\r\n');
  const local = { type: 'local', command: ['x'] };
  const servers = await serversOf(
    saved('shop/opencode.jsonc', {
      mcp: {
        notes: { type: 'local', command: ['npx', '-y', '{env:TOKEN}'], environment: { A: '{file:~/.secrets/key}' } },
        web: { type: 'remote', url: 'https://a.example/', oauth: {}, headers: { Key: '{file:./key}' } },
        ...{ 'big-1': local, 'big-2': local, denied: local, idle: { enabled: false } },
      },
      tools: { write: false, 'big*': false, 'big-2_*': true, notes_delete: false },
      permission: { 'denied_*': 'deny', bash: { '*': 'ask' } },
    }),
  );
  expect(running(servers)).toEqual(['notes', 'web', 'big-2']);
  expect([servers.notes, servers.web.target.headers]).toEqual([
    {
      target: { command: 'npx', args: ['-y', 'hush'], env: { A: 'from home' }, cwd: join(home, 'shop') },
      tools: { delete: { disabled: true } },
    },
    { Key: 'beside' },
  ]);
});

it("takes an input's default, unless a value is given", async () => {
  const inputs = [
    { id: 'a', default: 'usual' },
    { id: 'b', default: 'usual' },
  ];
  const file = saved('mcp.json', { inputs, servers: { s: { ...x, args: ['#{input:a}', '#{input:b}'] } } });
  expect((await serversOf(file, { inputs: { b: 'given' } })).s.target.args).toEqual(['usual', 'given']);
});

it('fills in ~ and $NAME inside lists, mounts, paths and JSON, but not the home of another machine', async () => {
  const texts = {
    'type=bind,src=~/a': `type=bind,src=${home}/a`,
    '--env=FILE=~/a': `--env=FILE=${home}/a`,
    '~/a,~/b': `${home}/a,${home}/b`,
    '/bin:~/bin': `/bin:${home}/bin`,
    'https://a.example/$TOKEN/mcp': 'https://a.example/hush/mcp',
    '{"key":"$TOKEN"}': '{"key":"hush"}',
    'ada@box:~/a': 'ada@box:~/a',
    'https://a.example/$metadata?dir=~/a': 'https://a.example/$metadata?dir=~/a',
  };
  expect(await targetOf({ ...x, args: Object.keys(texts) })).toMatchObject({ args: Object.values(texts) });
});

describe("another host's restriction", () => {
  it.each([
    [{ isActive: false }, 'disabled', false],
    [{ allowedTools: ['a'] }, 'includeTools', ['a']],
    [{ enabled_tools: ['a'] }, 'includeTools', ['a']],
    [{ blockedTools: ['a'] }, 'excludeTools', ['a']],
  ])('%j is refused until ours stands beside it', async (theirs, ours, value) => {
    await expect(targetOf({ ...x, ...theirs })).rejects.toThrow(`would not be applied. Give "${ours}" too`);
    expect(await targetOf({ ...x, ...theirs, [ours]: value })).toMatchObject(x);
  });

  it("is refused in Claude Code's settings beside the file, unless it denies nothing", async () => {
    const file = saved('.mcp.json', { mcpServers: { s: x, off: x }, disabledServers: ['off'] });
    saved('.claude/settings.json', { deniedMcpServers: [] });
    expect(running(await serversOf(file))).toEqual(['s']);
    saved('.claude/settings.json', { deniedMcpServers: [{ serverName: 's' }] });
    await expect(serversOf(file)).rejects.toThrow(/settings\.json:2:2: deniedMcpServers: cannot be applied/);
  });

  it.each([
    [{ permission: 'deny' }, { disabled: true }],
    [{ tools: { 'my_notes_*': false } }, { disabled: true }],
    [{ permission: { my_notes_drop: { '*': 'deny' } } }, { tools: { drop: { disabled: true } } }],
    [{ permission: { mcp__my_notes__drop: 'deny' } }, { tools: { drop: { disabled: true } } }],
  ])("holds in opencode's form %j", async (rules, expected) => {
    const file = saved('opencode.json', { mcp: { 'my.notes': { type: 'local', command: ['x'] } }, ...rules });
    expect((await serversOf(file))['my.notes']).toMatchObject(expected);
  });
});

it('fills in ~ and $NAME where they can mean nothing else', async () => {
  const literal = ['a~/b', '~1.2', 'pa$TOKEN', '$filter', '$5', '{env:TOKEN}', '$OWN'];
  const args = ['~', '--dir=~/a', '--key=$TOKEN', '#{$}TOKEN', ...literal];
  expect(await targetOf({ command: '~/bin/x', args, env: { OWN: '~/own' }, cwd: '~/work' })).toEqual({
    command: join(home, 'bin/x'),
    args: [home, `--dir=${home}/a`, '--key=hush', '$TOKEN', ...literal],
    env: { OWN: join(home, 'own') },
    cwd: join(home, 'work'),
  });
});

it.each([
  ['bash', ['-lc', '~/run $TOKEN $UNSET']],
  ['docker', ['exec', 'db', 'sh', '-c', 'run $TOKEN']],
  ['ssh', ['box', '~/bin/serve']],
])('leaves them to the shell behind %s', async (command, args) => {
  expect(await targetOf({ command, args })).toMatchObject({ args });
});

const url = 'https://a.example/mcp';

it.each([
  [{ url, oauth: { clientId: 'id' } }, 'oauth'],
  [{ url, auth: { CLIENT_ID: 'id' } }, 'auth'],
  [{ url, headersHelper: '/bin/headers' }, 'headersHelper'],
  [{ url, authProviderType: 'google_credentials' }, 'authProviderType'],
  [{ url, bearer_token_env_var: 'TOKEN' }, 'bearer_token_env_var'],
  [{ url, requestInit: { headers: { A: 'b' } } }, 'requestInit'],
  [{ url, env: { API_KEY: 'hush' } }, 'env'],
  [{ ...x, headers: { A: 'hush' } }, 'headers'],
  [{ ...x, apiKey: 'hush' }, 'apiKey'],
])('refuses %j, whose credentials would be lost', async (entry, key) => {
  const { message } = (await targetOf(entry).catch((error) => error)) as Error;
  expect(message).toContain(`mcpServers.s.${key}: holds credentials that would not be used`);
  expect(message).not.toContain('hush');
});

it.each([
  { oauth: { clientId: 'id' }, headers: { authorization: 'Bearer a' } },
  { oauth: false, author: 'Ada', maxTokens: 5, autoApprove: ['get_token'], env: { DEBUG: '1' } },
  { oauth: { enabled: true }, authProviderType: 'dynamic_discovery' },
])('loses nothing of %j', async (keys) => {
  expect(await targetOf({ url, ...keys })).toMatchObject({ url });
});

it.each([
  ['config.toml', 'model = "a"\n[mcp_servers.a]\ncommand = "x"', 'config.toml: it is TOML'],
  ['config', '# Codex\n[mcp_servers.a]\ncommand = "x"', 'config: it is TOML'],
  ['a.json', '```json\n{}\n```', 'a.json:1:1: this is the fence of a Markdown code block'],
  ['config', 'extensions:\n  a: 1', 'config: it is YAML'],
  ['a.json', { context_servers: { pg: { settings: { url } } } }, ':3:3: context_servers.pg: is a Zed extension'],
  [
    'a.json',
    { context_servers: { s: { command: { path: 'x', args: ['$UNSET'] } } } },
    ':7:6: context_servers.s.command.args.0: $UNSET is not set',
  ],
  ['a.json', { mcp: { s: { command: ['x', '{env:UNSET}'] } } }, ':6:5: mcp.s.command.1: {env:UNSET} is not set'],
  [
    'a.json',
    { mcp: { s: { command: ['x'], environment: { A: '{file:no}' } } } },
    'mcp.s.environment.A: {file:no} cannot be read',
  ],
  [
    'a.json',
    { mcp: { s: { command: ['x'] } }, tools: { 's_drop*': false } },
    'tools.s_drop*: may match some tools of s',
  ],
  ['a.json', { mcp: { s: { command: ['x'] } }, mcpServers: {} }, 'mcp: the servers are under "mcpServers" already'],
  ['a.json', { mcp: { excluded: 's' }, mcpServers: { s: x } }, 'mcp.excluded: must be an array'],
  ['a.json', { deniedMcpServers: [{ serverName: 's' }], mcpServers: { s: x } }, 'deniedMcpServers: cannot be applied'],
  ['a.json', { mcpServers: { s: { command: '~ada/x' } } }, "s.command: starts with another user's home folder"],
  ['a.json', { mcpServers: { s: { url: 'https://a:b@a.example/' } } }, 's.url: must not hold credentials'],
])('refuses %s with %j', async (name, content, message) => {
  await expect(serversOf(saved(name, content))).rejects.toMatchObject({
    name: 'ConfigError',
    message: expect.stringContaining(message),
  });
});
