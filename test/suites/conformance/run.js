// Runs the official conformance suite against server.ts and client.ts.
// Usage: node run.js [FILTER...]. A filter is a part of "role revision scenario", such as `auth/` or `server 2026`.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const REQUIREMENTS = ['2025-11-25', '2026-07-28'];
const cwd = fileURLToPath(new URL('.', import.meta.url));
const NODE = 'suite/node_modules/node/bin/node';
const SUITE = 'suite/node_modules/@modelcontextprotocol/conformance/dist/index.js';
const filters = process.argv.slice(2);
const totals = { passed: 0, failed: 0, warnings: 0, skipped: 0 };

function suite(...args) {
  return new Promise((resolve) => {
    execFile(join(cwd, NODE), [SUITE, ...args], { cwd, maxBuffer: 2 ** 28 }, (error, stdout, stderr) =>
      resolve({ error, stdout, output: stdout + stderr }),
    );
  });
}

/** Each scenario of the suite, once for each revision to run it in. An extension has none. */
async function listRuns() {
  const { error, stdout } = await suite('list');
  if (error) throw error;
  const runs = [];
  let role;
  for (const line of stdout.split('\n')) {
    if (/^\S/.test(line)) role = /^(server|client) scenarios/.exec(line.toLowerCase())?.[1];
    const [, name, tags] = /^ +- (\S+) \[(.*)\]/.exec(line) ?? [];
    if (!role || !name) continue;
    const revisions = REQUIREMENTS.filter((revision) => tags.includes(revision));
    for (const revision of revisions.length > 0 ? revisions : [tags.split(',').at(-1)])
      runs.push({ role, revision, name });
  }
  return runs;
}

/** Runs the suite once, and gives what it saved for each scenario. */
async function collect(role, url, args) {
  const folder = await mkdtemp(join(tmpdir(), 'conformance-'));
  try {
    const subject = role === 'server' ? ['--url', url] : ['--command', `${NODE} client.ts`];
    const { error, output } = await suite(role, ...subject, ...args, '--output-dir', folder);
    const results = [];
    for (const file of (await readdir(folder, { recursive: true })).sort()) {
      if (basename(file) !== 'checks.json') continue;
      const stamped = role === 'server' ? dirname(file).slice('server-'.length) : dirname(file);
      results.push({
        name: stamped.replace(/-\d{4}-\d\d-\d\dT[^/]*$/, ''),
        checks: JSON.parse(await readFile(join(folder, file), 'utf8')),
        stderr: role === 'client' ? await readFile(join(folder, dirname(file), 'stderr.txt'), 'utf8') : '',
      });
    }
    return { error, output, results };
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** Prints one scenario's result, and says whether it passed. */
function report(label, { checks, stderr }) {
  const having = (status) => checks.filter((check) => check.status === status);
  const [passed, failed, warnings, skipped] = ['SUCCESS', 'FAILURE', 'WARNING', 'SKIPPED'].map(having);
  const verdict = failed.length > 0 ? 'FAIL' : passed.length > 0 ? 'ok  ' : 'skip';
  console.log(`${verdict} ${label} (${passed.length} of ${passed.length + failed.length})`);
  for (const { status, id, errorMessage, description } of [...failed, ...warnings, ...skipped]) {
    console.log(`       ${status.toLowerCase()}: ${id}: ${errorMessage ?? description}`);
  }
  if (failed.length > 0 && stderr) console.log(stderr.trimEnd().replace(/^/gm, '       | '));
  totals.passed += passed.length;
  totals.failed += failed.length;
  totals.warnings += warnings.length;
  totals.skipped += skipped.length;
  return failed.length === 0;
}

/** Runs the suite once and reports on it. Gives the names of the scenarios that ran. */
async function run(role, revision, url, args) {
  const { error, output, results } = await collect(role, url, args);
  const verdicts = results.map((result) => report(`${role} ${revision} ${result.name}`, result));
  // A client that crashes or hangs fails the suite without failing a check.
  if (verdicts.every(Boolean) && (error || results.length === 0)) {
    console.log(`FAIL ${role} ${args.join(' ')}\n${output.slice(-4000)}`);
    totals.failed++;
  }
  return results.map(({ name }) => name);
}

async function runAll(url) {
  let runs = await listRuns();
  if (filters.length > 0) {
    runs = runs.filter(({ role, revision, name }) =>
      filters.some((part) => `${role} ${revision} ${name}`.includes(part)),
    );
    if (runs.length === 0) throw new Error(`No scenario matches ${filters.join(' or ')}`);
  } else {
    for (const role of ['server', 'client']) {
      for (const revision of REQUIREMENTS) {
        const done = await run(role, revision, url, ['--requirements', revision]);
        const isDone = (each) =>
          each.role === role && [revision, 'extension'].includes(each.revision) && done.includes(each.name);
        runs = runs.filter((each) => !isDone(each));
      }
    }
  }
  for (const { role, revision, name } of runs) {
    await run(role, revision, url, [
      '--scenario',
      name,
      ...(revision === 'extension' ? [] : ['--spec-version', revision]),
    ]);
  }
}

const server = spawn(join(cwd, NODE), ['server.ts', '0'], { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
process.on('exit', () => server.kill());
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
server.on('exit', (code) => {
  console.log(`The server exited with ${code}\n${totals.passed} passed, ${totals.failed + 1} failed`);
  process.exit(1);
});
const [url] = await once(createInterface(server.stdout), 'line');
await runAll(url);
server.removeAllListeners('exit').kill();
console.log(`\n${totals.warnings} warnings, ${totals.skipped} checks that the suite skipped`);
console.log(`${totals.passed} passed, ${totals.failed} failed`);
process.exitCode = totals.failed > 0 ? 1 : 0;
