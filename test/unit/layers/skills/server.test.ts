import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { BaseServer } from 'mcp-keel';
import { SKILLS_EXTENSION, serveSkills, skillsOf } from 'mcp-keel/skills';
import { describe, expect, it } from 'vitest';
import { ERAS, failure, MODERN, newServer, pair, range, SERVER_INFO, takeReports } from '../../../support/harness.ts';
import { PICTURE, skillText } from '../../../support/skills.ts';

const listed = (uri: string, content: string | Uint8Array) => ({
  uri,
  digest: `sha256:${createHash('sha256').update(content).digest('hex')}`,
  size: Buffer.byteLength(content),
});
const urisOf = (items: readonly { uri: string }[]) => items.map(({ uri }) => uri);
const skillsNamed = (...names: string[]) =>
  Object.fromEntries(names.map((name) => [`${name}/SKILL.md`, skillText(name)]));

async function serve(files, settings?, options?, revision: any = MODERN) {
  const server = newServer(options);
  const served = await serveSkills(server, files, settings);
  const client = await pair(server, revision);
  return { server, served, client, skills: skillsOf(client) };
}

describe.each(ERAS)('in %s', (revision) => {
  const manifest = skillText('refunds', 'license: MIT\ntags: [a, b]\nmetadata:\n  since: 2024-01-02\n');
  const files = {
    'refunds/SKILL.md': manifest,
    'refunds/forms/é 100%.txt': 'Größe',
    'refunds/logo.png': PICTURE,
    'README.md': 'In no skill',
  };

  it('lists a skill with its whole front matter, and a digest for each file', async () => {
    const { client, skills } = await serve(files, {}, {}, revision);
    const entry = {
      uri: 'skill://refunds/SKILL.md',
      frontmatter: {
        name: 'refunds',
        description: 'How to do refunds',
        license: 'MIT',
        tags: ['a', 'b'],
        metadata: { since: '2024-01-02' },
      },
      resources: [
        listed('skill://refunds/SKILL.md', manifest),
        listed('skill://refunds/forms/%C3%A9%20100%25.txt', 'Größe'),
        listed('skill://refunds/logo.png', PICTURE),
      ],
    };
    expect(await skills.list()).toEqual([entry]);
    expect(await skills.get(entry.uri)).toEqual(entry);
    expect(client.negotiation.server.capabilities).toMatchObject({
      resources: {},
      extensions: { [SKILLS_EXTENSION]: { directoryRead: true } },
    });
    expect(urisOf((await client.listResources()).resources)).toEqual(urisOf(entry.resources));
  });

  it('serves text, bytes and folders', async () => {
    const { skills } = await serve(files, {}, {}, revision);
    const [skill] = await skills.list();
    expect(await skills.read(skill)).toMatchObject({ mimeType: 'text/markdown', body: 'The steps of refunds.\n' });
    expect(await skills.read(skill, './forms/é 100%25.txt#top')).toMatchObject({ text: 'Größe' });
    expect(await skills.read(skill, 'forms/é 100%.txt')).toMatchObject({ text: 'Größe', body: undefined });
    expect(await skills.read(skill, 'logo.png')).toMatchObject({
      mimeType: 'image/png',
      bytes: PICTURE,
      text: undefined,
    });
    expect(await skills.readFolder('skill://refunds')).toMatchObject([
      { uri: skill.uri, name: 'refunds', description: 'How to do refunds' },
      { uri: 'skill://refunds/forms', name: 'forms', mimeType: 'inode/directory' },
      { uri: 'skill://refunds/logo.png', size: 7 },
    ]);
  });

  it.each([
    ['skills/get', { uri: 'skill://other/SKILL.md' }],
    ['skills/get', { uri: 'skill://refunds/logo.png' }],
    ['skills/get', {}],
    ['skills/list', { cursor: 7 }],
    ['resources/directory/read', { uri: 'skill://refunds/SKILL.md' }],
    ['resources/directory/read', { uri: 'skill://refunds/' }],
  ])('refuses %s with %j', async (method, params) => {
    const { client } = await serve(files, {}, {}, revision);
    expect(await failure(client.request(method, params))).toMatchObject({ code: -32602 });
  });
});

it('needs no other feature of the server', async () => {
  const server = new BaseServer(SERVER_INFO);
  await serveSkills(server, skillsNamed('a'));
  const skills = skillsOf(await pair(server as any, MODERN));
  expect((await skills.read(await skills.get('skill://a/SKILL.md'))).body).toBe('The steps of a.\n');
});

it('lists a nested skill by itself, and among the files of the one around it', async () => {
  const { skills } = await serve({ 'outer/SKILL.md': skillText('outer'), 'outer/inner/SKILL.md': skillText('inner') });
  const [outer, inner] = await skills.list();
  expect(urisOf(outer.resources as any)).toEqual([outer.uri, 'skill://outer/inner/SKILL.md']);
  expect((await skills.read(outer, 'inner/SKILL.md')).body).toBeUndefined();
  expect((await skills.read(inner)).body).toBe('The steps of inner.\n');
});

it('joins sets of skills under their prefixes', async () => {
  const { server, skills } = await serve(skillsNamed('b'), { prefix: 'acme/billing' });
  const second = await serveSkills(server, { 'SKILL.md': skillText('a') }, { prefix: 'acme/billing' });
  expect(urisOf(await skills.list())).toEqual(['skill://acme/billing/a/SKILL.md', 'skill://acme/billing/b/SKILL.md']);
  expect(urisOf(await skills.readFolder('skill://acme'))).toEqual(['skill://acme/billing']);
  second.remove();
  expect(urisOf(await skills.readFolder('skill://acme/billing'))).toEqual(['skill://acme/billing/b']);
});

it('refuses a skill that is served already, and keeps the first', async () => {
  const { server, skills, client } = await serve(skillsNamed('b'));
  await expect(serveSkills(server, skillsNamed('a', 'b'))).rejects.toThrow('"skill://b/SKILL.md" is among the');
  expect(urisOf(await skills.list())).toEqual(['skill://b/SKILL.md']);
  expect(urisOf((await client.listResources()).resources)).toEqual(['skill://b/SKILL.md']);
});

it('pages by URI, so that a cursor outlasts a change', async () => {
  const files = skillsNamed('a', 'b', 'c', 'd', 'e');
  const { client, served, skills } = await serve(files, {}, { pageSize: 2, cache: { ttlMs: 0, cacheScope: 'public' } });
  expect(await skills.list()).toHaveLength(5);
  const first: any = await client.request('skills/list');
  expect(first).toMatchObject({ cacheScope: 'public', nextCursor: 'skill://b/SKILL.md' });
  delete files['b/SKILL.md'];
  await served.reload();
  const second: any = await client.request('skills/list', { cursor: first.nextCursor });
  expect(urisOf(second.skills)).toEqual(['skill://c/SKILL.md', 'skill://d/SKILL.md']);
  expect(await skills.list()).toHaveLength(4);
});

it('gives middleware a page of its own to change', async () => {
  const { server, skills } = await serve(skillsNamed('a', 'b'));
  await skills.list();
  server.use(async (call, next) => {
    const result: any = await next();
    if (call.method === 'skills/list') result.skills.pop();
    return result;
  });
  expect([await skills.list(), await skills.list()].map(urisOf)).toEqual(range(2).map(() => ['skill://a/SKILL.md']));
});

it('hides a set from the callers who may not see it, in every method', async () => {
  const server = newServer({ cache: { ttlMs: 0, cacheScope: 'public' } });
  await serveSkills(server, skillsNamed('open'), { prefix: 'x' });
  await serveSkills(server, skillsNamed('secret'), { prefix: 'x', visible: (call) => call.context.isStaff });
  const [staff, guest] = await Promise.all(
    [true, false].map((isStaff) => pair(server, MODERN, {}, { context: { isStaff } })),
  );
  expect(await skillsOf(staff).list()).toHaveLength(2);
  const skills = skillsOf(guest);
  expect(await guest.request('skills/list')).toMatchObject({
    cacheScope: 'private',
    skills: [{ uri: 'skill://x/open/SKILL.md' }],
  });
  expect(urisOf(await skills.readFolder('skill://x'))).toEqual(['skill://x/open']);
  const uri = 'skill://x/secret/SKILL.md';
  for (const attempt of [
    () => skills.get(uri),
    () => guest.readResource({ uri }),
    () => skills.readFolder('skill://x/secret'),
  ]) {
    expect(await failure(attempt())).toMatchObject({ code: -32602 });
  }
});

describe('files as people save them', () => {
  const clean = skillText('a', 'notes: |\n  one\n  two\n');
  it.each([
    ['a byte order mark', `\ufeff${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['both', `\ufeff${clean.replaceAll('\n', '\r\n')}`],
    ['spaces after the dashes', clean.replaceAll('---', '---  ')],
    ['no body and no last line break', clean.slice(0, clean.lastIndexOf('\nThe'))],
  ])('with %s have the same front matter, and keep their bytes', async (_, text) => {
    const { skills } = await serve({ 'a/SKILL.md': text });
    const [skill] = await skills.list();
    expect(skill.frontmatter).toEqual({ name: 'a', description: 'How to do a', notes: 'one\ntwo\n' });
    expect(Buffer.from((await skills.read(skill)).bytes)).toEqual(Buffer.from(text));
  });

  it('arrive byte for byte, whatever their names and contents', async () => {
    const name = fc.string({ unit: 'grapheme', minLength: 1 }).filter((each) => !/[/\\\0]|^\.+$/.test(each));
    const property = fc.asyncProperty(name, fc.uint8Array(), async (file, bytes) => {
      const { skills } = await serve({ ...skillsNamed('a'), [`a/in/${file}`]: bytes });
      const [{ uri }] = await skills.readFolder('skill://a/in');
      expect((await skills.read((await skills.list())[0], uri)).bytes).toEqual(bytes);
    });
    await fc.assert(property, { seed: 2640, numRuns: 60 });
  });
});

describe('a bad skill', () => {
  const head = (yaml: string) => `---\n${yaml}\n---\n`;
  const bomb = range(9).map((level) => `l${level + 1}: &l${level + 1} [${range(9).map(() => `*l${level}`)}]`);
  it.each([
    ['# Title', 'it does not start with a line of ---'],
    ['---\nname: a\n', 'its front matter has no closing line of ---'],
    [head('name: a\ndescription: Use when: always'), /cannot be read: Nested mappings .* at line 3.* may need quotes/],
    [skillText('a', 'argument-hint: [file] [format]\n'), /at line 4.* may need quotes/],
    [head('name: a\ndescription: Posts to #general daily'), 'its description would end before "#general"'],
    [head('name: a\ndescription: [To do]'), 'its description must be a text, not ["To do"]'],
    [head('name: a\nname: a'), 'Map keys must be unique'],
    [head(['l0: &l0 x', ...bomb].join('\n')), 'Excessive alias count'],
    [head(`name: a\nlong: ${'x'.repeat(70_000)}`), 'over 65536 characters'],
    [head('- a'), 'must be a mapping'],
    [head('name: a\ndescription: d\nweight: .inf'), 'JSON cannot hold the value of weight'],
    [head('name: A_b\ndescription: d'), 'lower-case letters, digits and single inner hyphens, not "A_b"'],
    [skillText('b'), 'its name is "b", but its folder is "a"'],
    [skillText('a', 'metadata:\n  version: 1.0\n'), 'its metadata "version" must be a text. Put the value in quotes'],
    [skillText('a', 'metadata:\n'), 'its metadata must be a mapping'],
    [skillText('a', 'compatibility: ""\n'), 'its compatibility must be a text of 1 to 500 characters'],
    [head('name: a'), 'it has no description'],
    [head(`name: a\ndescription: ${'d'.repeat(1025)}`), 'its description is over 1024 characters'],
    [Buffer.from(`\ufeff${skillText('a')}`, 'utf16le'), 'it is not UTF-8 text'],
  ])('is named with its cause: %#', async (content, cause) => {
    const error = await failure(serveSkills(newServer(), { 'a/SKILL.md': content }));
    expect(error.message).toContain('\n  a/SKILL.md: ');
    expect(error.message).toMatch(cause);
  });

  it.each(['skill.md', 'SKILL.md.txt'])('is named when its file is called %s', async (name) => {
    const serving = serveSkills(newServer(), { [`a/${name}`]: skillText('a') });
    await expect(serving).rejects.toThrow(`a/${name}: it must be named exactly SKILL.md`);
  });

  it('is one file or one byte past what every host accepts', async () => {
    const withFiles = (count) => ({
      ...skillsNamed('a'),
      ...Object.fromEntries(range(count - 1).map((n) => [`a/${n}`, ''])),
    });
    expect((await serveSkills(newServer(), withFiles(512))).skills[0].resources).toHaveLength(512);
    await expect(serveSkills(newServer(), withFiles(513))).rejects.toThrow('513 files, over the limit of 512');
    const large = { ...skillsNamed('a'), 'a/large': new Uint8Array(2 ** 24 + 1 - skillText('a').length) };
    await expect(serveSkills(newServer(), large)).rejects.toThrow('16777217 bytes, over the limit of 16777216');
  });

  it('is left out and reported with skipInvalid', async () => {
    const { skills } = await serve({ ...skillsNamed('a'), 'b/SKILL.md': 'No head' }, { skipInvalid: true });
    expect(urisOf(await skills.list())).toEqual(['skill://a/SKILL.md']);
    expect(takeReports().map(({ error }) => error.message)).toEqual([
      expect.stringMatching(/left out. b\/SKILL.md: it does not/),
    ]);
  });

  it('fails a reload, and the old skills stay', async () => {
    const files = skillsNamed('a');
    const { served, skills } = await serve(files);
    files['a/SKILL.md'] = 'Half written';
    await expect(served.reload()).rejects.toThrow('a/SKILL.md');
    expect((await skills.read((await skills.list())[0])).body).toBe('The steps of a.\n');
  });
});

it.each(['../a/SKILL.md', '/a/SKILL.md', 'a\\SKILL.md', 'a//SKILL.md'])('refuses the path %s', async (path) => {
  await expect(serveSkills(newServer(), { [path]: skillText('a') })).rejects.toThrow('must be a plain relative path');
});

it('refuses a misspelt setting', async () => {
  await expect(serveSkills(newServer(), skillsNamed('a'), { visable: () => false } as any)).rejects.toThrow('visable');
});

it.each([
  ['"Posts to #general"', 'Posts to #general'],
  ['Writes C# # reviewed in #12', 'Writes C#'],
  ['>-\n  Fixes #12', 'Fixes #12'],
])('takes the description %j, in which no text is lost', async (written, description) => {
  const manifest = `---\nname: a\ndescription: ${written}\n---\ndescription: in the #body`;
  const { skills } = await serveSkills(newServer(), { 'a/SKILL.md': manifest });
  expect(skills[0]?.frontmatter.description).toBe(description);
});
