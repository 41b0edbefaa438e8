import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { drawTransports } from './harness/chart.js';
import { pathOf } from './harness/child.js';
import { measure } from './harness/measure.js';
import { formatProfile, formatRow, formatSummary } from './harness/report.js';
import { judge } from './harness/verdict.js';
import { DEFAULT_SUITES, ROWS } from './rows/index.js';
import { ENGINE_NAMES, subjectsOf } from './subjects.js';

const USAGE = `Usage: npm run bench -- [FILTER...] [options]

A filter is a suite (${[...new Set(ROWS.map(({ suite }) => suite))].join(', ')})
or part of a row's id. Without one, these run: ${DEFAULT_SUITES.join(', ')}.

  --list              Name the rows, and run nothing
  --only A,B          Run only these of ${ENGINE_NAMES.join(', ')}
  --quick             Shorter warm-up and rounds
  --warmup S, --seconds S, --rounds N
  --json FILE         Write all figures as JSON
  --cpu-prof          Profile our process into bench/results/, and print where the time went
  --node-option=FLAG  Pass a flag to Node for our process; may be repeated`;

function refuse(message) {
  console.error(`${message}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const flag = { type: 'boolean' };
  const text = { type: 'string' };
  const options = { help: flag, list: flag, quick: flag, 'cpu-prof': flag, 'node-option': { ...text, multiple: true } };
  for (const name of ['only', 'warmup', 'seconds', 'rounds', 'json']) options[name] = text;
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    refuse(error.message);
  }
}

function rowsMatching(filter) {
  const suite = ROWS.filter((row) => row.suite === filter || row.id === filter);
  const rows = suite.length > 0 ? suite : ROWS.filter(({ id }) => id.includes(filter));
  if (rows.length === 0) refuse(`No suite or row matches "${filter}".`);
  return rows;
}

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

const { values: options, positionals: filters } = readArguments();
if (options.help) {
  console.log(USAGE);
  process.exit();
}
const rows = [...new Set((filters.length > 0 ? filters : DEFAULT_SUITES).flatMap(rowsMatching))];
if (options.list) {
  for (const { id, title } of filters.length > 0 ? rows : ROWS) console.log(id.padEnd(34), title);
  process.exit();
}

const only = options.only?.split(',') ?? ENGINE_NAMES;
for (const name of only) if (!ENGINE_NAMES.includes(name)) refuse(`There is no engine "${name}".`);
const timing = options.quick ? { warmup: 0.7, seconds: 0.35, rounds: 3 } : { warmup: 1.2, seconds: 0.7, rounds: 3 };
for (const name of Object.keys(timing)) {
  timing[name] = Number(options[name] ?? timing[name]);
  if (!(timing[name] > 0)) refuse(`--${name} takes a number above zero.`);
}

const machine = { node: process.version, cores: availableParallelism(), cpu: cpus()[0]?.model };
const method = `median of ${timing.rounds} rounds of ${timing.seconds} s`;
const caption = `Node ${machine.node}, ${machine.cores} cores, ${machine.cpu}; ${method}`;
console.log(`${caption}\n`);

const finished = [];
for (const row of rows) {
  const profile = options['cpu-prof'] && `${row.id.replaceAll('/', '-')}.cpuprofile`;
  const ourOptions = [
    ...(options['node-option'] ?? []),
    ...(profile ? ['--cpu-prof', `--cpu-prof-dir=${pathOf('results')}`, `--cpu-prof-name=${profile}`] : []),
  ];
  const everyone = subjectsOf(row);
  const subjects = everyone
    .filter(({ key }) => only.includes(key))
    .map((subject) => ({
      ...subject,
      nodeOptions: [...(row.nodeOptions ?? []), ...(subject.role === 'ours' ? ourOptions : [])],
    }));
  const results = await measure(row, subjects, timing);
  const ran = (name) => results.some((result) => result.name === name && !result.failed);
  const allPeersRan = everyone.every(({ name, role, cannot }) => role !== 'peer' || cannot || ran(name));
  finished.push({ ...row, ...judge(row, results, { allPeersRan }), results });

  console.log(formatRow(finished.at(-1)));
  if (profile && ran('keel')) {
    console.log(`${formatProfile(JSON.parse(readFileSync(pathOf(`results/${profile}`), 'utf8')))}\n`);
  }
  if (options.json)
    write(options.json, `${JSON.stringify({ version: 1, machine, timing, rows: finished }, null, 2)}\n`);
}
if (finished.length > 1) console.log(formatSummary(finished));

const charted = finished.filter(({ suite, results }) => suite === 'transports' && results[0]?.rate);
if (charted.length === rowsMatching('transports').length) {
  write(pathOf('../docs/transports.svg'), drawTransports(charted, `mcp-keel client and server; ${caption}`));
  console.log('\nDrew docs/transports.svg');
}
if (finished.some(({ results }) => results.some(({ failed }) => failed))) process.exitCode = 1;
