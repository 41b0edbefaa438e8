import { ErrorCode, RpcError } from '../../core.ts';

/** Fills in defaults. A senseless number throws, since it would otherwise lift its limit in silence. */
export function positiveNumbers<T extends Record<string, number>>(defaults: T, chosen: Partial<T>): T {
  const entries = Object.entries(defaults).map(([name, fallback]) => {
    const value = chosen[name] ?? fallback;
    if (typeof value !== 'number' || !(value > 0)) throw new TypeError(`${name} must be a number above 0`);
    return [name, value];
  });
  return Object.fromEntries(entries);
}

/** Turns a request away, before it has run, if an amount is over one of the limits. */
export function requireRoom<Option extends string>(
  what: string,
  amount: number,
  limits: Record<Option, number>,
  option: Option,
): void {
  if (amount <= limits[option]) return;
  const message = `${what} would be over the limit of ${limits[option]} (${option})`;
  throw new RpcError(ErrorCode.Busy, message, { retryable: true, option });
}
