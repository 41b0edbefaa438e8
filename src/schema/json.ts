import { isObject } from '../jsonrpc/messages.ts';

/** A deep copy without the properties that are set to `undefined`. `map` may replace each part of it. */
export function withoutUndefined(value: unknown, map = (part: unknown) => part): unknown {
  if (Array.isArray(value)) return map(value.map((item) => withoutUndefined(item, map)));
  if (!isObject(value)) return map(value);
  // Without a prototype, `__proto__` is a name like any other.
  const copy = Object.create(null);
  for (const key of Object.keys(value)) if (value[key] !== undefined) copy[key] = withoutUndefined(value[key], map);
  return map(copy);
}

/** The indexes of two equal items, as "1 and 4". It sorts: a peer can choose values whose hashes collide. */
export function findRepeat(array: readonly unknown[], meter: { spend(steps: number): void }): string | undefined {
  const texts = array.map(canonical);
  meter.spend(texts.reduce((steps, text) => steps + 20 + 4 * text.length, 0));
  const twice = [...texts].sort().find((text, index, sorted) => text === sorted[index + 1]);
  return twice && `${texts.indexOf(twice)} and ${texts.lastIndexOf(twice)}`;
}

/** A text that two values share exactly if JSON Schema calls them equal. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isObject(value)) return typeof value === 'string' ? JSON.stringify(value) : String(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

/** Shortens a text for a message. */
export function clip(text: string, length = 200): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** A value as short JSON, for a message. */
export function quote(value: unknown): string {
  return clip(JSON.stringify(typeof value === 'string' ? clip(value) : value));
}

/** The key that one step of a JSON Pointer stands for. */
export function pointerKey(step: string): string {
  return step.replaceAll('~1', '/').replaceAll('~0', '~');
}
