import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Duplex, PassThrough } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { type AuditRecord, Host, type HostEvent, type HostOptions } from 'mcp-keel/host';
import { serveStream } from 'mcp-keel/node';
import { onTestFinished, vi } from 'vitest';

export const OLD = '2025-11-25';
export const NEW = '2026-07-28';
export const INFO = { name: 'test', version: '1.0.0' };
export const TEXT = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] } as const;

export const of = (tenant: string, id = `someone@${tenant}`) => ({ caller: { id, tenant } });
export const textOf = (result: any) => result?.content[0].text;
export const namesOf = (items: readonly { name: string }[]) => items.map(({ name }) => name);
export const until = <T>(check: () => T) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'keel-host-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A server with one tool, `echo`. */
export function echoServer(options = {}, version = '1.0.0') {
  const server = new Server({ name: 'echo', version }, options);
  server.tool({ name: 'echo', inputSchema: TEXT }, ({ text }) => text);
  return server;
}

/** The target of fickle-server.js, which keeps its state in `folder`. */
export function fickle(folder: string, revision = NEW) {
  const script = fileURLToPath(new URL('fickle-server.js', import.meta.url));
  return { command: process.execPath, args: [script, folder, revision] };
}

/** A target that behaves like a command: each connection is a pipe to a server of its own. */
export function pipeTo(make: () => Server) {
  return {
    stream() {
      const [up, down] = [new PassThrough(), new PassThrough()];
      serveStream(make(), Duplex.from({ readable: up, writable: down }));
      return Duplex.from({ readable: down, writable: up });
    },
  };
}

/** A running host, with its events and the audit's records of outcomes. */
export async function started(options: HostOptions) {
  const events: HostEvent[] = [];
  const records: AuditRecord[] = [];
  const host = new Host({
    audit: (batch) => void records.push(...batch.filter(({ outcome }) => outcome !== 'started')),
    onEvent: (event) => events.push(event),
    ...options,
    limits: { startWait: 15_000, ...options.limits },
  });
  onTestFinished(() => host.close());
  await host.start();
  const call = (name: string, values = {}, party = {}) => host.callTool({ name, arguments: values }, party);
  return { host, call, events, records, eventsOf: (type: string) => events.filter((event) => event.type === type) };
}

export async function clientOf(server: Server, revision: any, options = {}, attach = {}) {
  const client = await connectInMemory(server, new Client(INFO, { revisions: [revision], ...options }), attach);
  onTestFinished(() => client.close());
  return client;
}

/** Takes the tenant from the bearer token. */
export const tokenIsTenant = {
  authenticate(request: any) {
    const tenant = request.header('authorization')?.slice('Bearer '.length);
    return tenant ? of(tenant).caller : { status: 401 };
  },
};
