import { type JsonObject, RpcError, type ServerCall } from '../../../core.ts';
import { invalidParams, isVisible, quote, requireScopes } from '../../../extend.ts';
import { type DeliveryMode, type EventDescriptor, EventsErrorCode } from '../protocol.ts';
import { type EventType, unknownEvent } from './event-type.ts';

/** The event types of a server, and who may see them. */
export class EventCatalog {
  readonly #pageSize: number;
  /** Oldest first. A page's cursor is the `order` of its last entry, so it stays valid while the list changes. */
  readonly #entries = new Map<unknown, { type: EventType; order: number }>();
  #lastOrder = 0;

  constructor(pageSize: number) {
    this.#pageSize = pageSize;
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  all(): EventType[] {
    return [...this.#entries.values()].map(({ type }) => type);
  }

  add(type: EventType): void {
    this.#entries.set(type.descriptor.name, { type, order: ++this.#lastOrder });
  }

  delete(type: EventType): void {
    this.#entries.delete(type.descriptor.name);
  }

  /** The event type that a request names, if its caller may see it. */
  find(call: ServerCall): EventType | undefined {
    const type = this.#entries.get(call.params.name)?.type;
    return type && isVisible(type.settings, call) ? type : undefined;
  }

  /** The event type that a caller is about to use in one mode. Throws if there is none, or it may not. */
  require(call: ServerCall, mode: DeliveryMode): EventType {
    const { name } = call.params;
    if (typeof name !== 'string') throw invalidParams('The event type must be named');
    const type = this.find(call);
    if (!type) throw unknownEvent(name);
    type.requireServed();
    try {
      if (type.settings.scopes) requireScopes(type.settings, call);
    } catch (error) {
      throw new RpcError(EventsErrorCode.Forbidden, (error as RpcError).message, (error as RpcError).data);
    }
    if (type.descriptor.delivery.includes(mode)) return type;
    const message = `The event type ${quote(name)} is not delivered by ${mode}`;
    throw new RpcError(EventsErrorCode.Unsupported, message, { feature: 'deliveryMode', value: mode });
  }

  page({ cursor }: JsonObject, call: ServerCall): { events: EventDescriptor[]; nextCursor?: string } {
    const after = cursor == null ? 0 : typeof cursor === 'string' && /^[1-9]\d*$/.test(cursor) ? Number(cursor) : NaN;
    if (!(after <= this.#lastOrder)) throw invalidParams(`The cursor ${quote(cursor)} is not one of this list's`);
    const events: EventDescriptor[] = [];
    let last = after;
    for (const { type, order } of this.#entries.values()) {
      if (order <= after || !isVisible(type.settings, call)) continue;
      if (events.length >= this.#pageSize) return { events, nextCursor: `${last}` };
      events.push(type.descriptor);
      last = order;
    }
    return { events };
  }
}
