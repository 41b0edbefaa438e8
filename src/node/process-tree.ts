import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { noop } from '../engine/maybe.ts';
import { superviseOnWindows } from './process-tree-windows.ts';

/** Except on Windows, a child leads a process group, through which all that it starts can be signalled. */
export const HAS_GROUPS: boolean = process.platform !== 'win32';

const TERM_GRACE = 1000;
const POLL_MS = 10;
// The read returns when our end of its pipe closes, which it does however this process dies.
const WATCHDOG = 'read _; kill -TERM "-$1" && sleep 1 && kill -KILL "-$1"';

/** Sees to it that a child and its descendants end with this process. Returns a function that ends them sooner. */
export function superviseTree(child: ChildProcess): () => Promise<void> {
  const { pid } = child;
  if (pid === undefined) return async () => {};
  if (!HAS_GROUPS) return superviseOnWindows(child, pid);
  // A signal handler would miss SIGKILL, and would change how the host reacts to the others.
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'mcp-keel-watchdog', `${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: '/usr/bin:/bin' },
    cwd: '/',
  });
  watchdog.on('error', noop).unref();
  const signal = (name: NodeJS.Signals | 0): boolean => {
    try {
      return process.kill(-pid, name);
    } catch {
      return false;
    }
  };
  return async () => {
    let alive = signal('SIGTERM');
    for (let waited = 0; alive && waited < TERM_GRACE; waited += POLL_MS) {
      await sleep(POLL_MS);
      alive = signal(0);
    }
    if (alive) signal('SIGKILL');
    watchdog.kill('SIGKILL');
  };
}
