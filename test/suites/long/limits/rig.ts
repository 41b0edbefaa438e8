// What the cases share: a server with its default limits on a virtual clock, and ways to reach it.
import assert from 'node:assert/strict';
import { Client, type ClientOptions, connectInMemory, REVISIONS, Server } from 'mcp-keel';
import { createFetchHandler } from 'mcp-keel/web';
import { settle, virtualClock } from '../../../support/virtual-clock.ts';

export const INFO = { name: 'limits', version: '1' };
export const [STATELESS, HANDSHAKE] = REVISIONS as any;
export const ENDLESS = { timeout: Infinity, totalTimeout: Infinity };

export const clock = virtualClock();
export const { runtime } = clock;
export const reports: unknown[] = [];

export const newServer = (options?: object) =>
  new Server(INFO, { runtime, capabilities: { logging: {} }, onError: (error) => reports.push(error), ...options });

export const server = newServer();
server.tool({ name: 'echo' }, ({ length = 0 }: any) => 'x'.repeat(length));
server.tool({ name: 'hang' }, () => new Promise<never>(() => {}));
server.tool({ name: 'work' }, async ({ ms, every = ms }: any, call) => {
  for (let spent = 0; spent < ms; spent += every) {
    await new Promise<void>((resolve) => runtime.setTimeout(resolve, Math.min(every, ms - spent)));
    call.progress(spent + 1);
  }
  return 'done';
});
server.resourceTemplate({ uriTemplate: 'notes://{id}', name: 'notes' }, () => 'note');

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export const clientOf = (revision: any, options?: ClientOptions, itsServer = server) =>
  connectInMemory(itsServer, new Client(INFO, { runtime, revisions: [revision], ...options }));

export const message = (id: unknown, method: string, params?: object) =>
  JSON.stringify({ jsonrpc: '2.0', id, method, params });

export const STANDALONE = {
  'io.modelcontextprotocol/protocolVersion': STATELESS,
  'io.modelcontextprotocol/clientCapabilities': {},
};

const initialize = (protocolVersion: string) =>
  message(0, 'initialize', { protocolVersion, capabilities: {}, clientInfo: INFO });

/** A pipe that has made its handshake. `send` gives what the server has written since the last time. */
export function pipe(revision = HANDSHAKE) {
  const lines: string[] = [];
  const link = server.attach((line) => lines.push(line));
  const send = (text: string): any[] => {
    link.receive(text);
    return lines.splice(0).map((line) => JSON.parse(line));
  };
  send(initialize(revision));
  return { link, lines, send };
}

const usualHandler = createFetchHandler(server);

export const http = (headers: object, body?: any, handler = usualHandler) =>
  handler(
    new Request('http://localhost/mcp', {
      method: body === undefined ? 'GET' : 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body,
      duplex: 'half',
    } as RequestInit),
  );

export const session = async () => ({
  'mcp-session-id': (await http({}, initialize(HANDSHAKE))).headers.get('mcp-session-id'),
});

/** What has become of a promise so far. */
export function track(promise: Promise<any>) {
  const state: { value?: any; error?: any; isSettled: boolean } = { isSettled: false };
  promise.then(
    (value) => Object.assign(state, { value, isSettled: true }),
    (error) => Object.assign(state, { error, isSettled: true }),
  );
  return state;
}

/** The text of a refusal must name the option. */
export function assertNames(text: unknown, option: string) {
  assert.match(`${text}`, new RegExp(`limits\\.${option}\\b`));
}

export async function assertRejects(promise: Promise<unknown>, option: string) {
  assertNames(await promise.then(JSON.stringify, (error) => error.message), option);
}

/** It is open just before the time is up, and has been refused once it is. */
export async function assertExpires(promise: Promise<unknown>, ms: number, option: string) {
  const state = track(promise);
  await clock.advance(ms - 1);
  assert.equal(state.isSettled, false);
  await clock.advance(1);
  assertNames(state.error?.message ?? JSON.stringify(state.value), option);
}

/** Another peer is served, over a pipe and over HTTP. */
export async function assertOthersAreServed() {
  await settle();
  const call = message(1, 'tools/call', { name: 'echo' });
  assert.ok(pipe().send(call)[0].result);
  assert.ok(((await (await http(await session(), call)).json()) as any).result);
}
