// Skills and apps beside the official packages: node bench/layers/extensions.js [stdio] [http] [client] [load]
// It needs a build, and `npm ci --prefix bench`. The engines take turns, and each figure is the median of its rounds.
import { rmSync } from 'node:fs';
import { Client } from '@modelcontextprotocol/client';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { loadSkills } from '@modelcontextprotocol/server/ext/skills/node';
import { Server } from '../../dist/index.js';
import { connect } from '../../dist/node.js';
import { skillsOf } from '../../dist/skills.js';
import { serveSkillFolder } from '../../dist/skills-node.js';
import { httpChannel, pipeChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { pathOf, startChild } from '../harness/child.js';
import { INFO } from '../servers/catalog.js';
import { expect, MODERN } from '../workloads.js';
import { APP, GUIDE, PAGE, PAGE_URI, SKILL_COUNT, skillUri, writeSkills } from './extensions-fixtures.js';
import { compare, ENGINES, IN_FLIGHT, repeating, runParts } from './side-by-side.js';

const folder = writeSkills();
const serverArguments = (engine, transport) => [pathOf('layers/extensions-server.js'), engine, transport, folder];

const workload = (method, variants, params, read, expected) => ({
  method,
  variants,
  params,
  check: ({ result }, variant) => expect(result && read(result), expected(variant), `the result of ${method}`),
});
const textOf = ({ contents }) => contents[0].text;
const referenceUri = (index) => skillUri(index, 'references/1.md');

// biome-ignore format: one workload to a line
const WORKLOADS = {
  'list 50 skills': workload('skills/list', 1, () => ({}), ({ skills }) => skills.length, () => SKILL_COUNT),
  'get a skill': workload('skills/get', 16, (n) => ({ uri: skillUri(n) }), ({ skill }) => skill.uri, skillUri),
  'read a 4 kB file': workload('resources/read', 16, (n) => ({ uri: referenceUri(n) }), textOf, () => GUIDE),
  'call an app': workload('tools/call', 16, (n) => ({ name: APP.name, arguments: { city: `c${n}` } }), ({ content }) => content[0].text, (n) => `Sunny in c${n}`),
  'read a 100 kB page': workload('resources/read', 1, () => ({ uri: PAGE_URI }), textOf, () => PAGE),
};

/** Each server under the raw client. */
async function servers(transport) {
  for (const [title, each] of Object.entries(WORKLOADS)) {
    const children = ENGINES.map((engine) => startChild(serverArguments(engine, transport)));
    const open = async (child) =>
      transport === 'http' ? httpChannel(await child.next()) : pipeChannel(child.stdout, child.stdin);
    const channels = await Promise.all(children.map(open));
    const clients = await Promise.all(channels.map((channel) => new RawClient(channel, each, MODERN).open()));
    await compare(
      `server, ${transport}: ${title}`,
      clients.map((client) => (seconds) => client.run(IN_FLIGHT, seconds)),
    );
    for (const channel of channels) channel.close();
    await Promise.all(children.map((child) => child.stop()));
  }
}

/** Each client with all of its checks, against our server on stdio. */
async function client() {
  const target = { command: process.execPath, args: serverArguments('keel', 'stdio') };
  const [ours, theirs] = [await connect(target, INFO), new Client(INFO, { versionNegotiation: { mode: 'auto' } })];
  await theirs.connect(new StdioClientTransport(target));
  const readers = [skillsOf(ours), new SkillsClient(theirs)];
  const entries = await readers[0].list();
  const entry = (count) => entries[count % SKILL_COUNT];
  const acts = {
    'list 50 skills': async (reader) => {
      const listed = await reader.list();
      expect((listed.skills ?? listed).length, SKILL_COUNT, 'the number of skills');
    },
    'read a SKILL.md': async (reader, count) => expect((await reader.read(entry(count))).body, GUIDE, 'the body'),
    'read a 4 kB file': async (reader, count) =>
      expect((await reader.read(entry(count), 'references/1.md')).text, GUIDE, 'the text'),
  };
  for (const [title, act] of Object.entries(acts)) {
    await compare(
      `client: ${title}`,
      readers.map((reader) => repeating(IN_FLIGHT, (count) => act(reader, count))),
    );
  }
  await Promise.all([ours.close(), theirs.close()]);
}

function load() {
  const loaders = [
    async () => (await serveSkillFolder(new Server(INFO), folder)).skills,
    async () => (await loadSkills(folder)).entries,
  ];
  return compare(
    'load a folder of 50 skills',
    loaders.map((loader) => repeating(1, async () => expect((await loader()).length, SKILL_COUNT, 'the skills'))),
  );
}

const PARTS = { stdio: () => servers('stdio'), http: () => servers('http'), client, load };
try {
  await runParts(PARTS);
} finally {
  rmSync(folder, { recursive: true });
}
