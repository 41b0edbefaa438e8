import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const PROBE = new URL('probe.js', import.meta.url).href;

/** The path of a file in bench/. */
export const pathOf = (file) => fileURLToPath(new URL(`../${file}`, import.meta.url));

/** The arguments that make Node run an engine's server. */
export const serverArguments = (engine, setup) => [pathOf('servers/main.js'), engine, JSON.stringify(setup)];

/** Starts Node with the probe. `next()` resolves to the next value it sends, and `ask` runs a probe command. */
export function startChild(args, nodeOptions = []) {
  const child = spawn(process.execPath, [...nodeOptions, '--import', PROBE, ...args], {
    stdio: ['pipe', 'pipe', 'pipe', 'ipc'],
  });
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr = (stderr + chunk).slice(-1500);
  });
  const exited = new Promise((resolve) => child.once('exit', resolve));
  const next = () =>
    new Promise((resolve, reject) => {
      child.once('message', ({ value }) => resolve(value));
      exited.then((code) => setTimeout(() => reject(new Error(`The process exited with code ${code}`)), 50));
    });
  return {
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: () => stderr.trim(),
    next,
    ask(command, argument) {
      // A failed send means that the process has gone, which `next` reports.
      child.send({ command, argument }, () => {});
      return next();
    },
    async stop() {
      if (child.connected) child.disconnect();
      const timer = setTimeout(() => child.kill('SIGKILL'), 5000);
      await exited;
      clearTimeout(timer);
    },
  };
}
