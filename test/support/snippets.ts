import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll } from 'vitest';

/** Writes code from the manual under a suite's folder, where that suite's packages resolve. */
export function snippets(suite: string, sources: Record<string, string>) {
  const scratch = resolve('test/suites', suite, '.scratch');
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(join(scratch, 'snippets-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const pathOf = (name: string) => join(folder, `${name.replace(/\W/g, '-')}.ts`);
  for (const [name, code] of Object.entries(sources)) writeFileSync(pathOf(name), code);
  const types = (path: string) => [resolve('dist/types', path, 'index.d.ts')];
  const compilerOptions = {
    ...{ target: 'esnext', module: 'nodenext', types: ['node'], strict: true, skipLibCheck: true, noEmit: true },
    paths: {
      'mcp-keel': types('.'),
      'mcp-keel/node': types('node'),
      'mcp-keel/web': types('web'),
      'mcp-keel/*': types('layers/*'),
    },
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  return {
    load: (name: string) => import(pathOf(name)),
    /** Checks them all against the published types. */
    typeCheck() {
      const args = ['node_modules/typescript/bin/tsc', '-p', folder];
      const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
      return { status, output: stdout + stderr };
    },
  };
}
