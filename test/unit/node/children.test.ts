// What a child process is given, and the ways in which it can fail to start or to be heard.
import { PassThrough, Writable } from 'node:stream';
import { serveStream } from 'mcp-keel/node';
import { afterEach, expect, it, vi } from 'vitest';
import { connectTo, script } from '../../support/children.ts';
import { failure, LEGACY, newServer, say, takeReports } from '../../support/harness.ts';
import { callLine, initialize, rawClient } from '../../support/raw-peer.ts';

afterEach(() => vi.unstubAllEnvs());

it('a child inherits what a company network needs, but no credentials', async () => {
  const needed = {
    NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? '',
    REQUESTS_CA_BUNDLE: '/etc/company.pem',
    DOCKER_HOST: 'ssh://builder@docker.example',
    XDG_RUNTIME_DIR: '/run/user/1000',
    HTTPS_PROXY: 'http://proxy.example:3128',
    no_proxy: '.example',
  };
  const secret = { HTTP_PROXY: 'http://ada:pw@proxy.example', all_proxy: 'ada:pw@proxy.example', API_KEY: 'pw' };
  for (const [name, value] of Object.entries({ ...needed, ...secret })) vi.stubEnv(name, value);
  const seen = JSON.parse(await say(await connectTo(script('keel')), 'env'));
  expect(seen).toMatchObject(needed);
  expect(Object.keys(secret).filter((name) => name in seen)).toEqual([]);
});

it.each([
  ['an argument with a NUL', { command: process.execPath, args: ['a\0b'] }],
  ['arguments that are too long', { command: process.execPath, args: ['x'.repeat(10_000_000)] }],
  ['a working folder that is a file', { command: process.execPath, cwd: process.execPath }],
])('%s rejects, as certainly not sent', async (_, target) => {
  expect(await failure(connectTo(target))).toMatchObject({ kind: 'connection', outcome: 'not-sent' });
});

it('a write that fails is reported', async () => {
  const server = newServer();
  server.tool({ name: 'now' }, () => 'noon');
  const input = new PassThrough();
  const output = new Writable({
    write: (_, __, done) => done(Object.assign(new Error('Disk full'), { code: 'ENOSPC' })),
  });
  const serving = serveStream(server, { input, output });
  input.write(`${callLine(1, 'now')}\n`);
  await serving.closed;
  expect(takeReports().map(({ error }) => error.message)).toEqual([expect.stringContaining('Disk full')]);
});

it('a second initialize is answered if it is the same, and refused if it is not', () => {
  const peer = rawClient(newServer(), LEGACY);
  expect(peer.send(initialize(LEGACY))).toMatchObject([{ result: { protocolVersion: LEGACY } }]);
  expect(peer.send(initialize(LEGACY, { roots: {} }))).toMatchObject([{ error: { code: -32600 } }]);
});
