import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const inRoot = (path = '') => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const manifest = JSON.parse(readFileSync(inRoot('package.json'), 'utf8'));

/** What can be imported: `mcp-keel`, `mcp-keel/core` and so on. */
export const ENTRIES = Object.keys(manifest.exports)
  // This one is imported for its effect, and is tested with the adapter.
  .filter((path) => path !== './package.json' && path !== './sdk/register')
  .map((path) => `mcp-keel${path.slice(1)}`);

/** Runs a program, and gives what it printed. A failure carries all of its output. */
export function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  const env = { ...process.env, npm_config_update_notifier: 'false', NO_COLOR: '1', NODE_PATH: '' };
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env, timeout: 240_000 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

/** A folder outside the checkout, with `source`, a clean copy of the project, and `app`, which is to use it. */
export async function makeWorkspace() {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-package-'));
  const [source, app] = [join(folder, 'source'), join(folder, 'app')];
  const listed = await run(inRoot(), 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const name of listed.split('\0')) {
    if (name && existsSync(inRoot(name))) cpSync(inRoot(name), join(source, name));
  }
  mkdirSync(app);
  cpSync(inRoot('test/suites/package/programs'), app, { recursive: true });
  writeFileSync(join(app, 'package.json'), '{ "name": "app", "private": true, "type": "module" }');
  return {
    folder,
    source,
    app,
    install: (...what: string[]) => run(app, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...what),
    node: async (...args: string[]) => JSON.parse(await run(app, process.execPath, ...args)),
    remove: () => rmSync(folder, { recursive: true }),
  };
}

/** What programs/tour.js prints. */
export const TOUR = { stdio: [3, true], http: [3, true] };
