import { existsSync } from 'node:fs';
import { type AuditRecord, lockFileOf, readLock } from '../../../layers/host/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { EXIT } from '../../failure.ts';
import { counted, figure, note, oneLine, print, printJson, styled, table } from '../../terminal/terminal.ts';
import { readAudit, type Skipped } from './audit-reader.ts';

/** The calls of one tool. */
class Usage {
  calls = 0;
  /** By class, and by rule. */
  readonly failures = new Map<string, number>();
  readonly refusals = new Map<string, number>();
  readonly latencies: number[] = [];
  readonly sizes: number[] = [];

  add({ outcome, code = 'unknown', latencyMs, resultBytes }: AuditRecord): void {
    const count = (counts: Map<string, number>, key: string) => counts.set(key, (counts.get(key) ?? 0) + 1);
    this.calls++;
    // A refusal takes no time, and would make the tool look fast.
    if (outcome === 'policy') return void count(this.refusals, code);
    // Its host ended before the call did, so nothing more is known of it.
    if (outcome === 'started') return void count(this.failures, 'unfinished');
    if (outcome !== 'ok') count(this.failures, outcome);
    this.latencies.push(latencyMs);
    if (resultBytes !== undefined) this.sizes.push(resultBytes);
  }
}

const SKIPPED_SHOWN = 5;

/** `mcp-keel report` */
export async function report(invocation: Invocation): Promise<number> {
  if (invocation.commandLine) throw invocation.mistake('Nothing follows --');
  invocation.expect(['AUDIT'], Infinity);
  const beside = lockFileOf(invocation.words[0] as string, {});
  const lockFile = invocation.text('lock') ?? (existsSync(beside) ? beside : undefined);
  const lock = lockFile === undefined ? undefined : await readLock(lockFile);

  const usages = new Map<string, Usage>();
  let [otherRecords, skippedLines] = [0, 0];
  const firstSkipped: Skipped[] = [];
  const count = (record: AuditRecord): void => {
    const name = record.name || '(no name)';
    if (!usages.has(name)) usages.set(name, new Usage());
    usages.get(name)?.add(record);
  };
  /** The calls of whose two records only one has been read. Rotated files may be given in any order. */
  const halves = new Map<string, AuditRecord | undefined>();
  const onRecord = (record: AuditRecord): void => {
    // A replay is the host's own comparison of two versions, and nobody's use of the tool.
    if (record.method !== 'tools/call' || record.replay) return void otherRecords++;
    const isStart = record.outcome === 'started';
    if ((isStart || record.started) && !halves.delete(record.callId))
      halves.set(record.callId, isStart ? record : undefined);
    if (!isStart) count(record);
  };
  const onSkipped = (skipped: Skipped) => skippedLines++ < SKIPPED_SHOWN && firstSkipped.push(skipped);
  for (const file of new Set(invocation.words)) await readAudit(file, onRecord, onSkipped, invocation.signal);
  for (const start of halves.values()) if (start) count(start);

  const tools = [...usages]
    .map(([name, { calls, failures, refusals, latencies, sizes }]) => ({
      name,
      calls,
      failures: Object.fromEntries(failures),
      refusals: Object.fromEntries(refusals),
      latencyMs: spread(latencies),
      resultBytes: spread(sizes),
    }))
    .sort((a, b) => b.calls - a.calls || (a.name < b.name ? -1 : 1));
  const pinned = lock && new Set(Object.keys(lock.tools).map((id) => id.slice(0, id.lastIndexOf('@'))));
  const unused = pinned && [...pinned].filter((name) => !usages.get(name)?.latencies.length).sort();

  if (invocation.json) printJson({ tools, unused, otherRecords, skippedLines });
  else {
    const head = ['tool', 'failures', 'refusals', 'calls', 'p50 ms', 'p99 ms', 'p50 bytes', 'max bytes'];
    const rows = tools.map(({ name, calls, failures, refusals, latencyMs, resultBytes }) => [
      name,
      byKind(failures),
      byKind(refusals),
      ...[calls, latencyMs?.p50, latencyMs?.p99, resultBytes?.p50, resultBytes?.max].map(figure),
    ]);
    print(rows.length > 0 ? table([head, ...rows], 3) : 'No tool was called');
    if (!unused) note('To see the pinned tools that nobody uses, pass --lock FILE', 'dim');
    else if (unused.length === 0) print('', 'Every pinned tool is in use');
    else
      print(
        '',
        styled('bold', `Pinned, and not used (${unused.length})`),
        unused.map((name) => `  ${oneLine(name)}`).join('\n'),
      );
  }
  for (const { file, line, reason } of firstSkipped) note(`${file}:${line}: left out, as ${reason}`, 'yellow');
  if (skippedLines > SKIPPED_SHOWN) note(`${counted(skippedLines, 'line')} were left out in all`, 'yellow');
  return skippedLines > 0 ? EXIT.failed : EXIT.ok;
}

/** By nearest rank, so each figure is one that occurred. */
function spread(values: readonly number[]): { p50: number; p99: number; max: number } | undefined {
  const sorted = Float64Array.from(values).sort();
  const at = (share: number) => sorted[Math.ceil(sorted.length * share) - 1] as number;
  return sorted.length > 0 ? { p50: at(0.5), p99: at(0.99), max: at(1) } : undefined;
}

function byKind(counts: Readonly<Record<string, number>>): string {
  const parts = Object.entries(counts).sort(([, a], [, b]) => b - a);
  return parts.map(([kind, count]) => `${figure(count)} ${kind}`).join(', ') || '-';
}
