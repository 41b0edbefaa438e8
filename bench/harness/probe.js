// Preloaded into each measured process, to report on it over IPC. It does nothing during a round.
import { existsSync, readFileSync } from 'node:fs';

function peakBytes() {
  // On Linux, maxRSS starts from the size of the parent at the fork.
  if (!existsSync('/proc/self/status')) return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) * 1024;
}

/** What the harness may ask of this process. */
export const commands = {
  usage() {
    const { user, system } = process.cpuUsage();
    return { cpu: user + system, peakMb: peakBytes() / 1e6 };
  },
  /** Needs --expose-gc. */
  settledMemory() {
    globalThis.gc();
    globalThis.gc();
    return process.memoryUsage();
  },
};

process.on('message', async ({ command, argument }) => process.send({ value: await commands[command](argument) }));
// An orderly exit writes any CPU profile, and no process outlives the harness.
process.on('disconnect', () => process.exit());
