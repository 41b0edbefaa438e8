import type { AuthInfo, JSONRPCMessage, MessageExtraInfo, Transport, TransportSendOptions } from '../wire/messages.ts';

/** One end of a channel inside a process. */
export class InMemoryTransport implements Transport {
  static createLinkedPair(): [InMemoryTransport, InMemoryTransport] {
    const [first, second] = [new InMemoryTransport(), new InMemoryTransport()];
    first.#other = second;
    second.#other = first;
    return [first, second];
  }

  onclose?: () => void;
  onerror?: (error: Error) => void;
  // biome-ignore lint/suspicious/noExplicitAny: the official client must be able to take this end, with its own types
  onmessage?: (message: any, extra?: any) => void;
  sessionId?: string;
  #other: InMemoryTransport | undefined;
  /** What came before anybody listened. */
  #early: [JSONRPCMessage, MessageExtraInfo][] = [];

  async start(): Promise<void> {
    for (const [message, info] of this.#early.splice(0)) this.onmessage?.(message, info);
  }

  async send(message: object, options?: TransportSendOptions & { authInfo?: AuthInfo }): Promise<void> {
    const other = this.#other;
    if (!other) throw new Error('Not connected');
    const info = { authInfo: options?.authInfo };
    if (other.onmessage) other.onmessage(message, info);
    else other.#early.push([message as JSONRPCMessage, info]);
  }

  async close(): Promise<void> {
    const other = this.#other;
    if (!other) return;
    this.#other = undefined;
    await other.close();
    this.onclose?.();
  }
}
