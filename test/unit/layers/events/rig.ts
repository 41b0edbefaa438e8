import { followEvents, serveEvents } from 'mcp-keel/events';
import { onTestFinished } from 'vitest';
import { MODERN, newServer, pair } from '../../../support/harness.ts';

export const NOTE = {
  name: 'note',
  inputSchema: { type: 'object', properties: { room: { type: 'string' } }, additionalProperties: false },
  payloadSchema: { type: 'object', properties: { n: { type: 'number' }, room: { type: 'string' } }, required: ['n'] },
} as const;

export const inRoom = (data: any, { arguments: { room } }: any) => room === undefined || room === data.room;

/** A server with the event type `note`. */
export function noteServer(options?: any, settings?: any, serverOptions?: any) {
  const server = newServer(serverOptions);
  const service = serveEvents(server, { pollIntervalMs: 2, ...options });
  onTestFinished(() => service.close());
  const note = service.define(NOTE, { match: inRoom, ...settings });
  const emit = (...numbers: number[]) => Promise.all(numbers.map((n) => note.emit({ n })));
  async function connect(caller?: any, followOptions?: any) {
    const client = await pair(server, MODERN, {}, { caller });
    const request = (verb: string, params?: object): Promise<any> =>
      client.request(`events/${verb}`, { name: 'note', ...params });
    return { client, request, events: followEvents(client, { minIntervalMs: 1, ...followOptions }) };
  }
  return { server, service, note, emit, connect };
}

export const numbersOf = (events: any[]) => events.map(({ data }) => data.n);

/** The next events of a subscription, which stays open. */
export async function take(subscription: AsyncIterable<any>, count: number) {
  const iterator = subscription[Symbol.asyncIterator]();
  const numbers: number[] = [];
  while (numbers.length < count) numbers.push((await iterator.next()).value.data.n);
  return numbers;
}
