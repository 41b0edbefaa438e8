/** Three significant digits, or the whole number where it has more. */
export function number(value) {
  if (value === undefined) return '';
  return value >= 100 ? Math.round(value).toLocaleString('en-US') : value.toPrecision(3);
}

const COLUMNS = {
  rate: 'calls/s',
  spread: '± %',
  p50Ms: 'p50 ms',
  p99Ms: 'p99 ms',
  cpuUs: 'CPU µs',
  peakMb: 'peak MB',
  otherCpuUs: 'other end µs',
  eachKb: 'kB each',
  heapEachKb: 'heap kB each',
};

/** Lays out lines of cells, the first `left` columns aligned left. A plain string stands as it is. */
function table(lines, left = 1) {
  const full = lines.filter(Array.isArray);
  const widths = full[0].map((_, column) => Math.max(...full.map((cells) => cells[column].length)));
  const pad = (cell, column) => (column < left ? cell.padEnd(widths[column]) : cell.padStart(widths[column]));
  return lines.map((line) => `  ${Array.isArray(line) ? line.map(pad).join('  ') : line}`.trimEnd()).join('\n');
}

function describeGoal({ peer, floor, peakMb, eachKb } = {}) {
  const speed = [peer && `${peer}× peer`, floor && `${floor} of floor`].filter(Boolean).join(' or ');
  return [speed, peakMb && `under ${peakMb} MB`, eachKb && `${eachKb} kB each`].filter(Boolean).join(', ');
}

/** Half the distance between the slowest and the quickest round, as a share of the median. */
function spreadOf({ rate, rounds }) {
  const rates = rounds?.map((round) => round.rate);
  return rate && rates.length > 1 ? ((Math.max(...rates) - Math.min(...rates)) / rate) * 50 : undefined;
}

const peerRatio = ({ timesPeer, fastestPeer }) => (timesPeer ? `${timesPeer.toFixed(2)}× ${fastestPeer}` : '');
const floorRatio = ({ shareOfFloor }) => shareOfFloor?.toFixed(2) ?? '';

/** One row, with a line for each subject. */
export function formatRow(row) {
  const results = row.results.map((result) => ({ ...result, spread: spreadOf(result) }));
  const fields = Object.keys(COLUMNS).filter((field) => results.some((result) => result[field] !== undefined));
  const lines = results.map((result) => {
    if (result.cannot) return `${result.name} ${result.cannot}`;
    if (result.failed) return `${result.name} FAILED: ${result.failed.replaceAll('\n', '\n    ')}`;
    return [result.name, ...fields.map((field) => number(result[field]))];
  });
  const outcome = [
    peerRatio(row),
    row.shareOfFloor && `${floorRatio(row)} of floor`,
    row.goal && row.verdict && `goal ${describeGoal(row.goal)}: ${row.verdict}`,
  ].filter(Boolean);
  return [
    `${row.id}: ${[row.title, row.revision, row.inFlight && `${row.inFlight} in flight`].filter(Boolean).join('; ')}`,
    table([
      ['', ...fields.map((field) => COLUMNS[field])],
      ...lines,
      ...(outcome.length ? [`→ ${outcome.join('; ')}`] : []),
    ]),
    '',
  ].join('\n');
}

/** Our figures, one line for each row. */
export function formatSummary(rows) {
  const lines = rows.map((row) => {
    const { rate, peakMb } = row.results.find(({ role }) => role === 'ours') ?? {};
    return [
      row.id,
      describeGoal(row.goal),
      number(rate),
      number(peakMb),
      peerRatio(row),
      floorRatio(row),
      row.verdict ?? '',
    ];
  });
  return table([['row', 'goal', 'calls/s', 'peak MB', 'fastest peer', 'of floor', 'verdict'], ...lines], 2);
}

/** The functions in which a V8 CPU profile spent most of its samples. */
export function formatProfile({ nodes, samples }, count = 25) {
  const names = new Map(
    nodes.map(({ id, callFrame: { functionName, url, lineNumber } }) => [
      id,
      `${functionName || '(anonymous)'} ${url && `${url.split('/').slice(-2).join('/')}:${lineNumber + 1}`}`,
    ]),
  );
  const hits = new Map();
  for (const id of samples) hits.set(names.get(id), (hits.get(names.get(id)) ?? 0) + 1);
  const top = [...hits].sort((a, b) => b[1] - a[1]).slice(0, count);
  return table([['function', 'self %'], ...top.map(([name, n]) => [name, ((n / samples.length) * 100).toFixed(1)])]);
}
