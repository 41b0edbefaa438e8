// What `status` and `report` both print.
import type { OverdueReview } from '../../../layers/host/index.ts';
import { print, styled } from '../../terminal/terminal.ts';

export function describeChange(change: { time: string; action: string } | undefined): string {
  return change ? `${change.time.slice(0, 'YYYY-MM-DD'.length)} ${change.action}` : '-';
}

/** Prints nothing if there are no entries. An entry's further lines are indented, so none passes for another entry. */
export function printSection(title: string, entries: readonly string[]): void {
  if (entries.length === 0) return;
  const lines = entries.map((entry) => styled(undefined, `  ${entry.replace(/\n */g, '\n    ')}`));
  print('', styled('bold', `${title} (${entries.length})`), lines.join('\n'));
}

export function printOverdue(overdue: readonly OverdueReview[]): void {
  printSection(
    'Reviews overdue',
    overdue.map(({ tenant, grant, reviewBy }) => `${tenant}: ${grant}, due ${reviewBy}`),
  );
}
