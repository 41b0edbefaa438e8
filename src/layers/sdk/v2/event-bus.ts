import type { JsonObject } from '../../../core.ts';
import type { Notification } from '../wire/messages.ts';

export type ServerEvent = { params?: JsonObject } & (
  | { kind: `${'tools' | 'prompts' | 'resources'}_list_changed` }
  | { kind: 'resource_updated'; uri: string }
);

/** Carries changes to the handlers that have listening clients, in other processes too if it is one of your own. */
export interface ServerEventBus {
  publish(event: ServerEvent): void;
  subscribe(listener: (event: ServerEvent) => void): () => void;
}

export class InMemoryServerEventBus implements ServerEventBus {
  readonly #listeners = new Set<(event: ServerEvent) => void>();
  readonly #onerror: (error: Error) => void;

  constructor(onerror: (error: Error) => void = console.error) {
    this.#onerror = onerror;
  }

  publish(event: ServerEvent): void {
    for (const listener of this.#listeners) {
      try {
        listener(event);
      } catch (error) {
        this.#onerror(error as Error);
      }
    }
  }

  subscribe(listener: (event: ServerEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function notificationOf(event: ServerEvent): Notification {
  return event.kind === 'resource_updated'
    ? { method: 'notifications/resources/updated', params: { ...event.params, uri: event.uri } }
    : { method: `notifications/${event.kind.replace('_', '/')}`, params: event.params };
}
