import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** Runs a script of this folder against the build, in a process of its own. It is bundled, as Node 20 runs no TypeScript. */
export function runScript(script: string, args: unknown[], flag: string, timeout: number) {
  const [program] = buildSync({
    entryPoints: [path(script)],
    bundle: true,
    packages: 'external',
    format: 'esm',
    write: false,
  }).outputFiles;
  const { stdout, stderr, signal } = spawnSync(
    process.execPath,
    [flag, '--input-type=module', '-', ...args.map(String)],
    {
      input: program!.text,
      cwd: path('../../..'),
      timeout,
      encoding: 'utf8',
    },
  );
  return { stdout, stderr, signal };
}

/** What a script that found nothing wrong gives. */
export const PASSED = { stdout: 'passed\n', stderr: '', signal: null };
