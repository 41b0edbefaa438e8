import * as keel from 'mcp-keel';
import { connect, serveHttp } from 'mcp-keel/node';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { referenceServer } from '../../support/reference-server.js';
import { ALL_REPLAYED, CONVERSATION } from './expected.ts';
import { COMMANDS, QUIET, run, start } from './hosts/processes.js';
import { makeProject } from './hosts/project.js';
import { converse } from './programs/conversation.js';

const projects = { package: makeProject(), source: makeProject('source'), vendored: makeProject('vendored') };
afterAll(() => {
  for (const project of Object.values(projects)) project.remove();
});

const program = (runtime, form, ...args) => [...COMMANDS[runtime], projects[form].path('process.js'), ...args];

function stdioTarget(runtime, form) {
  const [command, ...args] = program(runtime, form, 'serve-stdio');
  return { command, args, env: QUIET };
}

describe.each([
  ...Object.keys(COMMANDS).map((runtime) => [runtime, 'package']),
  ...['node 24', 'bun', 'deno'].map((runtime) => [runtime, 'source']),
])('%s, from the %s', (runtime, form) => {
  test('replays the transcripts', async () => {
    expect(await run(program(runtime, form, 'replay'))).toEqual(ALL_REPLAYED);
  });

  test('serves stdio, and keeps console.log out of it', async () => {
    const noise = [];
    const onNoise = (line) => noise.push(line);
    const target = stdioTarget(runtime, form);
    expect(await converse((info, options) => connect(target, info, { ...options, onNoise }))).toEqual(CONVERSATION);
    expect(noise).toEqual([]);
  });
});

describe.each(Object.keys(COMMANDS))('%s', (runtime) => {
  const hasOwnServer = runtime === 'bun' || runtime === 'deno';

  test.each(hasOwnServer ? ['serve-http', 'serve-fetch'] : ['serve-http'])('%s', async (task) => {
    const { line: url, stop, errors } = await start(program(runtime, 'package', task));
    onTestFinished(stop);
    expect(await converse((info, options) => connect({ url }, info, options))).toEqual(CONVERSATION);
    // Deno prints this notice for any handler that watches for a client's leaving.
    expect(errors().replace(/^Deno.serve: request.signal aborts on successful responses.*\n/, '')).toBe('');
  });

  const connectFrom = (entry, target) => run(program(runtime, 'package', 'connect', JSON.stringify({ entry, target })));

  test.each(['node', 'web'])('calls over HTTP from mcp-keel/%s, and then exits', async (entry) => {
    const { url, close } = await serveHttp(referenceServer(keel), { port: 0 });
    onTestFinished(close);
    expect(await connectFrom(entry, { url })).toEqual(CONVERSATION);
  });

  test('starts a server and calls it over stdio, and then exits', async () => {
    expect(await connectFrom('node', stdioTarget('node', 'package'))).toEqual(CONVERSATION);
  });
});

test.each(['node', 'bun', 'deno'])('%s replays the transcripts against the vendored file', async (runtime) => {
  expect(await run(program(runtime, 'vendored', 'replay'))).toEqual(ALL_REPLAYED);
});
