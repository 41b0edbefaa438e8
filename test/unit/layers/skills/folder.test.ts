import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { skillsOf } from 'mcp-keel/skills';
import { serveSkillFolder } from 'mcp-keel/skills/node';
import { expect, it } from 'vitest';
import { failure, MODERN, newServer, pair, takeReports } from '../../../support/harness.ts';
import { folderWith, PICTURE, skillText, writeFiles } from '../../../support/skills.ts';

/** The URIs of all that a server of the folder serves. */
async function servedFrom(folder: string | URL, settings?) {
  const server = newServer();
  await serveSkillFolder(server, folder, settings);
  return (await (await pair(server, MODERN)).listResources()).resources.map(({ uri }) => uri);
}

it('serves the skills at any depth, and nothing hidden or outside a skill', async () => {
  const folder = folderWith({
    'a/SKILL.md': skillText('a'),
    'a/img/logo.png': PICTURE,
    'a/.env': 'SECRET=1',
    'a/.git/config': '',
    'team/b/SKILL.md': skillText('b'),
    'team/notes.txt': 'In no skill',
  });
  const uris = ['skill://a/SKILL.md', 'skill://a/img/logo.png', 'skill://team/b/SKILL.md'];
  expect(await servedFrom(folder)).toEqual(uris);
  expect(await servedFrom(pathToFileURL(folder))).toEqual(uris);
  expect(await servedFrom(join(folder, 'team/b'))).toEqual(['skill://b/SKILL.md']);
});

it('names a folder that is not there', async () => {
  await expect(servedFrom(join(folderWith({}), 'skils'))).rejects.toThrow(/no such file or directory.*skils/);
});

it('follows links that stay inside, as Kubernetes mounts them', async () => {
  const folder = folderWith({ 'real/..2027_01/a/SKILL.md': skillText('a'), 'real/shared.md': 'For all' });
  symlinkSync('..2027_01', join(folder, 'real/..data'));
  symlinkSync('..data/a', join(folder, 'real/a'));
  symlinkSync('../../shared.md', join(folder, 'real/a/shared.md'));
  symlinkSync('real', join(folder, 'root'));
  expect(await servedFrom(join(folder, 'root'))).toEqual(['skill://a/SKILL.md', 'skill://a/shared.md']);
});

it.each([
  [
    'a/key',
    '../../outside/key',
    'a/SKILL.md: "a/key" cannot be served: it is a link to a place that is hidden, or outside',
  ],
  ['a/key', '../../skills-old/key', 'outside the folder'],
  ['a/key', '../.env', 'hidden'],
  ['a/more', '../../outside', 'outside the folder'],
  ['a/loop', '..', 'it is a link to a folder that holds it'],
  ['a/gone', 'nowhere', 'no such file or directory'],
])('leaves out the skill whose %s is a link to %s', async (path, target, cause) => {
  const folder = folderWith({
    'skills/a/SKILL.md': skillText('a'),
    'skills/b/SKILL.md': skillText('b'),
    'skills/.env': 'SECRET=1',
    'skills-old/key': 'secret',
    'outside/key': 'secret',
  });
  symlinkSync(target, join(folder, 'skills', path));
  await expect(servedFrom(join(folder, 'skills'))).rejects.toThrow(cause);
  expect(await servedFrom(join(folder, 'skills'), { skipInvalid: true })).toEqual(['skill://b/SKILL.md']);
  expect(takeReports()).toHaveLength(1);
});

it('names a link to a skill elsewhere, and ignores one to a file that no skill holds', async () => {
  const folder = folderWith({ 'skills/a/SKILL.md': skillText('a'), 'b/SKILL.md': skillText('b'), LICENSE: 'MIT' });
  symlinkSync('../LICENSE', join(folder, 'skills/LICENSE'));
  expect(await servedFrom(join(folder, 'skills'))).toEqual(['skill://a/SKILL.md']);
  symlinkSync('../b', join(folder, 'skills/b'));
  await expect(servedFrom(join(folder, 'skills'))).rejects.toThrow('\n  b: it is a link to a place');
});

it('does not wait on a named pipe', async () => {
  const folder = folderWith({ 'a/SKILL.md': skillText('a') });
  execFileSync('mkfifo', [join(folder, 'a/pipe')]);
  await expect(servedFrom(folder)).rejects.toThrow('it is neither a file nor a folder');
});

it('serves what it has listed until it is reloaded', async () => {
  const folder = folderWith({ 'a/SKILL.md': skillText('a'), 'a/price.txt': 'ten' });
  const server = newServer();
  const served = await serveSkillFolder(server, folder);
  const skills = skillsOf(await pair(server, MODERN));
  const [before] = await skills.list();
  writeFiles(folder, { 'a/price.txt': 'six' });
  expect((await skills.read(before, 'price.txt')).text).toBe('ten');
  await served.reload();
  expect(await failure(skills.read(before, 'price.txt'))).toMatchObject({ check: 'digest' });
  expect((await skills.read(await skills.get(before.uri), 'price.txt')).text).toBe('six');
});

it('says so if a folder gives no skill', async () => {
  expect(await servedFrom(folderWith({ '.claude/skills/a/SKILL.md': skillText('a') }))).toEqual([]);
  expect(takeReports()[0].error.message).toMatch(/No skill is served from .* names that start with a dot are left out/);
});

it('names a file whose name would make clients drop its skill', async () => {
  const folder = folderWith({ 'a/SKILL.md': skillText('a'), 'a/scripts\\run.py': '' });
  await expect(servedFrom(folder)).rejects.toThrow(/run.py" cannot be served: .* a backslash/);
});
