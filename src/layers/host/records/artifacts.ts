// Where results go that are too large for a model to read.
import type { MaybePromise } from '../../../index.ts';

/** Keeps large results. `get` must give one only to the tenant that it was put for. */
export interface ArtifactStore {
  put(tenant: string, id: string, json: string): MaybePromise<void>;
  get(tenant: string, id: string): MaybePromise<string | undefined>;
}

/** The default store. When it is full, the tenant that holds the most loses its oldest. */
export function memoryArtifacts({ maxBytes = 128 * 1_048_576, lifetime = 3_600_000 } = {}): ArtifactStore {
  const shares = new Map<string, { bytes: number; items: Map<string, { data: Buffer; expires: number }> }>();
  let total = 0;
  const drop = (tenant: string, id: string): void => {
    const share = shares.get(tenant);
    const bytes = share?.items.get(id)?.data.length ?? 0;
    if (!share?.items.delete(id)) return;
    share.bytes -= bytes;
    total -= bytes;
    if (share.items.size === 0) shares.delete(tenant);
  };
  return {
    put(tenant, id, json) {
      const data = Buffer.from(json);
      if (data.length > maxBytes) throw new RangeError(`The artifact is over the store's ${maxBytes} bytes`);
      while (total + data.length > maxBytes) {
        const [largest, { items }] = [...shares].reduce((a, b) => (b[1].bytes > a[1].bytes ? b : a));
        drop(largest, items.keys().next().value as string);
      }
      const share = shares.get(tenant) ?? { bytes: 0, items: new Map() };
      shares.set(tenant, share);
      share.items.set(id, { data, expires: Date.now() + lifetime });
      share.bytes += data.length;
      total += data.length;
    },
    get(tenant, id) {
      const item = shares.get(tenant)?.items.get(id);
      if (item && item.expires > Date.now()) return item.data.toString();
      drop(tenant, id);
      return undefined;
    },
  };
}
