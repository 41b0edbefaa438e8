import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { formatRow, formatSummary } from '../harness/report.js';
import { judge } from '../harness/verdict.js';
import { HANDSHAKE } from '../workloads.js';
import { measureSuite } from './measure.js';
import { saveResult } from './results.js';
import { DEFAULT_SUITES, SUITES } from './suites.js';

const TIMING = { warmup: 1, 'js-warmup': 4, 'jvm-warmup': 12, seconds: 0.35, rounds: 3 };

const USAGE = `Usage: npm run bench:languages -- [SUITE...] [options]

The suites are ${Object.keys(SUITES).join(', ')}. Without one, these run: ${DEFAULT_SUITES.join(', ')}.

  --only A,B      Run only these subjects
  --revision R    Speak this revision instead of ${HANDSHAKE}
  ${Object.entries(TIMING)
    .map(([name, value]) => `--${name} ${value}`)
    .join(', ')}

A run without --only or --revision is saved, for node bench/languages/chart.js to draw.`;

function refuse(message) {
  console.error(`${message}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const options = { help: { type: 'boolean' } };
  for (const name of ['only', 'revision', ...Object.keys(TIMING)]) options[name] = { type: 'string' };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    refuse(error.message);
  }
}

const { values: options, positionals } = readArguments();
if (options.help) {
  console.log(USAGE);
  process.exit();
}
const names = positionals.length > 0 ? positionals : DEFAULT_SUITES;
for (const name of names) if (!SUITES[name]) refuse(`There is no suite "${name}".`);
// Every peer speaks this revision, and most are quicker in it than in 2026-07-28.
const revision = options.revision ?? HANDSHAKE;
const timing = {};
for (const name of Object.keys(TIMING)) {
  timing[name] = Number(options[name] ?? TIMING[name]);
  if (!(timing[name] > 0)) refuse(`--${name} takes a number above zero.`);
}

const machine = `Node ${process.version}, ${cpus()[0]?.model}`;
console.log(`${machine}; one core each; median of ${timing.rounds} rounds of ${timing.seconds} s\n`);

const finished = [];
for (const suite of names) {
  const { title: suiteTitle, transport, inFlight, goal, ...definition } = SUITES[suite];
  const everyone = definition.subjects(transport, revision);
  const subjects = everyone.filter(({ name }) => options.only?.split(',').includes(name) ?? true);
  if (subjects.length === 0) refuse(`The subjects of ${suite} are: ${everyone.map(({ name }) => name).join(', ')}.`);
  const shared = { suite, suiteTitle, revision, inFlight, goal, machine, timing };
  const rows = Object.entries(definition.rows).map(([name, row]) => ({ id: `${suite}/${name}`, ...shared, ...row }));
  for await (const row of measureSuite(rows, subjects, timing)) {
    const allPeersRan = !options.only && row.results.every(({ failed }) => !failed);
    finished.push({ ...row, ...judge(row, row.results, { allPeersRan }) });
    console.log(formatRow(finished.at(-1)));
    if (!options.only && !options.revision) saveResult(finished.at(-1));
  }
}
const judged = finished.filter(({ verdict }) => verdict);
if (judged.length > 1) console.log(formatSummary(judged));
if (finished.some(({ results }) => results.some(({ failed }) => failed))) process.exitCode = 1;
