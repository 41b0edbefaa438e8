import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { lockFileOf, readConfig } from 'mcp-keel/host';
import { expect, it } from 'vitest';
import { fickle, scratch, started, textOf } from './support.ts';

/** `#{NAME}` stands for a reference, which a template literal would take for its own. */
function saved(text: string | Buffer, name = 'mcp.json', folder = scratch()) {
  const file = join(folder, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof text === 'string' ? text.replaceAll('#{', '${') : text);
  return { file, folder };
}

const env = { TOKEN: 't$&#{NOT_AGAIN}'.replace('#', '$'), EMPTY: '' };

it('reads the mcpServers form as people save it', async () => {
  const { file, folder } = saved(
    `\ufeff{ // ours
      "globalShortcut": "",
      "mcpServers": {
        "Brave Search": { "command": "npx", "args": ["-y", 8080, "#{EMPTY:-x}",], "env": { "KEY": "#{TOKEN}", "DEBUG": true },
          "autoApprove": [], "timeout": 60, "disabledTools": ["drop"], "headers": null,
          "keel": { "risk": "low", "tools": { "drop": { "owner": "me" } } } },
        /* remote */ "docs": { "type": "streamable-http", "url": "https://example.com/#{MISSING:-mcp}", "includeTools": ["find"] },
        "off": { "disabled": true, "command": "#{MISSING}" },
      },
      "keel": { "audit": "logs/audit.jsonl", "tenants": { "a": { "allow": ["Brave-Search_*", "off_*"] } } },
    }`.replaceAll('\n', '\r\n'),
  );
  const config = await readConfig(file, { env });
  expect(config).toEqual({
    servers: {
      'Brave-Search': {
        target: { command: 'npx', args: ['-y', '8080', 'x'], env: { KEY: env.TOKEN, DEBUG: 'true' }, cwd: folder },
        risk: 'low',
        tools: { drop: { owner: 'me', disabled: true } },
      },
      docs: { target: { url: 'https://example.com/mcp', headers: {} }, only: ['find'] },
      off: expect.objectContaining({ disabled: true }),
    },
    audit: join(folder, 'logs/audit.jsonl'),
    tenants: { a: { allow: ['Brave-Search_*', 'off_*'] } },
  });
  writeFileSync(lockFileOf(file, config), '');
  expect((await readConfig(file, { env })).lock).toBe(join(folder, 'mcp-keel.lock.json'));
});

it("reads VS Code's form", async () => {
  const { file, folder } = saved(
    `{ "inputs": [{ "id": "key" }], "servers": { "s": { "type": "stdio", "command": "#{workspaceFolder}#{/}run",
       "envFile": ".env", "env": { "B": "#{env:TOKEN}", "C": "#{input:key}" } } } }`,
    '.vscode/mcp.json',
  );
  saved('\ufeffA="one two"\r\nB=overridden\r\n', '.env', folder);
  expect((await readConfig(file, { env, inputs: { key: 'k' } })).servers!.s!.target).toEqual({
    command: join(folder, 'run'),
    args: [],
    env: { A: 'one two', B: env.TOKEN, C: 'k' },
    cwd: folder,
  });
});

it('leaves a reference to a variable of the server itself for its command to fill in', async () => {
  const { file } = saved('{"mcpServers": {"s": {"command": "x", "args": ["Auth:#{OWN}"], "env": {"OWN": "secret"}}}}');
  expect((await readConfig(file, { env })).servers!.s!.target).toMatchObject({
    args: ['Auth:#{OWN}'.replace('#', '$')],
  });
});

it('gives options that a host starts from', async () => {
  const { file } = saved(JSON.stringify({ mcpServers: { f: fickle(scratch()) } }));
  const { call } = await started(await readConfig(file));
  expect(textOf((await call('f_echo', { text: 'hi' })).result)).toBe('hi');
});

const server = (body: string) => `{"mcpServers": {\n"s": {\n${body}}}}`;

it.each([
  ['', ':1:1: value expected'],
  ['[]', ':1:1: there must be an object "mcpServers" or "servers"'],
  ['{"mcpServers": {}, "servers": {}}', ':1:20: servers: the servers are under "mcpServers" already'],
  ['{"mcpServers": {},\n"tenants": {}}', ':2:1: tenants: has no effect here. Put it under "keel"'],
  ['{"mcpServers": {}, "keel": {\n"tenant": {}}}', ':2:1: keel: must not have the property "tenant"'],
  [
    '{"mcpServers": {}, "keel": {"tenants": {"a": {"allow": [\n"x_*"]}}}}',
    ':2:1: keel.tenants.a.allow.0: "x_*" does not',
  ],
  [server('"command": "x"\n"args": []'), ':4:1: comma expected'],
  [server('"command": “x”'), ':3:12: unexpected "“" (U+201C)'],
  [server('"command": "C:\\Users\\me"'), ':3:12: a backslash must be written twice'],
  [server('"command": "x",\n"command": "y"'), ':4:1: "command" is given twice'],
  [server('"args": []'), ':2:1: mcpServers.s: needs a "command" or a "url"'],
  [server('"command": "x", "url": "http://a"'), ':3:17: mcpServers.s.url: cannot stand beside "command"'],
  [server('"command": "x", "args": "-y"'), ':3:17: mcpServers.s.args: must be an array'],
  [server('"command": "x", "Env": {}'), ':3:17: mcpServers.s.Env: should be spelt "env"'],
  [server('"command": "x", "domain": "hr"'), ':3:17: mcpServers.s.domain: has no effect here'],
  [server('"command": "x", "keel": {"risk": "none"}'), ':3:26: mcpServers.s.keel.risk: must be one of'],
  [server('"command": "x", "keel": {"implements": "t"}'), ':3:26: mcpServers.s.keel.implements: must name a server'],
  [server('"command": "x", "args": ["#{NOPE}"]'), ':3:26: mcpServers.s.args.0: #{NOPE} is not set'.replace('#', '$')],
  [server('"command": "#{input:key}"'), 'is a value that VS Code prompts for'],
  [server('"command": "#{HOME"'), 'lacks its closing brace'],
  [server('"command": "x", "envFile": "none"'), ':3:17: mcpServers.s.envFile: cannot be read'],
  [server('"url": "localhost:3000"'), ':3:1: mcpServers.s.url: must be a URL'],
  [
    server('"url": "http://a", "headers": {"A": "x\\r\\nB: y"}'),
    'headers.A: has a character that a header cannot hold',
  ],
  [server('"type": "ws", "url": "http://a"'), ':3:1: mcpServers.s.type: must be "http"'],
  [Buffer.from('\ufeff{}', 'utf16le'), ': it is not UTF-8 text'],
])('reports the place of the mistake in %j', async (text, message) => {
  const error = await readConfig(saved(text).file, { env }).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'ConfigError', message: expect.stringContaining(message) });
});

it('reports all mistakes at once', async () => {
  const { file } = saved('{"servers": {"a": {}, "b": {"command": 1}, "c": {"url": "#{NOPE}"}}}');
  expect((await readConfig(file, { env }).catch((error) => error)).message.split('\n')).toHaveLength(3);
});

it('keeps servers apart whose names differ only in what a tool name cannot hold', async () => {
  const { file } = saved('{"mcpServers": {"a b": {"command": "x"}, "a/b": {"command": "x"}, "c d": {"command": "x"}}}');
  expect(Object.keys((await readConfig(file)).servers!)).toEqual(['a b', 'a/b', 'c-d']);
});
