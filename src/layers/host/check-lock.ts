import { existsSync } from 'node:fs';
import { quote } from '../../extend.ts';
import { McpError } from '../../index.ts';
import { configError } from './config/mistakes.ts';
import type { HostOptions } from './config/options.ts';
import { Host } from './host.ts';
import type { Drift } from './rules/drift.ts';
import { emptyLock, type Lock, readLock } from './rules/lock.ts';

/**
 * Starts the servers, compares them with the lock, and stops them. Gives the drift, and the lock that accepts it, but
 * writes nothing. A lock file that is not there yet counts as empty. It throws if a server is down, since its tools
 * are unknown then, and a `ConfigError` if the options name a tool that is not there.
 *
 * @example const { drift, lock } = await checkLock(config); if (drift.length > 0) await writeLock(lockFileOf(file, config), lock);
 */
export async function checkLock(options: HostOptions): Promise<{ drift: Drift[]; lock: Lock }> {
  const { lock } = options;
  const host = new Host({
    ...options,
    lock: (typeof lock === 'string' ? existsSync(lock) && (await readLock(lock)) : lock) || emptyLock(),
    audit: undefined,
    limits: { ...options.limits, startWait: Infinity },
    onEvent: options.onEvent ?? (() => undefined),
  });
  await host.start();
  try {
    const problems = host.status().flatMap(({ name, problem }) => (problem ? `${name} is down: ${problem}` : []));
    if (problems.length > 0) throw new McpError('connection', 'not-sent', problems.join('\n'));
    const unchosen = [...host.parts.backends.values()].flatMap(
      ({ name, isSurveyed, first, settings: { only = [], tools } }) => {
        const missing = only.filter(
          (each) => !first.catalog.offer.tools.some((tool) => tool.name === each) && !tools?.[each]?.optional,
        );
        return isSurveyed && missing.length > 0
          ? `${name} is to give only tools that it does not list: ${quote(missing, 1000)}`
          : [];
      },
    );
    if (unchosen.length > 0) throw configError(unchosen);
    // Accepting one thing can bring up another, as when a pin on a server that is gone gives way to a new tool.
    const drift = [...host.accept(), ...host.accept()];
    return { drift, lock: host.lock() };
  } finally {
    await host.close();
  }
}
