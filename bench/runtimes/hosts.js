// For each runtime: how to bundle for it, and `start(code)`, which gives `call(name, argument)` and `stop()`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { launchChromium } from '../../test/suites/runtimes/hosts/chromium.js';
import { COMMANDS, QUIET } from '../../test/suites/runtimes/hosts/processes.js';
import { NEUTRAL, openQuickJs } from '../../test/suites/runtimes/hosts/quickjs.js';
import { startWorkerd, WORKERD } from '../../test/suites/runtimes/hosts/workerd.js';

const GUEST = "import * as guest from './guest.js';";
const PERFORM = 'const perform = ([name, argument]) => guest[name](argument).then(() => "", String);';

function check(failure) {
  if (failure !== '') throw new Error(failure ?? 'The process has ended');
}

const inProcess = ([command, ...args]) => ({
  entry: `${GUEST} ${PERFORM}
    import { createInterface } from 'node:readline';
    createInterface({ input: process.stdin }).on('line', async (line) => console.log(await perform(JSON.parse(line))));`,
  options: {
    platform: 'node',
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
  },
  start(code) {
    const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-bench-'));
    writeFileSync(join(folder, 'main.mjs'), code);
    const env = { ...process.env, ...QUIET };
    const child = spawn(command, [...args, join(folder, 'main.mjs')], { env, stdio: ['pipe', 'pipe', 'inherit'] });
    const closed = once(child, 'close');
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    return {
      async call(...task) {
        child.stdin.write(`${JSON.stringify(task)}\n`);
        check((await lines.next()).value);
      },
      async stop() {
        child.kill();
        await closed;
        rmSync(folder, { recursive: true });
      },
    };
  },
});

let browser;

export const HOSTS = {
  node: inProcess(COMMANDS.node),
  node24: inProcess(COMMANDS['node 24']),
  bun: inProcess(COMMANDS.bun),
  deno: inProcess(COMMANDS.deno),
  workerd: {
    entry: `${GUEST} ${PERFORM} export default { fetch: async (request) => new Response(await perform(await request.json())) };`,
    options: WORKERD,
    async start(code) {
      const { origin, stop } = await startWorkerd(code);
      const call = async (...task) =>
        check(await (await fetch(origin, { method: 'POST', body: JSON.stringify(task) })).text());
      return { call, stop };
    },
  },
  quickjs: {
    entry: "export * from './guest.js';",
    options: NEUTRAL,
    // Their default builds need Node.
    peerOptions: { platform: 'browser' },
    start: async (code) => ({ call: (await openQuickJs()).load(code), stop() {} }),
  },
  chromium: {
    entry: `${GUEST} ${PERFORM} globalThis.perform = perform;`,
    options: { platform: 'browser', format: 'iife' },
    async start(code) {
      browser ??= await launchChromium();
      const page = await browser.newPage();
      // Pages of localhost count as secure, and so have all of Web Crypto. Nothing is sent.
      await page.route('**/*', (route) => route.fulfill({ contentType: 'text/html', body: '<!doctype html>' }));
      await page.goto('http://localhost/');
      const readyAt = performance.now();
      await page.addScriptTag({ content: code });
      const call = async (...task) => check(await page.evaluate((each) => globalThis.perform(each), task));
      return { call, readyAt, stop: () => page.close() };
    },
    close: () => browser?.close(),
  },
};
