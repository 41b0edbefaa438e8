import { createHmac, randomBytes } from 'node:crypto';
import { validator } from 'mcp-keel';
import { beforeAll, describe, expect, test } from 'vitest';
import { ALL_REPLAYED, CONVERSATION } from './expected.ts';
import { makeProject } from './hosts/project.js';
import { NEUTRAL, openQuickJs } from './hosts/quickjs.js';

// The cipher keeps each text here, and hands out a tag that only the same key and binding can reproduce.
const vault = new Map<string, string>();
const tag = (key, text, binding) =>
  createHmac('sha256', key)
    .update(JSON.stringify([text, binding]))
    .digest('base64');
const services = {
  randomBytes: (length) => [...randomBytes(length)],
  check: (schema, value) => validator.compile(schema)(value),
  seal(key, text, binding) {
    vault.set(tag(key, text, binding), text);
    return tag(key, text, binding);
  },
  open(key, sealed, binding) {
    if (tag(key, vault.get(sealed), binding) !== sealed) throw new Error('Not authentic');
    return vault.get(sealed);
  },
};
const host = (name, ...args) => services[name](...args);

const _meta = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
};
const lists = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const nested = (depth, id) =>
  JSON.stringify({
    jsonrpc: '2.0',
    id,
    method: 'tools/call',
    params: { name: 'nest', arguments: { list: 'LIST' }, _meta },
  }).replace('"LIST"', lists(depth));

describe.each([
  ['mcp-keel', 'package', 'dist/index.js'],
  ['mcp-keel/core', 'package', 'dist/core.js'],
  ['the vendored core', 'vendored', 'dist/vendor/mcp-keel-core.js'],
])('%s in 16 MB', (_, form, file) => {
  let code;
  beforeAll(async () => {
    const project = makeProject(form);
    code = await project
      .bundle('bare.js', { ...NEUTRAL, alias: { engine: project.path(file) } })
      .finally(project.remove);
  });
  const call = async (...args) => (await openQuickJs()).load(code)(...args);

  test('finds no polyfill, and adds none', async () => {
    const names = await call('globals');
    expect(names).toContain('JSON');
    const hostly = /^(setTimeout|queueMicrotask|AbortController|Text..coder|URL|crypto|console|atob|performance)$/;
    expect(names.filter((name) => hostly.test(name))).toEqual([]);
  });

  test('replays the transcripts', async () => {
    expect(await call('replay', host)).toEqual(ALL_REPLAYED);
  });

  test('runs a client and a server through attach', async () => {
    expect(await call('talk', host)).toEqual(CONVERSATION);
  });

  test('names what to inject', async () => {
    const inject = (part) => expect.stringContaining(`Inject it as the option runtime.${part}`);
    expect(await call('lacks', host, [])).toEqual({
      timeout: inject('setTimeout'),
      state: inject('cipher'),
      signal: inject('AbortController'),
      bytes: inject('toBase64'),
    });
    expect((await call('lacks', host, ['cipher'])).state).toEqual(inject('randomBytes'));
  });

  test('answers deep input, within the limit and far past it, and goes on', async () => {
    const depths = [100, 500, 600, 100_000, 3];
    const answers = await call('answer', host, depths.map(nested));
    const [within, atTheEdge, past, farPast, next] = answers.map((text) => JSON.parse(text));
    expect(JSON.stringify(within.result.structuredContent.list)).toBe(lists(100));
    // Checking a recursive schema may use up the stack before the limit is reached.
    expect(JSON.stringify(atTheEdge.result)).toMatch(/"list":\[{500}\]|too deep.*"isError":true/);
    expect(past).toMatchObject({ id: 2, error: { message: expect.stringContaining('maxDepth') } });
    expect(farPast).toMatchObject({ id: 3, error: { code: -32700 } });
    expect(next.result.structuredContent).toEqual({ list: [[[]]] });
  });
});
