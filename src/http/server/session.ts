import { andThen, type MaybePromise, noop } from '../../engine/maybe.ts';
import { randomHex } from '../../engine/runtime.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { findRevision } from '../../protocol/revisions.ts';
import type { LogLevel } from '../../protocol/types/index.ts';
import type { SessionFields } from '../../server/shared.ts';
import { tooManyWatched } from '../../server/subscriber.ts';
import { makeTerms, type Origin, type ServerTerms, type Session, supportedRevisions } from '../../server/terms.ts';
import { REVISION_HEADER, SESSION_HEADER } from '../headers.ts';
import type { Exchange } from './exchange.ts';
import { sessionKey, writeSessionId } from './session-id.ts';
import type { Site } from './site.ts';

const LEVEL_FIELD = 'level';
const TERMS_FIELD = 'terms';
/** Marks a session that was a stranger when it first stored something here. */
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

/** A handshake-era session, for the length of one request. */
export class HttpSession implements Session {
  key = '';
  stamp = '';
  fields: SessionFields = NO_FIELDS;
  /** Whether it may have had state that the store knows nothing of. */
  isStranger = false;
  readonly #site: Site;
  readonly #exchange: Exchange;

  constructor(site: Site, exchange: Exchange) {
    this.#site = site;
    this.#exchange = exchange;
  }

  get logLevel(): LogLevel | undefined {
    return this.fields.get(LEVEL_FIELD) as LogLevel | undefined;
  }

  open({ revision, clientCapabilities, clientInfo, origin }: ServerTerms): MaybePromise<void> {
    const site = this.#site;
    // Icons and descriptions are long, and are only of use at the start.
    const info = clientInfo && { name: clientInfo.name, version: clientInfo.version, title: clientInfo.title };
    const json = JSON.stringify([revision.id, clientCapabilities, info]);
    if (json.length > LONGEST_TERMS)
      throw invalidParams(`The client's capabilities take over ${LONGEST_TERMS} characters`);
    const fits = json.length <= LONGEST_TERMS_IN_ID;
    const random = randomHex(site.env.runtime, 16, 'A session');
    const callerId = origin.caller?.id ?? '';
    return andThen(site.sessions.stamp(), (stamp) => {
      const stored = fits ? undefined : site.sessions.set(sessionKey(random, callerId), stamp, TERMS_FIELD, json);
      return andThen(stored, () => {
        const id = writeSessionId(random, callerId, stamp, fits ? json : JSON.stringify([revision.id]));
        this.#exchange.headers.push(SESSION_HEADER, id);
      });
    });
  }

  setLogLevel(level: LogLevel): MaybePromise<void> {
    return this.#set(LEVEL_FIELD, level);
  }

  watch(uri: string, watched: boolean): MaybePromise<void> {
    const { peers, env } = this.#site;
    const { maxWatchedResources } = env.limits;
    const mayBeFull = watched && this.fields.size >= maxWatchedResources && !this.fields.has(WATCH_FIELD + uri);
    if (mayBeFull && watchedUris(this.fields).length >= maxWatchedResources) throw tooManyWatched(maxWatchedResources);
    const stored = this.#set(WATCH_FIELD + uri, watched ? '' : undefined);
    return andThen(stored, () => peers.tell(this.key, ['watch', uri, watched]));
  }

  #set(field: string, value: string | undefined): MaybePromise<void> {
    const { sessions } = this.#site;
    const marked = this.isStranger ? sessions.set(this.key, this.stamp, STRANGER_FIELD, '') : undefined;
    return andThen(marked, () => sessions.set(this.key, this.stamp, field, value));
  }
}

function forgetful(): never {
  throw invalidParams('This server keeps no sessions, so it could not remember that');
}

/** Stands in where the option `sessions` is false. */
export const NO_SESSION: Session = { logLevel: undefined, open: noop, setLogLevel: forgetful, watch: forgetful };

export function refuseLostSession(exchange: Exchange, id?: RequestId): void {
  exchange.refuse(404, 'The session is unknown or has ended. Send initialize to start a new one', id);
}

/** Refuses a request whose version header names a revision that we cannot serve with a handshake. */
export function hasSoundRevision(site: Site, exchange: Exchange, id?: RequestId): boolean {
  const stated = exchange.io.header(REVISION_HEADER);
  if (stated === undefined || findRevision(site.host.withHandshake, stated)) return true;
  const supported = supportedRevisions(site.host).join(', ');
  exchange.refuse(
    400,
    `The revision ${quote(stated)} in ${REVISION_HEADER} is not negotiated. Supported: ${supported}`,
    id,
  );
  return false;
}

/** Goes on under the terms of the session that a request names, or refuses the request. */
export function joinSession(
  site: Site,
  exchange: Exchange,
  origin: Origin,
  id: RequestId | undefined,
  next: (terms: ServerTerms, session: HttpSession) => void,
): void {
  if (!hasSoundRevision(site, exchange, id)) return;
  const sessionId = exchange.io.header(SESSION_HEADER);
  if (sessionId === undefined) {
    exchange.refuse(400, `The request is not negotiated: send initialize first, and then its ${SESSION_HEADER}`, id);
    return;
  }
  const ticket = site.sessionIds.read(sessionId, origin.caller?.id ?? '');
  const revision = ticket && findRevision(site.host.withHandshake, ticket.terms[0]);
  if (!revision) {
    refuseLostSession(exchange, id);
    return;
  }
  const enter = (state: SessionFields | 'ended' | 'unknown'): void => {
    const session = new HttpSession(site, exchange);
    session.key = ticket.key;
    session.stamp = ticket.stamp;
    if (typeof state !== 'string') session.fields = state;
    session.isStranger = state === 'unknown' || session.fields.has(STRANGER_FIELD);
    const terms = ticket.terms.length > 1 ? ticket.terms : JSON.parse(session.fields.get(TERMS_FIELD) ?? 'null');
    if (state === 'ended' || !terms) refuseLostSession(exchange, id);
    else next(makeTerms(site.host, revision, terms[1], terms[2], origin, session), session);
  };
  site.proceed(exchange, site.sessions.load(ticket.key, ticket.stamp), enter, id);
}
