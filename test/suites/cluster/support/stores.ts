import { Server } from 'mcp-keel';
import { type RedisOptions, shareOnRedis } from 'mcp-keel/redis';
import { closedAfterTest } from './cluster.ts';

/** A replica's stores, with all that it has heard on the bus and reported. */
export async function replicaOn(client: any, options?: RedisOptions) {
  const errors: string[] = [];
  const heard: string[] = [];
  const server = new Server(
    { name: 'test', version: '1.0.0' },
    { onError: (error: any) => errors.push(error.message) },
  );
  const stores = await closedAfterTest(shareOnRedis(server, client, options));
  stores.bus.subscribe(
    (text) => heard.push(text),
    () => heard.push('gap'),
  );
  return { ...stores, server, errors, heard };
}

/** Text for the bus. The server listens too, and passes over a message in a format that it does not know. */
export const said = (text: string | number) => JSON.stringify([0, text]);

export function follower() {
  const seen: string[] = [];
  return { seen, event: (index: number, data: string) => seen.push(`${index} ${data}`), end: () => seen.push('end') };
}

export function task(version: number, fields?: object) {
  const now = new Date().toISOString();
  const state = { taskId: 't', status: 'working', createdAt: now, lastUpdatedAt: now, ttlMs: 1 } as const;
  return { version, owner: 'ann', expiresAt: Date.now() + 60_000, task: state, ...fields };
}
