import { busyAtLimit } from '../../engine/busy.ts';
import { type Runtime, randomHex, resolveRuntime } from '../../engine/runtime.ts';
import type { SessionFields, SessionStore } from '../../server/shared.ts';
import { DEFAULT_HTTP_LIMITS, type HttpLimits } from '../server/options.ts';
import { EndedSessions } from './ended-sessions.ts';

interface Held {
  readonly fields: Map<string, string>;
  readonly serial: number;
  bytes: number;
  usedAt: number;
}

/**
 * The default session store: bounded, and in the memory of one process. A session of which `isInUse` says so, such as
 * one with a call in flight or an open stream, never has to make room for others.
 */
export function memorySessions(
  limits?: Partial<HttpLimits>,
  runtime: Runtime = resolveRuntime(),
  isInUse: (key: string) => boolean = () => false,
): SessionStore {
  const { maxSessions, maxSessionBytes, sessionIdleTimeout } = { ...DEFAULT_HTTP_LIMITS, ...limits };
  const none: SessionFields = new Map();
  /** Least recently used first. */
  const held = new Map<string, Held>();
  const ended = new EndedSessions();
  let bytes = 0;
  /** A stamp is this store's own prefix and a serial number. */
  let prefix: string | undefined;
  let lastSerial = 0;

  /** NaN for another store's stamp. */
  const serialOf = (stamp: string): number =>
    prefix !== undefined && stamp.startsWith(prefix) ? Number.parseInt(stamp.slice(prefix.length), 36) || 0 : NaN;

  const end = (key: string, serial: number): void => {
    bytes -= held.get(key)?.bytes ?? 0;
    held.delete(key);
    if (!(serial > lastSerial)) ended.add(key, serial);
  };

  const load = (key: string, stamp: string): SessionFields | 'ended' | 'unknown' => {
    const session = held.size > 0 ? held.get(key) : undefined;
    if (!session) {
      const serial = serialOf(stamp);
      if (serial > lastSerial || ended.has(key, serial)) return 'ended';
      return Number.isNaN(serial) || (serial < ended.horizon && !isInUse(key)) ? 'unknown' : none;
    }
    const now = runtime.now();
    if (now - session.usedAt > sessionIdleTimeout && !isInUse(key)) {
      end(key, session.serial);
      return 'ended';
    }
    session.usedAt = now;
    held.delete(key);
    held.set(key, session);
    return session.fields;
  };

  /** Ends idle sessions, least recently used first, until more fits. Throws if those in use leave no room. */
  const makeRoom = (forKey: string, moreSessions: number, moreBytes: number, now: number): void => {
    const isFull = () => held.size + moreSessions > maxSessions || bytes + moreBytes > maxSessionBytes;
    for (const [key, { usedAt, serial }] of held) {
      if (!isFull() && now - usedAt <= sessionIdleTimeout) break;
      if (key !== forKey && !isInUse(key)) end(key, serial);
    }
    if (!isFull() || moreBytes <= 0) return;
    const [option, limit] =
      held.size + moreSessions > maxSessions ? ['maxSessions', maxSessions] : ['maxSessionBytes', maxSessionBytes];
    throw busyAtLimit('The state of the sessions in use', option, limit);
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
      makeRoom(key, held.has(key) ? 0 : 1, growth, now);
      session.bytes += growth;
      bytes += growth;
      if (value === undefined) session.fields.delete(field);
      else session.fields.set(field, value);
      held.set(key, session);
    },
  };
}
