import { expect, test } from 'vitest';
import { listen } from '../../support/auth/servers.ts';
import { CLI, folder, here, http, MODERN, run } from './command.ts';

const local = { command: process.execPath, args: [here('server.js')] };
const config = (mcpServers: object, path = folder()) => ['--config', path('mcp.json', JSON.stringify({ mcpServers }))];
const ping = '{"jsonrpc":"2.0","id":1,"method":"ping"}\n';

test("call, inspect and tap take a server by its name, whatever is wrong with the file's others", async () => {
  const file = config({ 'My notes': local, web: { url: await http() }, broken: { command: '$UNSET' } });
  const [called, inspected, tapped] = await Promise.all([
    run(['call', 'echo', '{"text":"hi"}', ...file, '--server', 'My notes']),
    run(['inspect', '--json', '--revision', MODERN, ...file, '--server', 'web']),
    run(['tap', ...file, '--server', 'My-notes'], { input: ping }),
  ]);
  expect([called.stdout, inspected.json().faults, tapped.json()]).toEqual([
    'hi\n',
    [],
    { jsonrpc: '2.0', id: 1, result: {} },
  ]);
});

test('a single server needs no name, and gets its own variables but no secret of ours', async () => {
  const file = config({ only: { command: 'sh', args: ['-c', 'echo "$OWN/$SECRET"'], env: { OWN: '$GIVEN' } } });
  expect((await run(['tap', ...file], { env: { GIVEN: 'given', SECRET: 'hush' } })).stdout).toBe('given/\n');
});

test("--header replaces one of the file's headers", async () => {
  let seen: unknown;
  const url = await listen(() => ({ headers }, response) => {
    seen = [headers['x-a'], headers['x-b']];
    response.end();
  });
  await run(['tap', '-H', 'x-b: line', ...config({ web: { url, headers: { 'X-A': 'file', 'X-B': 'file' } } })], {
    input: ping,
  });
  expect(seen).toEqual(['file', 'line']);
});

test('an entry that taps itself is stopped', async () => {
  const path = folder();
  const file = config({ loop: { command: process.execPath, args: [CLI, 'tap', '--config', path('mcp.json')] } }, path);
  expect(await run(['tap', ...file])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('runs mcp-keel on itself'),
  });
});

test.each([
  [[], 'a server must be named. It has "a", "off"'],
  [['--server', 'b'], 'there is no server "b". It has "a", "off"'],
  [['--server', 'off'], 'mcpServers.off: is switched off by "disabled"'],
  [['--server', 'a', '--', 'node'], 'With --config, the server comes from that file'],
])('refuses %j', async (words, message) => {
  const file = config({ a: local, off: { ...local, disabled: true } });
  expect(await run(['inspect', ...file, ...words])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
