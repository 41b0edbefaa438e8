import { writeFile } from 'node:fs/promises';
import { type CallToolParams, type Client, isMcpError, type RevisionId } from '../../../core.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { nameAndArguments } from '../../arguments/json-argument.ts';
import { labelOf, type Target, takeTargets } from '../../arguments/target.ts';
import { blameName } from '../../arguments/unknown-name.ts';
import { withClient } from '../../connection.ts';
import { EXIT, fileError, usageError } from '../../failure.ts';
import { checkWritable } from '../../files.ts';
import { counted, figure, note, oneLine, print, printJson, showStatus, table } from '../../terminal/terminal.ts';
import { drawChart } from './chart.ts';
import { atConcurrency, atRate, type Figures } from './load.ts';

/** One target under one load. */
interface Row extends Figures {
  readonly target: string;
  readonly revision: RevisionId;
  readonly concurrency?: number;
  readonly arrivalRate?: number;
}

const MOST_IN_FLIGHT = 10_000;
const HIGHEST_RATE = 10_000_000;
const LABEL_LENGTH = 56;

/** `mcp-keel bench` */
export async function bench(invocation: Invocation): Promise<number> {
  const targets = await takeTargets(invocation);
  const [name, args] = await nameAndArguments(invocation, 'TOOL');
  const params = { name, arguments: args };
  const rates = invocation.counts('rate', HIGHEST_RATE);
  const concurrencies = invocation.counts('concurrency', MOST_IN_FLIGHT);
  if (rates && concurrencies) throw usageError('Give --rate or --concurrency, not both');
  const loads = rates ?? concurrencies ?? [1, 16, 64];
  const duration = invocation.time('duration') ?? 3000;
  const warmup = invocation.time('warmup', { mayBeZero: true }) ?? Math.min(1000, duration);
  const svg = invocation.text('svg');
  if (svg) checkWritable(svg);

  const labels = labelsOf(targets);
  const rows: Row[] = [];
  const { signal } = invocation;
  const measure = async (clients: readonly Client[]): Promise<void> => {
    // The targets take turns at each load, so that a drift in the machine's speed touches all alike.
    for (const load of loads) {
      for (const [index, client] of clients.entries()) {
        const target = labels[index] as string;
        const row = { target, revision: client.negotiation.revision, [rates ? 'arrivalRate' : 'concurrency']: load };
        showStatus(`${rows.length + 1}/${loads.length * clients.length}  ${describe(row)}`);
        const run = (ms: number) => (rates ? atRate : atConcurrency)(() => client.callTool(params), load, ms, signal);
        if (warmup > 0) await run(warmup);
        const figures = signal.aborted ? undefined : await run(duration);
        if (!figures || signal.aborted) return;
        rows.push({ ...row, ...figures });
      }
    }
  };
  // Closing need not wait long: only after Ctrl-C are calls still in flight.
  const limits = { shutdownGrace: 500, ...(concurrencies && { maxRequestsPerPeer: MOST_IN_FLIGHT }) };
  const connectRest = async (clients: readonly Client[]): Promise<void> => {
    const target = targets[clients.length];
    if (!target) return Promise.race([measure(clients), invocation.interrupted]);
    // No validator, since checking results would be measured as the server's time.
    return withClient(invocation, target, { validator: false, limits }, async (client) => {
      await tryOnce(client, params, signal);
      return connectRest([...clients, client]);
    });
  };
  await connectRest([]);
  if (rows.length === 0) signal.throwIfAborted();

  if (invocation.json) printJson({ tool: name, rows });
  else show(rows, rates ? 'arrivals/s' : 'in flight');
  if (svg) await writeFile(svg, chartOf(name, rows, duration)).catch((cause) => Promise.reject(fileError(svg, cause)));
  return signal.aborted ? EXIT.interrupted : rows.some(({ errors }) => errors > 0) ? EXIT.failed : EXIT.ok;
}

/** Makes one call, and throws if the tool is unknown or the server unreachable. The benchmark counts other failures. */
async function tryOnce(client: Client, params: CallToolParams, signal: AbortSignal): Promise<void> {
  const outcome = await client.callTool(params, { signal }).catch((error) => {
    if (!isMcpError(error) || error.code === undefined) throw error;
    return error;
  });
  if (isMcpError(outcome) || outcome.isError) await blameName(client, 'tool', params.name, outcome, signal);
}

/** A short, distinct label for each target. A long command keeps its end, where commands usually differ. */
function labelsOf(targets: readonly Target[]): string[] {
  const labels = targets
    .map((target) => oneLine(labelOf(target)))
    .map((label) => (label.length > LABEL_LENGTH ? `…${label.slice(1 - LABEL_LENGTH)}` : label));
  return new Set(labels).size === labels.length ? labels : labels.map((label, index) => `${index + 1}: ${label}`);
}

function describe({ target, concurrency, arrivalRate }: Partial<Row>): string {
  return `${target}, ${concurrency ? `${figure(concurrency)} in flight` : `${figure(arrivalRate)} a second`}`;
}

function show(rows: readonly Row[], loadTitle: string): void {
  const head = ['target', 'revision', loadTitle, 'calls/s', 'p50 ms', 'p99 ms', 'p99.9 ms', 'errors'];
  const cells = rows.map((row) => [
    row.target,
    row.revision,
    ...[row.concurrency ?? row.arrivalRate, row.rate, row.p50Ms, row.p99Ms, row.p999Ms, row.errors].map(figure),
    row.bottleneck ? '*' : '',
  ]);
  print(table([head, ...cells], 2));
  for (const row of rows) {
    if (row.bottleneck) note(`* ${describe(row)}: mcp-keel itself was the bottleneck; ${row.bottleneck}`, 'yellow');
    if (row.errors) note(`${describe(row)}: ${counted(row.errors, 'error')}. The first: ${row.firstError}`, 'red');
  }
}

function chartOf(tool: string, rows: readonly Row[], duration: number): string {
  const isLimited = rows.some(({ bottleneck }) => bottleneck);
  const errors = rows.reduce((sum, row) => sum + row.errors, 0);
  return drawChart({
    title: `Calls of ${oneLine(tool, LABEL_LENGTH)}`,
    caption: `${figure(duration / 1000)} s a point; ${counted(errors, 'error')}${isLimited ? '; at some points the load generator was the bottleneck' : ''}`,
    xLabel: rows[0]?.concurrency ? 'in flight' : 'arrivals a second',
    points: rows.flatMap(({ target: series, concurrency, arrivalRate, rate, p50Ms, p99Ms, p999Ms }) => {
      const x = concurrency ?? arrivalRate ?? 1;
      const latencies = Object.entries({ p50: p50Ms, p99: p99Ms, 'p99.9': p999Ms });
      return [
        { series, x, y: rate, panel: 'calls a second', unit: 'rate' },
        ...latencies.map(([name, y = 0]) => ({ series, x, y, panel: `${name}, ms`, unit: 'ms' })),
      ];
    }),
  });
}
