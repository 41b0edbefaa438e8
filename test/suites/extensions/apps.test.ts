import { fileURLToPath } from 'node:url';
import { getToolUiResourceUri, isToolVisibilityAppOnly } from '@modelcontextprotocol/ext-apps/app-bridge';
import { RESOURCE_MIME_TYPE, registerAppResource, registerAppTool } from '@modelcontextprotocol/ext-apps/server';
import { McpServer } from '@modelcontextprotocol/server';
import { build } from 'esbuild';
import { APP_CAPABILITIES, appsOf, appTool } from 'mcp-keel/apps';
import { createGateway, Host } from 'mcp-keel/host';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launchChromiumWith } from '../../support/chromium.js';
import { ERAS, MODERN, namesOf, newServer, SERVER_INFO, text } from '../../support/harness.ts';
import { listen, officialClient, ourClient, serveOfficial, serveOurs, throughBridge } from './peers.ts';

const HOST = { capabilities: APP_CAPABILITIES };
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
let browser;
let hostHtml;
let html;

async function pageWith(script, body = '') {
  const options = { bundle: true, minify: true, write: false, format: 'esm' } as const;
  const { outputFiles } = await build({ entryPoints: [pathOf(`pages/${script}`)], ...options });
  return `<!doctype html><meta charset="utf-8"><body>${body}<script type="module">${outputFiles[0].text}</script>`;
}

beforeAll(async () => {
  hostHtml = await pageWith('host.js');
  html = await pageWith('counter.js', '<output></output><input value="add-one"><button>Call</button>');
  browser = await launchChromiumWith(chromium);
});
afterAll(() => browser?.close());

function ourCounter(csp?) {
  const server = newServer();
  let count = 41;
  const counted = () => ({ structuredContent: { count } });
  appTool(server, { name: 'show-counter' }, { page: { html, csp }, text: () => `At ${count}` }, counted);
  appTool(server, { name: 'add-one' }, { visibility: ['app'] }, () => ({ structuredContent: { count: ++count } }));
  appTool(server, { name: 'reset' }, { visibility: ['model'] }, () => {
    count = 0;
    return counted();
  });
  return server;
}

function officialCounter() {
  let count = 41;
  const resourceUri = 'ui://counter/page.html';
  const tools = [
    ['show-counter', undefined, () => count],
    ['add-one', ['app'], () => ++count],
    ['reset', ['model'], () => (count = 0)],
  ] as any;
  return serveOfficial(() => {
    const server = new McpServer(SERVER_INFO);
    for (const [name, visibility, act] of tools) {
      registerAppTool(server, name, { _meta: { ui: { resourceUri, visibility } } }, () => ({
        content: [],
        structuredContent: { count: act() },
      }));
    }
    registerAppResource(server, 'page', resourceUri, {}, () => ({
      contents: [{ uri: resourceUri, mimeType: RESOURCE_MIME_TYPE, text: html }],
    }));
    return server;
  });
}

const site = (body, headers = {}) =>
  listen((_, response) => response.writeHead(200, { 'content-type': 'text/html', ...headers }).end(body));

/** Does what a host does when its model calls `show-counter`, and gives the frame that shows the page. */
async function show(client, { origin, ...direct }: any = {}) {
  const apps = appsOf(client);
  const tool: any = (await apps.toolsForModel()).find(({ name }) => name.endsWith('show-counter'));
  const page: any = await apps.readPage(tool);
  const result = await client.callTool({ name: tool.name });
  const frameUrl = await site(page.html, { 'content-security-policy': page.policy });
  const tab = await browser.newPage();
  onTestFinished(() => tab.close());
  await tab.exposeFunction('callFromPage', (params) => apps.callFromPage(params));
  await tab.goto(origin ?? (await site(hostHtml)));
  await tab.evaluate((given) => globalThis.show(given), { frameUrl, result, ...direct });
  const frame = tab.frameLocator('iframe');
  const shows = (value) => expect.poll(() => frame.locator('output').textContent(), { timeout: 30_000 }).toMatch(value);
  return { frame, shows, press: () => frame.locator('button').dispatchEvent('click') };
}

/** The page shows the result, calls its own tool, and is kept from the model's. */
async function useCounter(client, direct?) {
  const { frame, shows, press } = await show(client, direct);
  await shows(/^41$/);
  await press();
  await shows(/^42$/);
  await frame.locator('input').fill('reset');
  await press();
  await shows(/^Refused: .*reset/);
  await frame.locator('input').fill('add-one');
  await press();
  await shows(/^43$/);
}

const SERVERS = [
  ['our server', () => serveOurs(ourCounter())],
  ['the official server', officialCounter],
] as const;

async function throughGateway(url, settings?, httpOptions?) {
  const host = await new Host({ servers: { counter: { target: { url }, ...settings } } }).start();
  onTestFinished(() => host.close());
  return serveOurs(createGateway(host), httpOptions);
}

const ROUTES = [
  ['directly', (url) => url],
  ['through the bridge', throughBridge],
  // Our client lets a page call only listed names, and a page knows no prefix.
  ['through the gateway', (url) => throughGateway(url, { prefix: '' })],
] as const;

describe.each(ERAS)('in %s', (revision) => {
  test("the official client and helpers read our server's apps", async () => {
    const client = await officialClient(await serveOurs(ourCounter()), revision, HOST);
    const { tools } = await client.listTools();
    expect(namesOf(tools.filter(isToolVisibilityAppOnly))).toEqual(['add-one']);
    const { contents } = await client.readResource({ uri: getToolUiResourceUri(tools[0]) as string });
    expect(contents).toMatchObject([{ mimeType: RESOURCE_MIME_TYPE, text: html }]);
    expect((await client.callTool({ name: 'show-counter' })).content).toEqual([text('At 41')]);
  });

  describe.each(ROUTES)('%s', (_, route) => {
    test.each(SERVERS)('a page of %s works in Chromium, behind our client', async (_, serve) => {
      await useCounter(await ourClient({ url: await route(await serve()) }, revision, HOST));
    });
  });
});

test('a page of our server works in Chromium, behind the official client', async () => {
  const origin = await site(hostHtml);
  const serverUrl = await serveOurs(ourCounter(), { allowedOrigins: [origin] });
  const { shows, press } = await show(await ourClient({ url: serverUrl }, MODERN, HOST), {
    origin,
    serverUrl,
    ...HOST,
  });
  await shows(/^41$/);
  await press();
  await shows(/^42$/);
});

// The official AppBridge passes on any call, so here it is the gateway that finds the page's tool and refuses the other.
test.each(SERVERS)('a page of %s works behind the official client and a gateway that renames', async (_, serve) => {
  const origin = await site(hostHtml);
  const serverUrl = await throughGateway(await serve(), {}, { allowedOrigins: [origin] });
  await useCounter(await ourClient({ url: serverUrl }, MODERN, HOST), { origin, serverUrl, ...HOST });
});

test('the policy lets a page reach the origin that it declares, and no other', async () => {
  const [declared, other] = await Promise.all(
    [1, 2].map(() => site('Reached', { 'access-control-allow-origin': '*' })),
  );
  const url = await serveOurs(ourCounter({ connectDomains: [declared] }));
  const { frame, shows } = await show(await ourClient({ url }, MODERN, HOST));
  await shows(/^41$/);
  const reach = (origin) =>
    frame.locator('body').evaluate((_, url) => fetch(url).then((got) => got.text(), String), origin);
  expect([await reach(declared), await reach(other)]).toEqual(['Reached', 'TypeError: Failed to fetch']);
});

test('the example works in Chromium', async () => {
  const target = { command: process.execPath, args: [pathOf('../../../docs/examples/app-server.js')] };
  const { shows, press } = await show(await ourClient(target, MODERN, HOST));
  await shows(/^0$/);
  await press();
  await shows(/^1$/);
});
