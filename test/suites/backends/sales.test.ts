import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { checkLock, readConfig } from 'mcp-keel/host';
import { expect, it } from 'vitest';
import { scratch } from '../../unit/layers/host/support.ts';

const root = join(import.meta.dirname, '../../..');

it('runs the walk-through of the sales example, whose lock is up to date', async () => {
  const folder = scratch();
  cpSync(join(root, 'docs/examples/sales'), folder, {
    recursive: true,
    filter: (path) => !['node_modules', 'work'].includes(basename(path)),
  });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/mcp-keel'), 'junction');
  const sqlite = 'node_modules/node-sqlite3-wasm';
  symlinkSync(join(import.meta.dirname, sqlite), join(folder, sqlite), 'junction');

  const { stdout, stderr } = await promisify(execFile)(process.execPath, [join(folder, 'demo.js')]);
  const steps = stdout.split('\n# ').slice(1);
  const heard = steps.map((step) => [...step.matchAll(/^\w+ calls \w+: (.*)$/gm)].map(([, answer]) => answer));
  const [north, south] = ['{"region":"north","cents":150500}', '{"region":"south","cents":144900}'];
  const [revenue, reversed] = [`{"rows":[${north},${south}]}`, `{"rows":[${south},${north}]}`];
  const [heldBack, unknown] = [expect.stringContaining('is held back'), 'Unknown tool "sales_customers"'];
  expect(stderr).toBe('');
  expect(heard).toEqual([
    [expect.stringContaining('{"customer":"Customer A","cents":219900}'), unknown],
    [revenue, revenue],
    [heldBack, heldBack, revenue, revenue],
    [revenue, reversed, revenue, revenue],
    ['"sales_customers" is withdrawn: Names are under review', unknown],
    [revenue, 'The database is away'],
    [],
  ]);
  expect(steps[0]).toContain('marketing sees sales_revenue\n');
  expect(steps[2]).toContain('"Revenue by region, in cents" -> "Net revenue by region, in cents"');
  expect(steps[3]).toContain('answers alike in 1 of 1 sample');
  expect(steps[6]).toMatch(/^finance +sales_revenue +\S+ rollback +1 tool +1 candidate +6 /m);
  expect(steps[6]).toMatch(/^finance +standby_revenue .* 1 /m);
  expect(steps[6]).toContain('marketing: sales_review, due 2026-06-30');
  expect(readFileSync(join(folder, 'work/audit.jsonl'), 'utf8')).not.toContain('Customer A');

  for (const name of ['sales.db', 'standby.db']) cpSync(join(folder, 'work', name), join(folder, name));
  expect((await checkLock(await readConfig(join(folder, 'mcp.json')))).drift).toEqual([]);
});
