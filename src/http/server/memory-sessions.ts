import { type Runtime, randomHex, resolveRuntime } from '../../engine/runtime.ts';
import type { SessionFields, SessionStore } from '../../server/shared.ts';
import { DEFAULT_HTTP_LIMITS, type HttpLimits } from './options.ts';

interface Held {
  readonly fields: Map<string, string>;
  readonly serial: number;
  bytes: number;
  usedAt: number;
}

/** How many ended sessions are remembered by name, for each that may hold state. */
const ENDED_PER_SESSION = 10;

/** The default session store: bounded, and in the memory of one process. */
export function memorySessions(limits?: Partial<HttpLimits>, runtime: Runtime = resolveRuntime()): SessionStore {
  const { maxSessions, maxSessionBytes, sessionIdleTimeout } = { ...DEFAULT_HTTP_LIMITS, ...limits };
  const none: SessionFields = new Map();
  /** Least recently used first. */
  const held = new Map<string, Held>();
  /** The serial of each ended session, oldest first. */
  const ended = new Map<string, number>();
  let bytes = 0;
  /** A stamp is this store's own prefix and a serial number. */
  let prefix: string | undefined;
  let lastSerial = 0;
  /** A session without state that is no newer than this may be one whose end has been forgotten. */
  let horizon = 0;

  /** NaN for another store's stamp. */
  const serialOf = (stamp: string): number =>
    prefix !== undefined && stamp.startsWith(prefix) ? Number.parseInt(stamp.slice(prefix.length), 36) || 0 : NaN;

  const end = (key: string, serial: number): void => {
    bytes -= held.get(key)?.bytes ?? 0;
    held.delete(key);
    ended.set(key, serial);
    if (ended.size <= maxSessions * ENDED_PER_SESSION) return;
    // Many go at once, since finding the oldest gets slower with each deletion until the map is rebuilt.
    let surplus = Math.ceil(ended.size / 100);
    for (const [oldest, itsSerial] of ended) {
      if (surplus-- === 0) break;
      ended.delete(oldest);
      if (itsSerial > horizon && itsSerial <= lastSerial) horizon = itsSerial;
    }
  };

  const load = (key: string, stamp: string): SessionFields | 'ended' | 'unknown' => {
    const session = held.size > 0 ? held.get(key) : undefined;
    if (!session) {
      const serial = serialOf(stamp);
      if (serial <= horizon || serial > lastSerial || (ended.size > 0 && ended.has(key))) return 'ended';
      return Number.isNaN(serial) ? 'unknown' : none;
    }
    const now = runtime.now();
    if (now - session.usedAt > sessionIdleTimeout) {
      end(key, session.serial);
      return 'ended';
    }
    session.usedAt = now;
    held.delete(key);
    held.set(key, session);
    return session.fields;
  };

  return {
    stamp() {
      prefix ??= `${randomHex(runtime, 6, 'A session')}-`;
      return prefix + (++lastSerial).toString(36);
    },
    load,
    end: (key, stamp) => end(key, serialOf(stamp)),
    set(key, stamp, field, value) {
      if (load(key, stamp) === 'ended' || (value === undefined && !held.has(key))) return;
      const now = runtime.now();
      const session = held.get(key) ?? { fields: new Map(), serial: serialOf(stamp), bytes: 0, usedAt: now };
      const sizeOf = (text: string | undefined) => (text === undefined ? 0 : field.length + text.length + 100);
      const growth = sizeOf(value) - sizeOf(session.fields.get(field));
      session.bytes += growth;
      bytes += growth;
      if (value === undefined) session.fields.delete(field);
      else session.fields.set(field, value);
      held.set(key, session);
      for (const [oldest, { usedAt, serial }] of held) {
        if (held.size <= maxSessions && bytes <= maxSessionBytes && now - usedAt <= sessionIdleTimeout) break;
        end(oldest, serial);
      }
    },
  };
}
