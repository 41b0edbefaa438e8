import type { MaybePromise } from '../engine/maybe.ts';

/** Carries messages between the replicas of one server. */
export interface Bus {
  /** Reaches every replica but this one, in order. */
  publish(text: string): MaybePromise<void>;
  /** `onGap` says that messages may have been missed. Returns a function that stops listening. */
  subscribe(onMessage: (text: string) => void, onGap: () => void): () => void;
}

/** What is remembered of a handshake-era HTTP session: its log level, and what it watches. */
export type SessionFields = ReadonlyMap<string, string>;

/**
 * Remembers the few sessions that hold state. A key names a caller and a session. A stamp is what `stamp` gave
 * when that session began; it comes back from the client, so it may be anything.
 */
export interface SessionStore {
  /** Up to 64 of `[A-Za-z0-9_-]`, by which the store can later tell whether it has seen a session's whole life. */
  stamp(): MaybePromise<string>;
  /**
   * The session's fields, which are none for most, and keeps them from going idle. `ended` is for a session that
   * was ended, or whose fields were dropped. `unknown` is for one without fields that may have had some elsewhere.
   */
  load(key: string, stamp: string): MaybePromise<SessionFields | 'ended' | 'unknown'>;
  /** Sets one field, or deletes it. An ended session stays ended. */
  set(key: string, stamp: string, field: string, value: string | undefined): MaybePromise<void>;
  end(key: string, stamp: string): MaybePromise<void>;
}

/** Gets the events of a stream in order, each once. Events are numbered from 1. */
export interface StreamFollower {
  event(index: number, data: string): void;
  /** No more will come: the stream is complete, or the replica that wrote it is gone. */
  end(): void;
}

/** Keeps the recent events of handshake-era response streams, for `Last-Event-ID`. */
export interface StreamStore {
  /** These three never throw. A stream that cannot be kept whole from some event on is not followed from before it. */
  open(key: string): void;
  append(key: string, data: string): void;
  /** `wasDelivered` says that all of it went to a client that was still there, so it will hardly be asked for. */
  close(key: string, wasDelivered?: boolean): void;
  /**
   * Gives a follower the events after an index, then new ones; it may start before this returns. Returns a function
   * that stops it, or `undefined`, having given it nothing, if the stream or an event that it needs is gone.
   */
  follow(key: string, after: number, follower: StreamFollower): MaybePromise<(() => void) | undefined>;
}

/** What replicas share. What is left out stays in the memory of each. */
export interface SharedState {
  bus?: Bus;
  sessions?: SessionStore;
  streams?: StreamStore;
}
