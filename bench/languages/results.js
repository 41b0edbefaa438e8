import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { pathOf } from '../harness/child.js';

const FILE = pathOf('results/languages.json');

/** The latest figures of each row, by its id. */
export const readResults = () => (existsSync(FILE) ? JSON.parse(readFileSync(FILE, 'utf8')).rows : {});

/** Replaces one row, so that suites can be run one at a time. */
export function saveResult(row) {
  writeFileSync(FILE, `${JSON.stringify({ version: 1, rows: { ...readResults(), [row.id]: row } }, null, 2)}\n`);
}
