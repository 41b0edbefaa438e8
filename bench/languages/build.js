// node bench/languages/build.js [--release] [PEER...]
// Without --release, builds what test/suites/languages needs. A peer that is up to date takes a few seconds.
import { execSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { inLanguages, PEERS } from './peers.js';

const { values, positionals } = parseArgs({ options: { release: { type: 'boolean' } }, allowPositionals: true });
const needed = Object.keys(PEERS).filter((name) => values.release || !PEERS[name].benchmarkOnly);

for (const name of positionals.length > 0 ? positionals : needed) {
  if (!PEERS[name]) throw new Error(`There is no peer "${name}". There are: ${Object.keys(PEERS).join(', ')}.`);
  const started = performance.now();
  for (const line of PEERS[name].build(values.release)) execSync(line, { cwd: inLanguages(name), stdio: 'inherit' });
  console.log(`Built ${name} in ${Math.round((performance.now() - started) / 1000)} s`);
}
