import { existsSync } from 'node:fs';
import { McpError } from '../../index.ts';
import { Host } from './host.ts';
import { emptyLock, type Lock } from './lock.ts';
import type { HostOptions } from './options.ts';
import type { Drift } from './registry.ts';

/**
 * Starts the servers, compares them with the lock, and stops them. Gives the drift, and the lock that accepts it.
 * A lock file that is not there yet counts as empty. It throws if a server is down, since its tools are unknown then.
 *
 * @example const { drift, lock } = await checkLock(config); if (drift.length > 0) await writeLock(lockFileOf(file, config), lock);
 */
export async function checkLock(options: HostOptions): Promise<{ drift: Drift[]; lock: Lock }> {
  const isMissing = typeof options.lock === 'string' && !existsSync(options.lock);
  const host = new Host({
    ...options,
    lock: (!isMissing && options.lock) || emptyLock(),
    audit: undefined,
    limits: { ...options.limits, startWait: Infinity },
    onEvent: options.onEvent ?? (() => undefined),
  });
  await host.start();
  try {
    const problems = host.status().flatMap(({ name, problem }) => (problem ? `${name} is down: ${problem}` : []));
    if (problems.length > 0) throw new McpError('connection', 'not-sent', problems.join('\n'));
    // Accepting one thing can bring up another, as when a pin on a server that is gone gives way to a new tool.
    const drift = [...host.accept(), ...host.accept()];
    return { drift, lock: host.lock() };
  } finally {
    await host.close();
  }
}
