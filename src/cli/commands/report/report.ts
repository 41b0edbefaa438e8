import { existsSync } from 'node:fs';
import { quote } from '../../../extend.ts';
import { lockFileOf, overdueReviews, readConfig, readLock } from '../../../layers/host/index.ts';
import { CONFIG_OPTIONS } from '../../arguments/config.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { EXIT, usageError } from '../../failure.ts';
import { counted, figure, note, oneLine, print, printJson, table } from '../../terminal/terminal.ts';
import { describeChange, printOverdue, printSection } from '../releases/words.ts';
import { Recent, readAudit, type Skipped } from './audit-reader.ts';
import { GROUPINGS, type Grouping, type Row, Tally } from './tally.ts';
import { takeWindow } from './window.ts';

const SKIPPED_SHOWN = 5;

/** `mcp-keel report` */
export async function report(invocation: Invocation): Promise<number> {
  if (invocation.commandLine) throw invocation.mistake('Nothing follows --');
  const window = takeWindow(invocation);
  const by = takeGrouping(invocation);
  const configFile = invocation.text('config');
  const config =
    configFile === undefined ? undefined : await readConfig(configFile, { ...CONFIG_OPTIONS, rulesOnly: true });
  if (invocation.words.length === 0 && typeof config?.audit === 'string') invocation.words.push(config.audit);
  invocation.expect(['AUDIT'], Infinity);
  const beside = lockFileOf(configFile ?? (invocation.words[0] as string), config ?? {});
  const lockFile = invocation.text('lock') ?? (existsSync(beside) ? beside : undefined);
  const lock = lockFile === undefined ? undefined : await readLock(lockFile);
  if (by === 'owner' && !lock) throw usageError('The owners are in the lock. Pass --lock FILE');

  const tally = new Tally(window, by, lock);
  let skippedLines = 0;
  const firstSkipped: Skipped[] = [];
  const onSkipped = (skipped: Skipped) => skippedLines++ < SKIPPED_SHOWN && firstSkipped.push(skipped);
  const recent = new Recent();
  for (const file of new Set(invocation.words))
    await readAudit(file, (record) => recent.isRepeat(record) || tally.add(record), onSkipped, invocation.signal);
  const { tools, unused } = tally.finish();
  const overdue = config && overdueReviews(config);

  if (invocation.json) printJson({ tools, unused, overdue, otherRecords: tally.otherRecords, skippedLines });
  else {
    print(tools.length > 0 ? tableOf(tools, by) : 'No tool was called');
    if (!unused) note('To see the pinned tools that nobody uses, pass --lock FILE', 'dim');
    else if (unused.length === 0) print('', 'Every pinned tool is in use');
    const describeUnused = (name: string) => {
      const change = tally.lastChangeOf(name);
      const details = [by === 'owner' && tally.ownerOf(name), change && describeChange(change)].filter(Boolean);
      return oneLine(details.length > 0 ? `${name} (${details.join(', ')})` : name);
    };
    printSection('Pinned, and not used', unused?.map(describeUnused) ?? []);
    if (overdue?.length === 0) print('', 'No review is overdue');
    printOverdue(overdue ?? []);
  }
  for (const { file, line, reason } of firstSkipped) note(`${file}:${line}: left out, as ${reason}`, 'yellow');
  if (skippedLines > SKIPPED_SHOWN) note(`${counted(skippedLines, 'line')} were left out in all`, 'yellow');
  return skippedLines > 0 ? EXIT.failed : EXIT.ok;
}

function takeGrouping(invocation: Invocation): Grouping | undefined {
  const by = invocation.text('by') as Grouping | undefined;
  if (by === undefined || GROUPINGS.includes(by)) return by;
  throw usageError(`--by takes ${GROUPINGS.join(' or ')}, not ${quote(by)}`);
}

function tableOf(tools: readonly Row[], by: Grouping | undefined): string {
  const hasChanges = tools.some(({ lastChange }) => lastChange);
  const words = (group: unknown, name: string, change: string, ...counts: string[]) => [
    ...(by ? [group] : []),
    name,
    ...(hasChanges ? [change] : []),
    ...counts,
  ];
  const head = words(by, 'tool', 'last change', 'failures', 'refusals');
  const rows = tools.map((row) => {
    const { name, calls, failures, refusals, latencyMs, resultBytes, lastChange } = row;
    return [
      ...words(by && row[by], name, describeChange(lastChange), byKind(failures), byKind(refusals)),
      ...[calls, latencyMs?.p50, latencyMs?.p99, resultBytes?.p50, resultBytes?.max].map(figure),
    ];
  });
  return table([[...head, 'calls', 'p50 ms', 'p99 ms', 'p50 bytes', 'max bytes'], ...rows], head.length);
}

function byKind(counts: Readonly<Record<string, number>>): string {
  const parts = Object.entries(counts).sort(([, a], [, b]) => b - a);
  return parts.map(([kind, count]) => `${figure(count)} ${kind}`).join(', ') || '-';
}
