// Five clients behind one small interface. Each answers a question with the question's own message.
import { Client as V2, StreamableHTTPClientTransport as V2Transport } from '@modelcontextprotocol/client';
import { Client as V1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as V1Transport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema, ResourceUpdatedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { connect } from 'mcp-keel/node';
import { followTasks } from 'mcp-keel/tasks';

export interface Peer {
  call(name: string, args?: object, options?: { signal?: AbortSignal; timeout?: number }): Promise<string>;
  watch(uri: string, onUpdate: () => void): Promise<unknown>;
  close(): Promise<void>;
}

const MODERN = '2026-07-28';
const LEGACY = '2025-11-25';
export const info = { name: 'test', version: '1.0.0' };
export const textOf = (result: any): string => result.content[0]?.text;
const answer = ({ message }: any) => ({ action: 'accept' as const, content: { word: message } });
const capabilities = { elicitation: { form: {} } };
/** A plain replica reads the first header, and a gateway takes the second for a key. */
const headersOf = (user: string) => ({ 'x-user': user, authorization: `Bearer ${user}` });
const withUser = (user: string) => ({ requestInit: { headers: headersOf(user) } });

export async function keel(url: string, user: string, revision: any = MODERN, options: object = {}) {
  const client = await connect({ url, headers: headersOf(user) }, info, {
    revisions: [revision],
    elicitForm: answer,
    ...options,
  });
  return {
    client,
    tasks: followTasks(client),
    call: async (name: string, args?: any, how?: object) =>
      textOf(await client.callTool({ name, arguments: args }, how)),
    watch: (uri: string, onUpdate: () => void) => client.listen({ resourceSubscriptions: [uri] }, onUpdate),
    close: () => client.close(),
  };
}

async function v1(url: string, user: string): Promise<Peer> {
  const client = new V1(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => answer(params));
  await client.connect(new V1Transport(new URL(url), withUser(user)));
  return {
    call: async (name, args: any, options) =>
      textOf(await client.callTool({ name, arguments: args }, undefined, options)),
    watch(uri, onUpdate) {
      client.setNotificationHandler(ResourceUpdatedNotificationSchema, onUpdate);
      return client.subscribeResource({ uri });
    },
    close: () => client.close(),
  };
}

export async function v2(url: string, user: string, revision = MODERN, extensions?: object) {
  const mode: any = revision === MODERN ? { pin: MODERN } : 'legacy';
  const client = new V2(info, { capabilities: { ...capabilities, extensions } as any, versionNegotiation: { mode } });
  client.setRequestHandler('elicitation/create', ({ params }) => answer(params));
  await client.connect(new V2Transport(new URL(url), withUser(user)));
  return {
    client,
    call: async (name: string, args?: any, how?: object) =>
      textOf(await client.callTool({ name, arguments: args }, how)),
    watch(uri: string, onUpdate: () => void) {
      client.setNotificationHandler('notifications/resources/updated', onUpdate);
      return revision === MODERN ? client.listen({ resourceSubscriptions: [uri] }) : client.subscribeResource({ uri });
    },
    close: () => client.close(),
  };
}

export const CLIENTS: [string, (url: string, user: string) => Promise<Peer>][] = [
  [`ours in ${MODERN}`, keel],
  [`ours in ${LEGACY}`, (url, user) => keel(url, user, LEGACY)],
  ['official v1', v1],
  [`official v2 in ${MODERN}`, v2],
  [`official v2 in ${LEGACY}`, (url, user) => v2(url, user, LEGACY)],
];
