import { execFileSync } from 'node:child_process';
import { SKILLS_EXTENSION, serveSkills, skillsOf } from 'mcp-keel/skills';
import { expect, it } from 'vitest';
import { ERAS, failure, MODERN, newServer, pair, takeReports } from '../../../support/harness.ts';
import { skillText } from '../../../support/skills.ts';

const FILES = { 'a/SKILL.md': skillText('a'), 'a/guide.md': 'Guide' };
const [SOUND] = (await serveSkills(newServer(), FILES)).skills as any[];

/** A server that lists any entries and gives any contents, whether or not they agree. */
async function carelessServer(entries: unknown[], contents: object = {}) {
  const server = newServer({ capabilities: { resources: {}, extensions: { [SKILLS_EXTENSION]: {} } } });
  const reads: unknown[] = [];
  server.handle('skills/list', () => ({ skills: entries }));
  server.handle('skills/get', () => ({ skill: entries[0] }));
  server.handle('resources/read', ({ uri }) => {
    reads.push(uri);
    return { contents: [{ uri, ...contents }] };
  });
  return { skills: skillsOf(await pair(server, MODERN)), reads };
}

it.each([
  ['size', 'guide.md', { text: 'Guide!' }, 'it has 6 bytes, not 5'],
  ['size', 'guide.md', { blob: '???' }, 'neither text nor Base64'],
  ['digest', 'guide.md', { text: 'Guile' }, 'its digest is not the listed one'],
  ['digest', undefined, { text: skillText('b') }, 'its digest is not the listed one'],
])('refuses a file by its %s: %s %j', async (check, link, contents, cause) => {
  const { skills } = await carelessServer([SOUND], contents);
  const error = await failure(skills.read(SOUND, link));
  expect(error).toMatchObject({ kind: 'protocol', outcome: 'answered', check });
  expect(error.message).toContain(cause);
});

it.each([SOUND.resources, 'dynamic'].map((each) => [each]))('compares the front matter: %#', async (resources) => {
  const { skills } = await carelessServer([], { blob: btoa(skillText('a')) });
  const reordered = { description: 'How to do a', name: 'a' };
  expect((await skills.read({ ...SOUND, resources, frontmatter: reordered })).body).toBe('The steps of a.\n');
  const widened = { ...SOUND, resources, frontmatter: { ...reordered, 'allowed-tools': 'Bash' } };
  expect(await failure(skills.read(widened))).toMatchObject({ check: 'frontmatter' });
});

it('fetches no file to list, and none that is unlisted or outside the skill', async () => {
  const { skills, reads } = await carelessServer([SOUND]);
  const [skill] = await skills.list();
  const outside = ['../b/SKILL.md', 'skill://b/SKILL.md', 'skill://a/%2e%2e/b', 'file:///etc/hosts', '/guide.md'];
  for (const link of ['new.md', ...outside]) {
    expect(await failure(skills.read(skill, link))).toMatchObject({ check: 'unlisted', outcome: 'not-sent' });
  }
  for (const link of outside) {
    expect(await failure(skills.read({ ...skill, resources: 'dynamic' }, link))).toMatchObject({ check: 'unlisted' });
  }
  expect(reads).toEqual([]);
});

it('reads any file in the folder of a dynamic skill', async () => {
  const { skills } = await carelessServer([{ ...SOUND, resources: 'dynamic' }], { text: 'Made now' });
  expect(await skills.read((await skills.list())[0], 'today.md')).toMatchObject({
    uri: 'skill://a/today.md',
    text: 'Made now',
  });
});

const withFile = (change: object) => ({ resources: [SOUND.resources[0], { ...SOUND.resources[1], ...change }] });

it.each([
  [{ uri: 'skill://a/README.md' }, 'its uri must end in /SKILL.md'],
  [{ frontmatter: { name: 'b', description: 'd' } }, 'its name is "b", but its folder is "a"'],
  [{ resources: undefined }, 'its resources must be a list'],
  [{ resources: [SOUND.resources[1]] }, 'it does not list its own SKILL.md'],
  [withFile({ uri: 'skill://ab/guide.md' }), 'which is not in its folder'],
  [withFile({ uri: 'skill://a/../b/guide.md' }), 'which is not in its folder'],
  [withFile({ uri: 'skill://a/..%2Fguide.md' }), 'which is not in its folder'],
  [withFile({ uri: 'skill://a/SKILL%2Emd' }), 'twice'],
  [withFile({ digest: 'md5:00' }), 'without a SHA-256 digest and a size'],
  [withFile({ size: -1 }), 'without a SHA-256 digest and a size'],
])('leaves an unsound entry out of the list, and refuses to get it: %#', async (change, cause) => {
  const other = {
    uri: 'github://o/r/c/SKILL.md',
    frontmatter: { name: 'c', description: 'd', metadata: { version: 1 } },
    resources: 'dynamic',
  };
  const { skills } = await carelessServer([{ ...SOUND, ...change }, other]);
  expect(await skills.list()).toEqual([other]);
  expect(takeReports().map(({ error }) => error.message)).toEqual([expect.stringContaining(cause)]);
  await expect(skills.get(SOUND.uri)).rejects.toThrow(cause);
});

it('refuses another skill than it asked for', async () => {
  const { skills } = await carelessServer([SOUND]);
  await expect(skills.get('skill://b/SKILL.md')).rejects.toThrow('the server gave "skill://a/SKILL.md" in its place');
});

it('fetches a file again when the cached one is older than the entry', async () => {
  const [server, files] = [newServer(), { ...FILES }];
  const served = await serveSkills(server, files, { cache: { ttlMs: 60_000, cacheScope: 'public' } });
  const skills = skillsOf(await pair(server, MODERN));
  await skills.read(SOUND, 'guide.md');
  files['a/guide.md'] = 'Newer';
  await served.reload();
  expect((await skills.read(await skills.get(SOUND.uri), 'guide.md')).text).toBe('Newer');
});

it.each(ERAS)('sends nothing that the server has not declared, in %s', async (revision) => {
  const refused = { kind: 'not-negotiated', outcome: 'not-sent' };
  expect(await failure(skillsOf(await pair(newServer(), revision)).list())).toMatchObject(refused);
  expect(await failure((await carelessServer([])).skills.readFolder('skill://a'))).toMatchObject(refused);
});

it('the example lists a folder of skills and reads one', () => {
  const output = execFileSync(process.execPath, ['docs/examples/skills.js'], { encoding: 'utf8' });
  expect(output).toMatch(/^refunds: Refund an order.*Check that the order.*Dear customer/s);
});

it.each([
  ['C#.md', 'sharp'],
  ['C%23.md#top', 'sharp'],
  ['r\u00e9sum\u00e9.md', 'accents'],
  ['#usage', skillText('a')],
])('finds the file of the link %s', async (link, content) => {
  const server = newServer();
  const files = { ...FILES, 'a/C#.md': 'sharp', 'a/re\u0301sume\u0301.md': 'accents' };
  const [skill] = (await serveSkills(server, files)).skills as any[];
  expect((await skillsOf(await pair(server, MODERN)).read(skill, link)).text).toBe(content);
});
