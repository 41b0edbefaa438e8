import { andThen, type MaybePromise, noop } from '../../engine/maybe.ts';
import type { Reply } from '../../engine/reply.ts';
import type { Requests } from '../../engine/requests.ts';
import { randomHex } from '../../engine/runtime.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { tooManyWatched } from '../../protocol/errors.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { LogLevel } from '../../protocol/types/index.ts';
import type { SessionFields } from '../../server/shared.ts';
import { makeTerms, type Peer, type ServerTerms, type Session } from '../../server/terms.ts';
import { SESSION_HEADER } from '../headers.ts';
import type { Exchange } from '../server/exchange.ts';
import type { Answer, JoinedSession, KeptStream } from '../server/session-support.ts';
import { type SessionTicket, sessionKey, writeSessionId } from './session-id.ts';
import { type SessionKeeper, streamKey } from './session-keeper.ts';

const LEVEL_FIELD = 'level';
const TERMS_FIELD = 'terms';
/** Marks a session that began in another process, which may have held state for it that this store lacks. */
const STRANGER_FIELD = 'stranger';
const WATCH_FIELD = 'watch:';
const NO_FIELDS: SessionFields = /* @__PURE__ */ new Map();
/** Longer terms would crowd the headers that proxies allow, so they go to the store. */
const LONGEST_TERMS_IN_ID = 900;
const LONGEST_TERMS = 65_536;

export function watchedUris(fields: SessionFields): string[] {
  return [...fields.keys()]
    .filter((field) => field.startsWith(WATCH_FIELD))
    .map((field) => field.slice(WATCH_FIELD.length));
}

/** The session that an `initialize` request is about to open. Nothing is asked of it before it has an id. */
export function newSession(keeper: SessionKeeper, exchange: Exchange): Session {
  const open = ({ revision, clientCapabilities, clientInfo, peer }: ServerTerms): MaybePromise<void> => {
    const { sessions, state } = keeper;
    // Icons and descriptions are long, and are only of use at the start.
    const info = clientInfo && { name: clientInfo.name, version: clientInfo.version, title: clientInfo.title };
    const json = JSON.stringify([revision.id, clientCapabilities, info]);
    if (json.length > LONGEST_TERMS)
      throw invalidParams(`The client's capabilities take over ${LONGEST_TERMS} characters`);
    const fits = json.length <= LONGEST_TERMS_IN_ID;
    const random = randomHex(state.env.runtime, 16, 'A session');
    const callerId = peer.caller?.id ?? '';
    return andThen(sessions.stamp(), (stamp) => {
      const stored = fits ? undefined : sessions.set(sessionKey(random, callerId), stamp, TERMS_FIELD, json);
      return andThen(stored, () => {
        exchange.headers.push(
          SESSION_HEADER,
          writeSessionId(random, callerId, stamp, fits ? json : JSON.stringify([revision.id])),
        );
      });
    });
  };
  return { logLevel: undefined, open, setLogLevel: noop, watch: noop };
}

/** A handshake-era session, for the length of one request. */
export class HttpSession implements Session, JoinedSession {
  readonly key: string;
  readonly stamp: string;
  readonly fields: SessionFields;
  readonly terms: ServerTerms;
  /** Whether it may have had state that the store knows nothing of, as after a restart. */
  readonly isStranger: boolean;
  readonly #keeper: SessionKeeper;

  /** Gives `undefined` if the session has ended, or its terms were in the store and are gone. */
  static of(
    keeper: SessionKeeper,
    ticket: SessionTicket,
    stored: SessionFields | 'ended' | 'unknown',
    revision: Revision,
    peer: Peer,
  ): HttpSession | undefined {
    if (stored === 'ended') return undefined;
    if (ticket.terms.length > 1) return new HttpSession(keeper, ticket, stored, revision, peer);
    const terms = JSON.parse((stored !== 'unknown' && stored.get(TERMS_FIELD)) || 'null');
    return terms ? new HttpSession(keeper, { ...ticket, terms }, stored, revision, peer) : undefined;
  }

  private constructor(
    keeper: SessionKeeper,
    ticket: SessionTicket,
    stored: SessionFields | 'unknown',
    revision: Revision,
    peer: Peer,
  ) {
    this.#keeper = keeper;
    this.key = ticket.key;
    this.stamp = ticket.stamp;
    this.fields = stored === 'unknown' ? NO_FIELDS : stored;
    this.isStranger = stored === 'unknown' || stored.has(STRANGER_FIELD);
    this.terms = makeTerms(keeper.state.dispatcher, revision, ticket.terms[1], ticket.terms[2], peer, this);
  }

  get logLevel(): LogLevel | undefined {
    return this.fields.get(LEVEL_FIELD) as LogLevel | undefined;
  }

  open(): void {}

  setLogLevel(level: LogLevel): MaybePromise<void> {
    return this.#set(LEVEL_FIELD, level);
  }

  watch(uri: string, watched: boolean): MaybePromise<void> {
    const { live, state } = this.#keeper;
    const { maxWatchedResources } = state.env.limits;
    const mayBeFull = watched && this.fields.size >= maxWatchedResources && !this.fields.has(WATCH_FIELD + uri);
    if (mayBeFull && watchedUris(this.fields).length >= maxWatchedResources) throw tooManyWatched(maxWatchedResources);
    const stored = this.#set(WATCH_FIELD + uri, watched ? '' : undefined);
    return andThen(stored, () => live.tell(this.key, ['watch', uri, watched]));
  }

  requests(): Requests {
    return this.#keeper.live.requestsOf(this.key);
  }

  backchannel(): Reply {
    return this.#keeper.live.backchannelOf(this.key);
  }

  keepStream(): KeptStream {
    const { live, streams, state } = this.#keeper;
    const id = live.uniqueId();
    const key = streamKey(this.key, id);
    let count = 0;
    // A store that fails must not keep an event from the client that is still there.
    const guarded = (work: () => void) => state.env.guard(work, undefined);
    guarded(() => streams.open(key));
    return {
      firstId: `${id}.0`,
      append(text) {
        guarded(() => streams.append(key, text));
        return `${id}.${++count}`;
      },
      close: (wasDelivered) => guarded(() => streams.close(key, wasDelivered)),
    };
  }

  answer(message: Answer): MaybePromise<boolean> {
    return this.#keeper.live.answer(this.key, message);
  }

  cancel(id: unknown): MaybePromise<void> {
    return this.#keeper.live.cancel(this.key, id);
  }

  wasCancelled(id: RequestId): boolean {
    return this.#keeper.live.wasCancelled(this.key, id);
  }

  finished(id: RequestId): void {
    this.#keeper.live.finished(this.key, id);
  }

  #set(field: string, value: string | undefined): MaybePromise<void> {
    const { sessions } = this.#keeper;
    const marked = this.isStranger ? sessions.set(this.key, this.stamp, STRANGER_FIELD, '') : undefined;
    return andThen(marked, () => sessions.set(this.key, this.stamp, field, value));
  }
}

export function refuseLostSession(exchange: Exchange, id?: RequestId): undefined {
  exchange.refuse(404, 'The session is unknown or has ended. Send initialize to start a new one', id);
}
