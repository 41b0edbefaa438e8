import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import { noop } from '../engine/maybe.ts';

/** The child was created a little before it is supervised, and so may its own first children have been. */
const START_MARGIN_MS = 1000;

/**
 * `superviseTree` for Windows, which has no process groups. When this process dies, libuv's job object ends its
 * children but not theirs. Behind `npx`, the child is only `cmd.exe`, so the server itself would be left running.
 */
export function superviseOnWindows(child: ChildProcess, pid: number): () => Promise<void> {
  // Windows looks for a bare name in the working folder first, where anyone may have put a program.
  const system = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32');
  // `set /p` returns when our end of its pipe closes. A detached process is outside the job object, and outlives us.
  const watch = `set /p _= & WindowsPowerShell\\v1.0\\powershell.exe -NoProfile -NonInteractive -WindowStyle Hidden`;
  const watchdog = spawn(join(system, 'cmd.exe'), ['/d', '/s', '/c', `"${watch} -Command "${endOrphansOf(pid)}""`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    cwd: system,
    windowsHide: true,
    windowsVerbatimArguments: true,
  });
  watchdog.on('error', noop).unref();
  // The id of a child that has exited may soon be another process's, so nothing is done with it after that.
  child.once('exit', () => watchdog.kill()).once('error', () => watchdog.kill());
  return () =>
    new Promise((resolve) => {
      if (child.exitCode !== null || child.signalCode !== null) return resolve();
      spawn(join(system, 'taskkill.exe'), ['/pid', `${pid}`, '/t', '/f'], { stdio: 'ignore', windowsHide: true })
        .on('error', noop)
        .on('close', () => resolve());
    });
}

/**
 * PowerShell that ends the trees of a dead process's children, which keep its id as their parent's. Ids are reused, so
 * it spares any process that was created before the child, or after PowerShell itself.
 */
function endOrphansOf(pid: number): string {
  const since = new Date(Date.now() - START_MARGIN_MS).toISOString();
  return [
    `Get-CimInstance Win32_Process -Filter 'ParentProcessId=${pid}'`,
    `Where-Object CreationDate -ge (Get-Date '${since}')`,
    'Where-Object CreationDate -lt (Get-Process -Id $PID).StartTime',
    'ForEach-Object { ./taskkill.exe /pid $_.ProcessId /t /f }',
  ].join(' | ');
}
