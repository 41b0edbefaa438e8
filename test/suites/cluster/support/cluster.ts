import { randomUUID } from 'node:crypto';
import { createClient } from 'redis';
import { expect, onTestFinished, vi } from 'vitest';
import { startNginx, startRedis, startScript } from './processes.js';

export const LEASE_MS = 3000;
export const newToken = () => randomUUID();
export const until = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 25 });

export async function closedAfterTest<T extends { close(): unknown }>(opening: Promise<T> | T): Promise<T> {
  const opened = await opening;
  onTestFinished(async () => void (await opened.close()));
  return opened;
}

/** Sends Redis one command, on a connection of its own. */
export async function command(url: string, ...args: string[]): Promise<any> {
  const client = await createClient({ url }).connect();
  return client.sendCommand(args).finally(() => client.destroy());
}

/** Redis, three replicas, and nginx in front of them. */
export async function startCluster() {
  const redis = await startRedis();
  const script = new URL('./replica.js', import.meta.url);
  const replicas: Awaited<ReturnType<typeof startScript>>[] = [];
  let nginx: Awaited<ReturnType<typeof startNginx>> | undefined;
  async function close() {
    await Promise.all([nginx?.close(), ...replicas.map((replica) => replica.kill())]);
    await redis.close();
  }
  try {
    for (const name of ['0', '1', '2']) replicas.push(await startScript(script, name, redis.url, `${LEASE_MS}`));
    nginx = await startNginx(replicas.map(({ url }) => url));
  } catch (error) {
    await close();
    throw error;
  }
  const lines = (): string[] => replicas.flatMap((replica) => replica.lines);
  return {
    url: nginx.url,
    redis,
    replicas,
    lines,
    printed: (line: string) => until(() => expect(lines()).toContain(line)),
    close,
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
