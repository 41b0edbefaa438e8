// What the tests of the core share. Importing it makes any report to `onError` that a test does not take a failure.
import { type AttachOptions, Client, type ClientOptions, connectInMemory, Server, type ServerOptions } from 'mcp-keel';
import { afterEach, expect, onTestFinished, vi } from 'vitest';

export const LEGACY = '2025-11-25';
export const MODERN = '2026-07-28';
/** The newest revision of each era. */
export const ERAS = [LEGACY, MODERN] as const;
export const ALL_REVISIONS = ['2024-11-05', '2025-03-26', '2025-06-18', LEGACY, MODERN] as const;
export type Revision = (typeof ALL_REVISIONS)[number];

export const SERVER_INFO = { name: 'test-server', version: '1.2.3' };
export const CLIENT_INFO = { name: 'test-client', version: '4.5.6' };

const reports: any[] = [];

export const onError = (error: unknown, context: object) => void reports.push({ error, ...context });

/** What has gone to `onError` since the last call. */
export const takeReports = () => reports.splice(0);

afterEach(() => expect(takeReports()).toEqual([]));

export const newServer = (options?: ServerOptions) => new Server<any>(SERVER_INFO, { onError, ...options });

export function newClient(options?: ClientOptions) {
  const client = new Client(CLIENT_INFO, { onError, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** A client of one revision, connected in memory. */
export const pair = (server: Server<any>, revision: Revision, options?: ClientOptions, attach?: AttachOptions) =>
  connectInMemory(server, newClient({ revisions: [revision], ...options }), attach);

/** What a promise rejects with. */
export const failure = (promise: Promise<unknown>): Promise<any> =>
  promise.then(
    (value) => expect.unreachable(`It gave ${JSON.stringify(value)}`),
    (error) => error,
  );

export const textOf = (result: any) => result.content.map((block: any) => block.text).join('\n');

/** The text that a tool gives. */
export const say = async (client: Client, name: string, args?: any, options?: any) =>
  textOf(await client.callTool({ name, arguments: args }, options));

export const namesOf = (items: readonly { name: string }[]) => items.map(({ name }) => name);

export const text = (value: string) => ({ type: 'text' as const, text: value });

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export const never = () => new Promise<never>(() => {});

/** Waits for an assertion to hold. */
export const until = (assertion: () => unknown) => vi.waitFor(assertion, { interval: 2, timeout: 10_000 });

export function deferred<T = any>() {
  let resolve!: (value?: T) => void;
  const promise = new Promise<T>((settle) => {
    resolve = settle as never;
  });
  return { promise, resolve };
}

/** Adds a tool named `hold`, whose calls last until the test ends them. */
export function holdingTool(server: Server<any>) {
  const held: { call: any; finish: (result?: any) => void }[] = [];
  server.tool({ name: 'hold' }, (_, call) => new Promise<string>((finish) => void held.push({ call, finish })));
  return held;
}

export const NAME_FORM = {
  message: 'Your name?',
  requestedSchema: { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] },
} as const;

export const accept = (content: any) => ({ action: 'accept' as const, content });

export const sampling = (maxTokens = 10) => ({ messages: [{ role: 'user' as const, content: text('Hi') }], maxTokens });

export const sampled = (value: string) => ({ role: 'assistant' as const, model: 'test', content: text(value) });
