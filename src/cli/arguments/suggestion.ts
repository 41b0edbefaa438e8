import { quote } from '../../extend.ts';

/** Longer names are not typed by hand, and comparing them costs the product of their lengths. */
const LONGEST_NAME = 128;

/** "Did you mean …?", if one of the names is close to what was typed. */
export function suggestion(typed: string, names: readonly string[]): string | undefined {
  const plain = (name: string) => name.slice(0, LONGEST_NAME).toLowerCase().replace(/[-_.]/g, '');
  const wanted = plain(typed);
  let best: string | undefined;
  let least = Math.max(1, Math.floor(wanted.length / 3)) + 1;
  for (const name of names) {
    const distance = editDistance(wanted, plain(name));
    if (distance < least) [best, least] = [name, distance];
  }
  best ??= wanted.length > 2 ? names.find((name) => plain(name).includes(wanted)) : undefined;
  return best === undefined ? undefined : `Did you mean ${quote(best)}?`;
}

/** Two neighbours that have changed places count as one edit. */
function editDistance(a: string, b: string): number {
  let older: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replaced = (last[j - 1] as number) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? (older[j - 2] as number) + 1 : Infinity;
      row.push(Math.min(replaced, swapped, (last[j] as number) + 1, (row[j - 1] as number) + 1));
    }
    [older, last] = [last, row];
  }
  return last[b.length] as number;
}
