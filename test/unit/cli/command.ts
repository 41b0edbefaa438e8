import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as keel from 'mcp-keel';
import { serveHttp } from 'mcp-keel/node';
import { expect, onTestFinished } from 'vitest';
import { cliServer } from './tools.js';

export const here = (file: string) => fileURLToPath(new URL(file, import.meta.url));
export const CLI = here('../../../dist/cli.js');
export const [MODERN, HANDSHAKE] = keel.REVISIONS as [keel.RevisionId, keel.RevisionId];

/** The words that name one of this folder's servers as the target. */
export const stdio = (file = 'server.js', ...args: string[]) => ['--', process.execPath, here(file), ...args];

/** The test server on HTTP, in this process, for one test. */
export async function http(options = {}) {
  const serving = await serveHttp(cliServer(keel, { limits: { shutdownGrace: 0 }, ...options }), { port: 0 });
  onTestFinished(() => serving.close());
  return serving.url;
}

/** A folder for one test. It gives the path of a file in it, which it writes if it is given content. */
export function folder() {
  const path = mkdtempSync(join(tmpdir(), 'mcp-keel-cli-'));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return (name: string, content?: string | Buffer) => {
    if (content !== undefined) writeFileSync(join(path, name), content);
    return join(path, name);
  };
}

type Options = { input?: string | Buffer; env?: Record<string, string>; stdout?: number; program?: string[] };

/** Starts the command. It has no browser, and no credentials but those of this test. */
export function start(args: string[], { env, stdout, program = [process.execPath, CLI] }: Options = {}) {
  const child = spawn(program[0]!, [...program.slice(1), ...args], {
    env: { PATH: process.env.PATH, XDG_STATE_HOME: folder()(''), BROWSER: 'true', ...env },
    stdio: ['pipe', stdout ?? 'pipe', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const chunks: Buffer[] = [];
  let stderr = '';
  child.stdin!.on('error', () => {});
  child.stdout?.on('data', (chunk) => chunks.push(chunk));
  child.stderr!.setEncoding('utf8').on('data', (chunk) => {
    stderr += chunk;
  });
  const ended = once(child, 'close').then(([code]) => {
    const bytes = Buffer.concat(chunks);
    return { code, bytes, stdout: bytes.toString(), stderr, json: () => JSON.parse(bytes.toString()) };
  });
  /** Waits for a pattern on stderr, and gives what matched. */
  async function says(pattern: RegExp) {
    await expect.poll(() => stderr, { timeout: 15_000, interval: 10 }).toMatch(pattern);
    return pattern.exec(stderr)![0];
  }
  return { child, ended, says };
}

/** Runs the command to its end. */
export function run(args: string[], options: Options = {}) {
  const { child, ended } = start(args, options);
  child.stdin!.end(options.input);
  return ended;
}
