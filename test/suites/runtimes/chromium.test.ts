import { once } from 'node:events';
import { createServer } from 'node:http';
import * as keel from 'mcp-keel';
import { serveHttp } from 'mcp-keel/node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { referenceServer } from '../../support/reference-server.js';
import { ALL_REPLAYED, CONVERSATION } from './expected.ts';
import { launchChromium } from './hosts/chromium.js';
import { makeProject } from './hosts/project.js';

const POLICY = "default-src 'none'; script-src 'self'; connect-src http://127.0.0.1:*";
const files = { '/': '<!doctype html><script type="module" src="/page.js"></script>' };
const site = createServer(({ url }, response) => {
  const type = url === '/' ? 'text/html' : 'text/javascript';
  response.writeHead(url in files ? 200 : 404, { 'content-type': type, 'content-security-policy': POLICY });
  response.end(files[url]);
});
let browser;
let origin;

beforeAll(async () => {
  const project = makeProject();
  for (const name of ['page.js', 'page-worker.js'])
    files[`/${name}`] = await project.bundle(name, { platform: 'browser' });
  project.remove();
  await once(site.listen(0, '127.0.0.1'), 'listening');
  origin = `http://localhost:${site.address().port}`;
  browser = await launchChromium();
});

afterAll(async () => {
  await browser?.close();
  site.close();
});

/** Runs a task of the page in a new tab, and checks that the page did nothing that its policy forbids. */
async function perform(...task) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  await page.goto(origin);
  const outcome = await page.evaluate((args) => globalThis.perform(...args), task);
  expect(await page.evaluate(() => globalThis.perform('violations'))).toEqual([]);
  return outcome;
}

async function serve(options) {
  const { url, close } = await serveHttp(referenceServer(keel), { port: 0, ...options });
  onTestFinished(close);
  return url;
}

test('the policy forbids code generation', async () => {
  await expect(perform('evaluate')).rejects.toThrow('unsafe-eval');
});

test('replays the transcripts', async () => {
  expect(await perform('replay')).toEqual(ALL_REPLAYED);
});

test('calls a server of another origin', async () => {
  expect(await perform('connect', await serve({ allowedOrigins: [origin] }))).toEqual(CONVERSATION);
});

test('cannot call a server that has not allowed its origin', async () => {
  await expect(perform('connect', await serve({}))).rejects.toThrow('Failed to fetch');
});

test('calls a server in a worker, over a MessagePort', async () => {
  expect(await perform('worker')).toEqual(CONVERSATION);
});
