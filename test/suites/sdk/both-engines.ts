import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
export const ENGINES = { official: [], adapter: ['--import', here('../../../dist/sdk-register.js')] };
export const CLIENT = { name: 'test', version: '1' };

export const nodeArguments = (engine, args) => ['--import', here('offline.js'), ...ENGINES[engine], ...args];

/** Starts a server with nothing of our environment, and ends it with the test. */
export function start(engine, args, env = {}, cwd?) {
  const child = spawn(process.execPath, nodeArguments(engine, args), { cwd, env: { PATH: '', ...env } });
  onTestFinished(() => void child.kill());
  return child;
}

/**
 * A client that shows the wire as it is. `answers` has, by method, what it answers the server's requests with: a result,
 * `{ error }`, or `null` for no answer.
 */
export function rawClient(child, answers = {}) {
  const heard: any[] = [];
  const waiting = new Map();
  let stderr = '';
  const write = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  createInterface({ input: child.stdout }).on('line', (line) => {
    // Some packages print a banner on stdout.
    if (!line.startsWith('{')) return;
    const { jsonrpc, id, ...message } = JSON.parse(line);
    if (message.method || !waiting.has(id)) heard.push(message);
    else waiting.get(id).resolve(message);
    const answer = answers[message.method];
    if (message.method && id !== undefined && answer !== null)
      write(answer?.error ? { id, ...answer } : { id, result: answer });
  });
  child.on('close', (code) => {
    for (const { reject } of waiting.values()) reject(new Error(`The server ended with ${code}: ${stderr}`));
  });
  const ask = (method, params?): Promise<any> =>
    new Promise((resolve, reject) => {
      const id = waiting.size + 1;
      waiting.set(id, { resolve, reject });
      write({ id, method, params });
    });
  return {
    ask,
    write,
    heard,
    stderr: () => stderr,
    async open(capabilities = {}) {
      const opened = await ask('initialize', { protocolVersion: '2025-11-25', capabilities, clientInfo: CLIENT });
      write({ method: 'notifications/initialized' });
      await ask('ping');
      return opened;
    },
    /** The engine answers a line that is no JSON, and the official SDK does not. */
    async isOnOurEngine() {
      child.stdin.write('not json\n');
      await ask('ping');
      return heard.some((message) => message.error?.code === -32700);
    },
  };
}

/** The answers to some requests, each under its own request, so that a difference shows where it is. */
export async function transcript(client, requests) {
  const exchanges: any[] = [];
  for (const [method, params] of requests) exchanges.push({ method, params, ...(await client.ask(method, params)) });
  return exchanges;
}
