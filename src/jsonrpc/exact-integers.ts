type Path = readonly (string | number)[];
type Container = Record<string | number, unknown>;

/** Whether a parsed number is an integer that may have lost digits. */
export function isRounded(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/**
 * Returns a function that replaces the rounded number at a path of `parsed` with the exact `bigint` from `text`.
 *
 * It parses a copy in which each long integer member is swapped for its index in a list. That also alters digits
 * inside strings, which does no harm, since only the copy's structure is used.
 */
export function exactIntegers(parsed: unknown, text: string): (path: Path) => void {
  const literals: string[] = [];
  const copy: unknown = JSON.parse(
    text.replace(/:\s*(-?\d{16,100})(?=\s*[,}])/g, (_, literal: string) => `:${literals.push(literal) - 1}`),
  );
  const follow = (root: unknown, path: Path) => path.reduce((value, key) => (value as Container)[key], root);
  return (path) => {
    const literal = literals[follow(copy, path) as number];
    if (literal) (follow(parsed, path.slice(0, -1)) as Container)[path.at(-1) as string] = BigInt(literal);
  };
}
