import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { makeWorkspace, run, TOUR } from './consumer.ts';

test('installs from a git URL, which builds it', { timeout: 300_000 }, async () => {
  const { source, app, install, node, remove } = await makeWorkspace();
  onTestFinished(remove);
  const git = (...args) => run(source, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'Snapshot');
  await install(`git+${pathToFileURL(source)}`);
  expect(await node('tour.js')).toEqual(TOUR);
  for (const file of ['types/index.d.ts', 'vendor/mcp-keel-web.d.ts']) {
    expect(existsSync(join(app, 'node_modules/mcp-keel/dist', file)), file).toBe(true);
  }
});
