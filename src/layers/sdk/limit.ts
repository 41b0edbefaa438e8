import { positiveNumbers } from '../../extend.ts';

/** The value of an option that sets a limit. One such as `'1mb'` or `NaN` throws, since it would lift the limit. */
export function limitOf(name: string, chosen: number | undefined, fallback = Infinity): number {
  return chosen === undefined ? fallback : (positiveNumbers({ [name]: fallback }, { [name]: chosen })[name] as number);
}
