import type { Replicas } from '../../server/features/replicas.ts';
import type { SessionStore, StreamStore } from '../../server/shared.ts';
import type { EndpointState } from '../server/endpoint-state.ts';
import type { Exchange } from '../server/exchange.ts';
import { LiveSessions } from './live-sessions.ts';
import { memorySessions } from './memory-sessions.ts';
import { memoryStreams } from './memory-streams.ts';

/** Where the sessions of one endpoint are kept: in the stores that replicas share, or else in this process. */
export class SessionKeeper {
  readonly state: EndpointState;
  readonly live: LiveSessions;
  /** The GET responses that are open. */
  readonly openStreams = new Set<Exchange>();
  readonly #replicas: Replicas;
  readonly #ownSessions: SessionStore;
  readonly #ownStreams: StreamStore;

  constructor(state: EndpointState, replicas: Replicas) {
    this.state = state;
    this.live = new LiveSessions(state, replicas);
    this.#replicas = replicas;
    this.#ownSessions = memorySessions(state.limits, state.env.runtime, (key) => this.live.isInUse(key));
    this.#ownStreams = memoryStreams(state.limits, state.env.runtime);
  }

  get isShared(): boolean {
    return this.#replicas.shared.sessions !== undefined;
  }

  get sessions(): SessionStore {
    return this.#replicas.shared.sessions ?? this.#ownSessions;
  }

  get streams(): StreamStore {
    return this.#replicas.shared.streams ?? this.#ownStreams;
  }
}

export function streamKey(sessionKey: string, streamId: string): string {
  return `${streamId}:${sessionKey}`;
}
