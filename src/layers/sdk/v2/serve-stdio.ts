import { ErrorCode, REVISIONS } from '../../../core.ts';
import { hasHandshake, messageOf } from '../../../extend.ts';
import { ENTRY, type OwnTransport } from '../bridge/binding.ts';
import { Entry } from '../bridge/entry.ts';
import { standsAlone } from '../bridge/served-call.ts';
import { StdioServerTransport } from '../transports/stdio.ts';
import { isJSONRPCRequest, type JSONRPCMessage, type JSONRPCRequest, type Transport } from '../wire/messages.ts';
import type { McpServerFactory } from './mcp-server.ts';

export interface ServeStdioOptions {
  /** `reject` serves only clients without a handshake. */
  legacy?: 'serve' | 'reject';
  transport?: Transport;
  onerror?(error: Error): void;
  /** Open `subscriptions/listen` streams. Without it, the engine's own limit applies. */
  maxSubscriptions?: number;
}

/** A transport that has been started already, as a server may take it. */
function startedView(transport: Transport, close: () => Promise<void>): Transport {
  return {
    start: async () => {},
    send: (message, options) => transport.send(message, options),
    close,
    sessionId: transport.sessionId,
  };
}

/** Serves one client. The server is made when the client's first request shows which era it speaks. */
export function serveStdio(factory: McpServerFactory, options: ServeStdioOptions = {}): { close(): Promise<void> } {
  const { transport = new StdioServerTransport() as Transport, legacy } = options;
  const entry = new Entry(options);
  const marked = (taken: Transport): OwnTransport => Object.assign(taken, { [ENTRY]: entry });
  const report = (error: unknown): void => (options.onerror ?? console.error)(error as Error);
  const refuse = ({ id }: JSONRPCRequest, code: number, message: string, data?: unknown) =>
    transport.send({ jsonrpc: '2.0', id, error: { code, message, data } });
  let deliver: ((message: JSONRPCMessage) => void) | undefined;
  /** Messages are taken in turn until there is a server. */
  let turn: Promise<void> = Promise.resolve();
  let waiting = 0;

  /** The client may yet fall back to a handshake, so a probe gets a server of its own. */
  async function answerProbe(probe: JSONRPCRequest): Promise<void> {
    const view: Transport = startedView(transport, async () => view.onclose?.());
    const server = await factory({ era: 'modern' });
    await server.connect(marked(view));
    view.onmessage?.(probe);
    await server.close();
  }

  async function settleOn(era: 'legacy' | 'modern'): Promise<void> {
    const server = await factory({ era });
    // Our own transport can be started again, and is faster with no view in between.
    const taken =
      transport instanceof StdioServerTransport ? transport : startedView(transport, () => transport.close());
    if (taken === transport) transport.onmessage = undefined;
    else transport.onclose = () => taken.onclose?.();
    await server.connect(marked(taken));
    deliver = (message) => taken.onmessage?.(message);
  }

  async function take(message: JSONRPCMessage): Promise<void> {
    if (!deliver && isJSONRPCRequest(message)) {
      const isModern = standsAlone(message.params?._meta);
      if (!isModern && legacy === 'reject') {
        const supported = REVISIONS.filter((id) => !hasHandshake(id));
        const requested = message.params?.protocolVersion;
        return refuse(message, ErrorCode.UnsupportedRevision, `Supported revisions: ${supported}`, {
          supported,
          requested,
        });
      }
      try {
        if (isModern && message.method === 'server/discover') return await answerProbe(message);
        await settleOn(isModern ? 'modern' : 'legacy');
      } catch (error) {
        report(error);
        return refuse(message, ErrorCode.InternalError, `The server could not be made: ${messageOf(error)}`);
      }
    }
    deliver?.(message);
  }

  transport.onerror = report;
  transport.onmessage = (message) => {
    if (deliver && waiting === 0) return deliver(message);
    waiting++;
    turn = turn
      .then(() => take(message))
      .catch(report)
      .finally(() => waiting--);
  };
  transport.start().catch(report);
  return { close: () => transport.close() };
}
