// What can be shown of Windows on another system. Shell scripts stand in for its programs, and record their arguments.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { folder } from '../cli/command.ts';

async function hostOnWindows() {
  const path = folder();
  const log = path('log', '');
  const program = (name: string, script: string) =>
    writeFileSync(path(`System32/${name}`), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  mkdirSync(path('System32'));
  program('cmd.exe', `read _; printf '%s\\n' "cmd $*" >> '${log}'`);
  program('taskkill.exe', `echo "taskkill $*" >> '${log}'; kill -KILL "$2"`);
  const host = spawn(process.execPath, [fileURLToPath(new URL('windows-host.js', import.meta.url))], {
    env: { SystemRoot: path(''), Path: '/inherited/bin', Temp: '/temp', AppData: '/data', Secret: 'hush' },
  });
  onTestFinished(() => void host.kill('SIGKILL'));
  const server = JSON.parse((await once(host.stdout, 'data'))[0]);
  return { host, server, systemRoot: path(''), logged: () => readFileSync(log, 'utf8') };
}

describe.skipIf(process.platform === 'win32')('a simulated Windows', () => {
  test('takes the names of variables in any case', async () => {
    const { host, server, systemRoot } = await hostOnWindows();
    expect(server.env).toEqual({ SYSTEMROOT: systemRoot, PATH: '/own/bin', APPDATA: '/data', EXTRA: 'yes' });
    host.stdin.end();
    await once(host, 'close');
  });

  test("ends a server's tree with taskkill, and calls the watchdog off", async () => {
    const { host, server, logged } = await hostOnWindows();
    host.stdin.end();
    await once(host, 'close');
    expect(logged()).toBe(`taskkill /pid ${server.pid} /t /f\n`);
  });

  test("has a watchdog end the server's children after the host is killed", async () => {
    const { host, server, logged } = await hostOnWindows();
    expect(logged()).toBe('');
    host.kill('SIGKILL');
    const sweep = new RegExp(`^cmd /d /s /c "set /p _= & .*'ParentProcessId=${server.pid}'.*taskkill.*""\n$`);
    await expect.poll(logged, { timeout: 10_000 }).toMatch(sweep);
  });
});

test('the npm scripts are plain commands joined by &&, which cmd.exe runs too', () => {
  const { scripts } = JSON.parse(readFileSync('package.json', 'utf8'));
  const commands = Object.values<string>(scripts).flatMap((script) => script.split(' && '));
  expect(commands.filter((command) => !/^(node|npm|tsc|vitest|biome)( [\w./:,=-]+)*$/.test(command))).toEqual([]);
});
