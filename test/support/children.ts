import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { ClientOptions } from 'mcp-keel';
import { type StdioTarget, transportTo } from 'mcp-keel/node';
import { onTestFinished } from 'vitest';
import { newClient } from './harness.ts';

/** The command that runs one of the scripts in `servers/`. */
export const script = (name: string, ...args: string[]) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL(`servers/${name}.js`, import.meta.url)), ...args],
});

export const connectTo = async (target: StdioTarget, options?: ClientOptions) =>
  newClient(options).connect(await transportTo(target));

/** Runs a script with its pipes in the test's hands. */
export function launch({ command, args }: ReturnType<typeof script>, env?: object) {
  const child = spawn(command, args, { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  return { child, output, ended };
}
