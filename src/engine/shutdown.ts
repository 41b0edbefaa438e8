import { connectionError, type McpError } from '../protocol/errors.ts';
import type { Environment } from './environment.ts';
import type { HeldJob } from './reply.ts';

/**
 * Starts the wait of `limits.shutdownGrace` for a pipe or an endpoint that is closing. Subscriptions are asked to finish
 * now. When the time is up, the jobs that are left are aborted and `onExpired` is called. Returns how to call that off.
 */
export function startGrace(
  { deadlines, limits }: Environment,
  jobs: () => readonly HeldJob[],
  onExpired: (reason: McpError) => void,
): () => void {
  const cancel = deadlines.after(limits.shutdownGrace, () => {
    const reason = connectionError(`Closed after waiting ${limits.shutdownGrace} ms (limits.shutdownGrace)`);
    for (const job of jobs()) job.abort(reason, true);
    onExpired(reason);
  });
  for (const job of jobs()) job.windDown();
  return cancel;
}
