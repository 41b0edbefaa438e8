import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { McpServer } from '@modelcontextprotocol/server';
import { SkillsExtension } from '@modelcontextprotocol/server/ext/skills';
import { loadSkills } from '@modelcontextprotocol/server/ext/skills/node';
import { build } from 'esbuild';
import { skillsOf } from 'mcp-keel/skills';
import { serveSkillFolder } from 'mcp-keel/skills/node';
import { chromium } from 'playwright-core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { launchChromiumWith } from '../../support/chromium.js';
import { ERAS, failure, newServer, range, SERVER_INFO } from '../../support/harness.ts';
import { folderWith, PICTURE, skillText } from '../../support/skills.ts';
import { listen, officialClient, ourClient, serveOfficial, serveOurs, throughBridge } from './peers.ts';

const AWKWARD_YAML = `metadata:
  owner: billing
more:
  version: 1.10
  quoted: "1.10"
  day: 2024-01-02
  answer: no
  nothing: ~
  list: [a, 0x10, true]
notes: >-
  folded
  text
`;
const FILES = {
  'refunds/SKILL.md': skillText('refunds', AWKWARD_YAML),
  'refunds/forms/Größe (1) 100%.md': 'Größe',
  'refunds/forms/a&b+c#d.txt': '\ufeffMarked',
  'refunds/logo.png': PICTURE,
  'refunds/empty.txt': '',
  'refunds/partial/SKILL.md': skillText('partial'),
  'team/windows/SKILL.md': `\ufeff${skillText('windows').replaceAll('\n', '\r\n')}`,
  ...Object.fromEntries(range(110).map((n) => [`many/s${n}/SKILL.md`, skillText(`s${n}`)])),
};
const SKILL_COUNT = 113;
const bytesAt = (uri: string) => Buffer.from(FILES[decodeURIComponent(uri.slice('skill://'.length))]);
const named = (skills, name) => skills.find(({ frontmatter }) => frontmatter.name === name);

/** Every file of the awkward skills must pass the client's own checks, and be the one on disk. */
async function readAll(client, skills) {
  expect(skills).toHaveLength(SKILL_COUNT);
  const files = ['refunds', 'partial', 'windows'].flatMap((name) =>
    named(skills, name).resources.map(({ uri }) => [named(skills, name), uri]),
  );
  expect(files).toHaveLength(8);
  for (const [skill, uri] of files) expect(Buffer.from((await client.read(skill, uri)).bytes)).toEqual(bytesAt(uri));
  expect((await client.read(named(skills, 'refunds'), 'forms/Größe (1) 100%25.md')).bytes).toHaveLength(7);
}

async function ourServer() {
  const server = newServer();
  await serveSkillFolder(server, folderWith(FILES));
  return serveOurs(server);
}

async function officialServer(extension?) {
  const extensions = [extension ?? (await loadSkills(folderWith(FILES), { strict: true }))];
  return serveOfficial(() => new McpServer(SERVER_INFO, { extensions }));
}

describe.each(ERAS)('in %s', (revision) => {
  test('the official client reads our skills', async () => {
    const client = new SkillsClient(await officialClient(await ourServer(), revision));
    const { skills } = await client.list();
    await readAll(client, skills);
    expect((await client.get('skill://refunds/SKILL.md')).skill).toEqual(named(skills, 'refunds'));
    expect((await client.readDirectory('skill://many')).resources).toHaveLength(110);
    expect(await failure(client.get('skill://none/SKILL.md'))).toMatchObject({ code: -32602 });
  });

  test("our client reads the official server's skills", async () => {
    const client = skillsOf(await ourClient({ url: await officialServer() }, revision));
    const skills = await client.list();
    await readAll(client, skills);
    expect(await client.get('skill://refunds/SKILL.md')).toEqual(named(skills, 'refunds'));
    expect(await client.readFolder('skill://refunds/forms')).toHaveLength(2);
    expect(await failure(client.get('skill://none/SKILL.md'))).toMatchObject({ code: -32602 });
  });

  test("the official client reads the official server's skills through the bridge", async () => {
    const client = new SkillsClient(await officialClient(await throughBridge(await officialServer()), revision));
    await readAll(client, (await client.list()).skills);
  });

  test("our client reads the official server's dynamic skill", async () => {
    const skill = {
      uri: 'skill://a/SKILL.md',
      frontmatter: { name: 'a', description: 'How to do a' },
      resources: 'dynamic',
    };
    const source: any = {
      list: async () => ({ skills: [] }),
      get: async () => skill,
      read: async () => ({ text: skillText('a') }),
    };
    const client = skillsOf(await ourClient({ url: await officialServer(new SkillsExtension({ source })) }, revision));
    expect((await client.read(await client.get(skill.uri))).body).toBe('The steps of a.\n');
  });
});

test('both servers make the same entries of the same folder', async () => {
  const folder = folderWith(FILES);
  const comparable = (skills) =>
    Object.fromEntries(
      skills.map(({ uri, frontmatter, resources }) => [
        uri,
        {
          frontmatter,
          files: Object.fromEntries(resources.map(({ uri, ...rest }) => [decodeURIComponent(uri), rest])),
        },
      ]),
    );
  const ours = comparable((await serveSkillFolder(newServer(), folder)).skills);
  expect(Object.keys(ours)).toHaveLength(SKILL_COUNT);
  expect(ours).toEqual(comparable((await loadSkills(folder)).entries));
});

test('skills are served from memory and checked in a browser', async () => {
  const contents = `
    import { Client, connectInMemory, Server } from 'mcp-keel';
    import { serveSkills, skillsOf } from 'mcp-keel/skills';
    globalThis.readFirst = async (files) => {
      const server = new Server({ name: 'server', version: '1' });
      await serveSkills(server, files);
      const skills = skillsOf(await connectInMemory(server, new Client({ name: 'client', version: '1' })));
      return (await skills.read((await skills.list())[0])).body;
    };`;
  const { outputFiles } = await build({ stdin: { contents, resolveDir: process.cwd() }, bundle: true, write: false });
  const browser = await launchChromiumWith(chromium);
  onTestFinished(() => browser.close());
  const tab = await browser.newPage();
  await tab.goto(await listen((_, response) => response.end('Blank')));
  await tab.addScriptTag({ content: outputFiles[0].text });
  const files = { 'a/SKILL.md': skillText('a') };
  expect(await tab.evaluate((given) => globalThis.readFirst(given), files)).toBe('The steps of a.\n');
});
