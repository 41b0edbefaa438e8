import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { ClientOptions } from 'mcp-keel';
import * as node from 'mcp-keel/node';
import * as web from 'mcp-keel/web';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

/** The command that runs one of servers/. */
export const commandFor = (name: string, ...args: string[]) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL(`servers/${name}.js`, import.meta.url)), ...args],
});

/** Runs one of servers/ on HTTP for the enclosing suite. The target has its URL once the tests start. */
export function listening(name: string, mode: string): { url: string } {
  const target = { url: '' };
  const { command, args } = commandFor(name, mode);
  let child;
  beforeAll(async () => {
    child = spawn(command, args, { env: {} });
    let stderr = '';
    child.stderr.on('data', (chunk) => {
      stderr += chunk;
    });
    target.url = await new Promise((resolve, reject) => {
      createInterface(child.stdout).on('line', (line) => line.startsWith('http://') && resolve(line));
      child.on('close', () => reject(new Error(`${name} has exited: ${stderr}`)));
    });
  });
  afterAll(async () => {
    if (child.kill('SIGKILL')) await once(child, 'exit');
  });
  return target;
}

/** Our client, for one test, in which it must have nothing to report. */
export async function ourClient(target, options: ClientOptions = {}, adapter: 'node' | 'web' = 'node') {
  const reported: unknown[] = [];
  const { connect } = { node, web }[adapter];
  const client = await connect(
    target,
    { name: 'interop', version: '1.0.0' },
    {
      limits: { requestTimeout: 20_000 },
      onError: (error) => reported.push(error),
      ...options,
    },
  );
  onTestFinished(async () => {
    await client.close();
    expect(reported).toEqual([]);
  });
  return client;
}

/** Waits for what travels on another stream than the call that caused it. */
export const soon = (read: () => unknown) => expect.poll(read, { timeout: 10_000 });
