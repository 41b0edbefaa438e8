import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { checkLock, readConfig } from 'mcp-keel/host';
import { expect, it } from 'vitest';
import { scratch } from '../../unit/layers/host/support.ts';

const root = join(import.meta.dirname, '../../..');

it('runs the sales example, whose lock is up to date', async () => {
  const folder = scratch();
  cpSync(join(root, 'docs/examples/sales'), folder, {
    recursive: true,
    filter: (path) => basename(path) !== 'node_modules',
  });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/mcp-keel'), 'junction');
  const sqlite = 'node_modules/node-sqlite3-wasm';
  symlinkSync(join(import.meta.dirname, sqlite), join(folder, sqlite), 'junction');

  const { stdout, stderr } = await promisify(execFile)(process.execPath, [join(folder, 'demo.js')]);
  const revenue = '  {"rows":[{"region":"north","cents":150500},{"region":"south","cents":144900}]}';
  const review = expect.stringContaining('revenue by region for Q1 2026');
  expect(stderr).toBe('');
  expect(stdout.split('\n').slice(0, 10)).toEqual([
    'finance sees sales_customers, sales_revenue',
    revenue,
    expect.stringContaining('{"customer":"Customer A","cents":219900}'),
    expect.stringContaining('CREATE TABLE orders'),
    review,
    'marketing sees sales_revenue',
    revenue,
    '  refused: Unknown tool "sales_customers"',
    '  refused: Resource not found: "sales://schema"',
    review,
  ]);

  const audit = readFileSync(join(folder, 'audit.jsonl'), 'utf8');
  const records = audit
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records.map(({ tenant, name, outcome }) => `${tenant} ${name} ${outcome}`)).toEqual([
    ...['revenue', 'customers', 'schema', 'review'].map((name) => `finance sales_${name} ok`),
    ...['revenue ok', 'customers policy', 'schema policy', 'review ok'].map((end) => `marketing sales_${end}`),
  ]);
  expect(audit).not.toContain('Customer A');
  expect((await checkLock(await readConfig(join(folder, 'mcp.json')))).drift).toEqual([]);
});
