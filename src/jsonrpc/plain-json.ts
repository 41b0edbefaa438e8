/** What a peer gets when it parses a value's JSON. That is the value itself if it holds nothing but plain data. */
export function asOnTheWire(value: unknown): unknown {
  return isPlainJson(value) ? value : JSON.parse(JSON.stringify(value) ?? 'null');
}

function isPlainJson(value: unknown): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value !== 'object') return Number.isFinite(value);
  if (Array.isArray(value)) {
    // Not `every`, which would pass over holes.
    for (let index = 0; index < value.length; index++) if (!isPlainJson(value[index])) return false;
    return !('toJSON' in value);
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== null) return false;
  for (const key in value) if (!isPlainJson((value as Record<string, unknown>)[key])) return false;
  return true;
}
