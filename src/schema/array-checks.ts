// The keywords for arrays.
import type { Dialect, Keywords } from './keywords.ts';
import { ALL, type Check, type Compiler, type Run } from './run.ts';
import { identityOf } from './scalar-checks.ts';

export function arrayCheck({ run, compile }: Compiler, keywords: Keywords, type: string | undefined): Check {
  const { minItems = 0, maxItems = Infinity, items, prefixItems = [], additionalItems, uniqueItems } = keywords;
  // Before 2020-12, a tuple was written as a list under `items`.
  const [first, others] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
  const tuple = first.map(compile);
  const rest = others === undefined || others === false ? undefined : compile(others);
  const mostItems = others === false ? Math.min(maxItems, tuple.length) : maxItems;
  return (value, evaluated) => {
    if (!Array.isArray(value)) return type === undefined || run.fail('type', type);
    const { length } = value;
    if (length < minItems) return run.fail('minItems', minItems);
    if (length > mostItems) return run.fail('maxItems', mostItems);
    const checked = rest ? length : Math.min(length, tuple.length);
    let holds = true;
    for (let index = 0; index < checked; index++) {
      run.spend(1);
      if (run.within(index, (index < tuple.length ? tuple[index] : rest) as Check, value[index])) continue;
      if (run.hasEnough) return false;
      holds = false;
    }
    if (rest) evaluated?.add(ALL);
    else for (let index = 0; evaluated && index < checked; index++) evaluated.add(index);
    return (!uniqueItems || hasNoRepeat(run, value)) && holds;
  };
}

/** It sorts, since a peer can choose values whose hashes collide. */
function hasNoRepeat(run: Run, items: readonly unknown[]): boolean {
  const texts = items.map((item) => identityOf(run, item));
  const twice = [...texts].sort().find((text, index, sorted) => text === sorted[index + 1]);
  return twice === undefined || run.fail('uniqueItems', `${texts.indexOf(twice)} and ${texts.lastIndexOf(twice)}`);
}

export function containsCheck({ run, compile }: Compiler, keywords: Keywords, dialect: Dialect): Check {
  const { contains, minContains = 1, maxContains = Infinity } = keywords;
  const check = compile(contains);
  return (value, evaluated) => {
    if (!Array.isArray(value)) return true;
    const marks = dialect === 2020 ? evaluated : undefined;
    let count = 0;
    for (let index = 0; index < value.length; index++) {
      if (count >= minContains && maxContains === Infinity && !marks) break;
      if (run.attempt(check, value[index])) continue;
      count++;
      marks?.add(index);
    }
    return (count >= minContains && count <= maxContains) || run.fail('contains');
  };
}
