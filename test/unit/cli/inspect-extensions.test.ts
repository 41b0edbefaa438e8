import { appTool } from 'mcp-keel/apps';
import { serverCard } from 'mcp-keel/card';
import { EVENTS_EXTENSION, serveEvents } from 'mcp-keel/events';
import { serveHttp } from 'mcp-keel/node';
import { SKILLS_EXTENSION, serveSkills } from 'mcp-keel/skills';
import { expect, onTestFinished, test } from 'vitest';
import { newServer } from '../../support/harness.ts';
import { skillText } from '../../support/skills.ts';
import { HANDSHAKE, MODERN, run } from './command.ts';

async function inspect(server, httpOptions, ...args: string[]) {
  const { url, close } = await serveHttp(server, { port: 0, ...httpOptions });
  onTestFinished(close);
  return run(['inspect', ...args, url]);
}

const card = serverCard({ url: 'https://example.com/mcp' });

async function shop() {
  const server = newServer();
  await serveSkills(server, { 'refunds/SKILL.md': skillText('refunds'), 'refunds/letter.md': 'Dear' });
  serveEvents(server).define({ name: 'sold', description: 'A sale', payloadSchema: { type: 'object' } });
  appTool(server, { name: 'basket' }, { page: { html: '<p>' } }, () => '');
  appTool(server, { name: 'add' }, { visibility: ['app'] }, () => '');
  server.tool({ name: 'plain' }, () => '');
  server.use((call, next) => (call.method === 'resources/read' ? expect.unreachable('A file was read') : next()));
  return server;
}

test("shows a server's card, skills, events and apps", async () => {
  const { code, stdout } = await inspect(await shop(), { card }, '--revision', MODERN);
  expect(code).toBe(0);
  expect(stdout.replace(/ {2,}/g, '|')).toContain(
    [
      'Skills (1)\n|skill://refunds/SKILL.md|2 files|How to do refunds',
      'Events (1)\n|sold|poll, push|A sale',
      'Apps (2)\n|basket|ui://test-server/basket.html|for model, app\n|add|no page|for app',
      `Card\n|com.example/test-server|1.2.3|The MCP server test-server\n|https://example.com/mcp|streamable-http|${MODERN}, `,
    ].join('\n\n'),
  );
});

test('gives them as JSON, less the events that a handshake cannot have', async () => {
  const { json } = await inspect(await shop(), { card }, '--json', '--revision', HANDSHAKE);
  expect(json()).toMatchObject({
    card: { name: 'com.example/test-server' },
    skills: [{ frontmatter: { name: 'refunds' } }],
    events: [],
    apps: [{ tool: 'basket' }, { tool: 'add', visibility: ['app'] }],
    faults: [],
  });
});

test('says nothing of them for a server that has none', async () => {
  const { code, stdout } = await inspect(newServer(), {}, '--revision', MODERN);
  expect(code).toBe(0);
  expect(stdout).not.toMatch(/card|skills|events|apps/i);
});

test('finds an unsound skill, and an extension that is declared but not served', async () => {
  const server = newServer({ capabilities: { extensions: { [SKILLS_EXTENSION]: {}, [EVENTS_EXTENSION]: {} } } });
  server.handle('skills/list', () => ({ skills: [{ uri: 'skill://a/SKILL.md' }] }));
  const { code, json } = await inspect(server, {}, '--json', '--revision', MODERN);
  expect(code).toBe(1);
  expect(json().faults).toEqual([
    { kind: 'not-served', message: expect.stringContaining(`It declares ${EVENTS_EXTENSION}, but events/list fails`) },
    { kind: 'definition', message: expect.stringMatching(/"skill:\/\/a\/SKILL.md".*it has no front matter/) },
  ]);
});

test.each([
  [{ status: 'ok' }, 'it lacks a name, a version or a description'],
  [
    {
      name: '\u001b[2Ja/b',
      version: '1',
      description: 'Odd',
      remotes: [null, { url: 'x', supportedProtocolVersions: 7 }],
    },
    'Odd',
  ],
])('shows an odd card as text, and counts it as no fault: %#', async (body, shown) => {
  const answer = { status: 200, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const odd = () => (request) => (request.path.endsWith('/server-card') ? answer : undefined);
  const { code, stdout } = await inspect(newServer(), { card: odd }, '--revision', MODERN);
  expect([code, stdout.includes('\u001b')]).toEqual([0, false]);
  expect(stdout).toContain(shown);
});
