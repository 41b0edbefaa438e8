import { quote } from '../../../extend.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { usageError } from '../../failure.ts';

/** From `since` up to, and without, `until`. Both are in milliseconds since 1970, and infinite where not given. */
export interface Window {
  readonly since: number;
  readonly until: number;
}

const HOUR = 3_600_000;
const AGO = /^(\d{1,5})([hd])$/;
const CALENDAR = /^(\d{4}-\d\d)(-\d\d)?(T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/;

/** A month or a day is in UTC, and counts whole: `--until` goes to its end. */
export function takeWindow(invocation: Invocation): Window {
  const [since, until] = (['since', 'until'] as const).map((option) => {
    const text = invocation.text(option)?.trim();
    if (text === undefined) return option === 'since' ? -Infinity : Infinity;
    const time = boundsOf(text)?.[option];
    if (time !== undefined && !Number.isNaN(time)) return time;
    throw usageError(
      `--${option} takes YYYY-MM, YYYY-MM-DD, YYYY-MM-DDThh:mmZ, or a time ago such as 30d or 12h, not ${quote(text)}`,
    );
  }) as [number, number];
  if (since >= until) throw usageError('--since must come before --until');
  return { since, until };
}

function boundsOf(text: string): Window | undefined {
  const [, amount, unit] = AGO.exec(text) ?? [];
  if (amount) return instant(Date.now() - Number(amount) * HOUR * (unit === 'd' ? 24 : 1));
  const [, month, day, clock] = CALENDAR.exec(text) ?? [];
  const date = `${month}${day ?? '-01'}`;
  const start = new Date(`${date}T00:00Z`);
  // `Date` would take 30 February for a day in March.
  if (!start.toJSON()?.startsWith(date)) return undefined;
  if (clock) return day ? instant(Date.parse(text)) : undefined;
  const since = start.getTime();
  return { since, until: day ? since + 24 * HOUR : start.setUTCMonth(start.getUTCMonth() + 1) };
}

function instant(time: number): Window {
  return { since: time, until: time };
}
