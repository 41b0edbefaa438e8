// Serves any object of the `Transport` shape as a pipe of the engine.
import { attach, decode, type Link, REVISIONS } from '../../../core.ts';
import { hasHandshake } from '../../../extend.ts';
import type { JSONRPCMessage, MessageExtraInfo } from '../wire/messages.ts';
import { type OwnTransport, TEXT_LANE } from './binding.ts';
import { type Connection, IMPLIED_HANDSHAKE } from './connection.ts';
import type { Arrival } from './engine.ts';
import { standsAlone } from './served-call.ts';

const IMPLIED_INITIALIZE = /* @__PURE__ */ JSON.stringify({
  jsonrpc: '2.0',
  id: IMPLIED_HANDSHAKE,
  method: 'initialize',
  params: { protocolVersion: REVISIONS.find(hasHandshake), capabilities: {} },
});

export function servePipe(connection: Connection, transport: OwnTransport, report: (error: unknown) => void): Link {
  const lane = transport[TEXT_LANE];
  /** What the transport said about each request that has no answer yet. */
  const infos = new Map<unknown, MessageExtraInfo>();
  let hasOpened = false;
  let isImplying = false;

  const sendObject = async (message: JSONRPCMessage): Promise<void> => {
    if (!('method' in message)) infos.delete(message.id);
    const relatedRequestId = 'method' in message ? connection.relatedId : message.id;
    await transport.send(message, { relatedRequestId });
  };
  const send = (text: string): void => {
    if (isImplying && text.includes(IMPLIED_HANDSHAKE)) isImplying = false;
    else if (!lane?.send(text)) sendObject(JSON.parse(text)).catch(report);
  };
  const context: Arrival = { serving: connection, infoOf: ({ id }) => (infos.size > 0 ? infos.get(id) : undefined) };
  const link = attach(connection.engine.server, send, { context, backlog: lane?.backlog });

  /** The SDK serves a client that skips `initialize`, and stateless transports rely on that. */
  const open = (text: string): void => {
    const message = decode(text);
    if (Array.isArray(message) || message.type !== 'request' || /^(?:ping|server\/discover)$/.test(message.method))
      return;
    hasOpened = true;
    isImplying = message.method !== 'initialize' && !standsAlone(message.params?._meta as never);
    if (isImplying) link.receive(IMPLIED_INITIALIZE);
  };
  const receive = (text: string): void => {
    if (!hasOpened) open(text);
    link.receive(text);
  };

  const earlier = transport.onmessage;
  transport.onmessage = (message, info) => {
    earlier?.(message, info);
    if (info && 'method' in message && 'id' in message && !infos.has(message.id)) infos.set(message.id, info);
    receive(JSON.stringify(message));
    // A cancelled request gets no answer.
    if ('method' in message && message.method === 'notifications/cancelled') infos.delete(message.params?.requestId);
  };
  lane?.bypass(earlier ? undefined : transport.onmessage, {
    receive,
    refuse: (message) => link.refuse(message),
    keep: (partial) => link.keep(partial),
    drained: () => link.drained(),
    end: () => link.end(),
    get stalled() {
      return link.stalled;
    },
  });
  return link;
}
