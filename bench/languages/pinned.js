// Processes of any language on a chosen core, and what they cost. This needs Linux, `taskset` and two cores.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { QUIET } from '../../test/suites/runtimes/hosts/processes.js';

const statusOf = (pid, field) => new RegExp(`${field}:\\s*(\\S+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];

const allowedCores = statusOf('self', 'Cpus_allowed_list')
  .split(',')
  .map((range) => range.split('-').map(Number))
  .flatMap(([first, last = first]) => Array.from({ length: last - first + 1 }, (_, n) => first + n));
if (allowedCores.length < 2) throw new Error('This benchmark needs two cores.');

// The first and the last are the least likely to be two threads of one physical core.
export const [DRIVER_CORE, SUBJECT_CORE] = [allowedCores[0], allowedCores.at(-1)];

/** /proc counts CPU time in hundredths of a second. */
const TICK_US = 10_000;

/** Moves all threads of a process. */
export const pin = (pid, ...cores) => void execFileSync('taskset', ['-a', '-c', '-p', cores.join(), `${pid}`]);

export const onCore = (core, command) => ['taskset', '-c', `${core}`, ...command];

const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Starts a command on one core. Its runtime sees only that core, and sizes its pools and its collector for it. */
export function startPinned(core, command) {
  const [program, ...args] = onCore(core, command);
  const child = spawn(program, args, { env: { ...process.env, ...QUIET } });
  running.add(child);
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr = (stderr + chunk).slice(-1500);
  });
  const exited = once(child, 'exit');
  let lines;
  return {
    pid: child.pid,
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: () => stderr.trim(),
    async readLine() {
      lines ??= createInterface(child.stdout)[Symbol.asyncIterator]();
      const { value, done } = await lines.next();
      if (done) throw new Error('The process closed its output');
      return value;
    },
    /** User and system time of all its threads in microseconds, without its children's. */
    cpu() {
      const fields = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
      return (Number(fields[11]) + Number(fields[12])) * TICK_US;
    },
    peakMb: () => (Number(statusOf(child.pid, 'VmHWM')) * 1024) / 1e6,
    /** Between its turns a process is stopped, so that its compiler and its collector take nobody else's time. */
    async during(work) {
      child.kill('SIGCONT');
      try {
        return await work();
      } finally {
        child.kill('SIGSTOP');
      }
    },
    /** It is stopped first, since taskset fails if a thread ends under it. */
    moveTo(...cores) {
      child.kill('SIGSTOP');
      pin(child.pid, ...cores);
    },
    async stop() {
      child.kill('SIGKILL');
      await exited;
      running.delete(child);
    },
  };
}
