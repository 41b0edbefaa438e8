import type { SchemaCheck } from '../protocol/schema.ts';
import { type Issue, MAX_ISSUES } from './issues.ts';
import type { Meter } from './meter.ts';

/** A library's run over a value: its issues, if there are any. It may throw. */
export type Run = (value: unknown) => Issue[] | undefined;

/**
 * Makes a check that never throws. The verdict comes from `quick`, which stops at the first failure. `thorough` finds
 * the other issues of a value that failed, unless that takes too long.
 */
export function guardedCheck(meter: Meter, quick: Run, thorough: Run): SchemaCheck {
  return (value) => {
    let issues: Issue[] | undefined;
    try {
      meter.start(value);
      issues = quick(value);
      meter.value = undefined;
      if (!issues) return undefined;
      meter.startExplaining();
      issues = thorough(value) ?? issues;
    } catch {
      meter.value = undefined;
      const cause = meter.steps > meter.limit ? 'it takes too many steps' : 'it is too deep, too wide or not JSON';
      issues ??= [{ path: [], message: `could not be checked safely: ${cause}` }];
    }
    return issues.sort((first, second) => first.path.length - second.path.length).slice(0, MAX_ISSUES);
  };
}
