// A gateway as an operator runs it: a process, and files that are saved while it runs.
import { writeFileSync } from 'node:fs';
import { connect } from 'mcp-keel/node';
import { onTestFinished, vi } from 'vitest';
import { folder, here, MODERN, run, start } from './command.ts';

export const tokenOf = (name: string) => `${name}-0123456789abcdef`;
export const keysOf = (...tenants: string[]) =>
  Object.fromEntries(tenants.map((tenant) => [tenant, { token: tokenOf(tenant), tenant }]));
export const until = <T>(check: () => T) => vi.waitFor(check, { timeout: 15_000, interval: 25 });

export function worker(env = {}, keel: object = {}, ...args: string[]) {
  const script = here('../../support/servers/worker.js');
  return { command: process.execPath, args: [script, ...args], env, keel: { isolation: 'shared', ...keel } };
}

/** A folder with a configuration in it. */
export function site(mcpServers: object, keel: object = {}) {
  const path = folder();
  const file = path('mcp.json');
  const save = (changes: object = {}, servers = mcpServers) =>
    writeFileSync(file, JSON.stringify({ mcpServers: servers, keel: { ...keel, ...changes } }, null, 2));
  save();
  return {
    path,
    file,
    save,
    command: (name: string, ...args: string[]) => run([name, file, ...args]),
    async serve(args = ['--http', '0'], env = {}) {
      const running = start(['gateway', file, ...args], { env });
      const url = (await running.says(/Listening at \S+/)).slice('Listening at '.length);
      return { ...running, url, probe: (name: string) => fetch(new URL(name, url)) };
    },
  };
}

export async function clientAt(target: string | object, token?: string, revision = MODERN, options = {}) {
  const headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
  const to: any = typeof target === 'string' ? { url: target, headers } : target;
  const client = await connect(to, { name: 'agent', version: '1' }, { revisions: [revision], ...options });
  onTestFinished(() => client.close());
  const say = async (name: string, values = {}, how = {}): Promise<string> =>
    ((await client.callTool({ name, arguments: values }, how)).content[0] as any).text;
  return {
    client,
    say,
    tools: async () => (await client.listTools()).tools.map(({ name }) => name),
    /** Resolves once the server has the call, which ends when `file` is written. */
    hold: (name: string, file: string) =>
      new Promise<{ answer: Promise<string> }>((resolve) => {
        const answer: Promise<string> = say(name, { file }, { onProgress: () => resolve({ answer }) });
      }),
  };
}
