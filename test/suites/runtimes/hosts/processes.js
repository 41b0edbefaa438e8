import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** The path of a program that this folder's package.json installs. */
export const installed = (name) => fileURLToPath(new URL(`../node_modules/.bin/${name}`, import.meta.url));

/** No update checks, telemetry or colours. */
export const QUIET = { DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1', NO_COLOR: '1' };

/** The command line that runs a file, for each runtime that is a process. Bun and Deno may not fetch packages. */
export const COMMANDS = {
  node: [process.execPath],
  'node without code generation': [process.execPath, '--disallow-code-generation-from-strings'],
  'node 24': [installed('node')],
  bun: [installed('bun'), '--no-install'],
  deno: [installed('deno'), 'run', '--allow-all', '--cached-only', '--no-lock', '--node-modules-dir=manual'],
};

const options = () => ({ env: { ...process.env, ...QUIET }, timeout: 100_000 });

/** Runs a program to its end, and parses what it printed. */
export async function run([command, ...args]) {
  const { stdout } = await promisify(execFile)(command, args, options());
  return JSON.parse(stdout);
}

/** Starts a program, and waits for the first line that it writes to the descriptor `fd`. */
export async function start([command, ...args], fd = 1) {
  const child = spawn(command, args, { ...options(), stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
  let errors = '';
  child.stderr.on('data', (chunk) => {
    errors += chunk;
  });
  const closed = once(child, 'close');
  const [line] = await Promise.race([once(createInterface(child.stdio[fd]), 'line'), closed.then(() => [])]);
  if (line === undefined) throw new Error(`${command} ended before it was ready: ${errors}`);
  return {
    line,
    errors: () => errors,
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
