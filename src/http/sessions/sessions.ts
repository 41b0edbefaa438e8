import { busy } from '../../engine/busy.ts';
import { andThen, type MaybePromise } from '../../engine/maybe.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { findRevision } from '../../protocol/revisions.ts';
import { type BaseServer, dispatcherOf } from '../../server/base-server.ts';
import { replicas } from '../../server/features/replicas.ts';
import { subscriptions } from '../../server/features/subscriptions/subscriptions.ts';
import type { Peer } from '../../server/terms.ts';
import { SESSION_HEADER, STREAM_TYPE } from '../headers.ts';
import type { SessionsFactory } from '../server/endpoint-state.ts';
import type { Exchange } from '../server/exchange.ts';
import type { Sessions } from '../server/session-support.ts';
import { serveGet } from './get.ts';
import { HttpSession, newSession, refuseLostSession } from './session.ts';
import { SessionIds } from './session-id.ts';
import { SessionKeeper } from './session-keeper.ts';

/**
 * The feature that gives handshake-era clients a session on HTTP. Without it they can call, but cannot be asked,
 * notified or cancel. It installs `subscriptions`, whose changes a session's GET stream carries.
 */
export function httpSessions<Context>(server: BaseServer<Context>): void {
  server.install(subscriptions);
  const make: SessionsFactory = (state) => sessionsOf(new SessionKeeper(state, server.install(replicas)));
  dispatcherOf(server).addHooks({ httpSessions: make });
}

function sessionsOf(keeper: SessionKeeper): Sessions {
  const { state, live } = keeper;
  const ids = new SessionIds();

  function join(exchange: Exchange, peer: Peer, id?: RequestId): MaybePromise<HttpSession | undefined> {
    if (!state.hasSoundRevision(exchange, id)) return undefined;
    const sessionId = exchange.io.header(SESSION_HEADER);
    if (sessionId === undefined) {
      exchange.refuse(400, `The request is not negotiated: send initialize first, and then its ${SESSION_HEADER}`, id);
      return undefined;
    }
    const ticket = ids.read(sessionId, peer.caller?.id ?? '');
    const revision = ticket && findRevision(state.dispatcher.withHandshake, ticket.terms[0]);
    if (!revision) return refuseLostSession(exchange, id);
    return andThen(
      keeper.sessions.load(ticket.key, ticket.stamp),
      (stored) => HttpSession.of(keeper, ticket, stored, revision, peer) ?? refuseLostSession(exchange, id),
    );
  }

  function serveDelete(exchange: Exchange, { key, stamp }: HttpSession): void {
    const ended = andThen(keeper.sessions.end(key, stamp), () => live.tell(key, ['end']));
    state.proceed(exchange, ended, () => exchange.respond(204));
  }

  return {
    begin: (exchange) => newSession(keeper, exchange),
    join,
    serve(exchange, peer) {
      const isGet = exchange.io.method === 'GET';
      if (isGet && !exchange.accepts(STREAM_TYPE)) exchange.refuse(406, `Accept must allow ${STREAM_TYPE}`);
      else if (isGet && state.isClosing) exchange.refuse(503, busy('the server is closing'));
      else {
        state.proceed(exchange, join(exchange, peer), (session) => {
          if (session && isGet) serveGet(keeper, exchange, session);
          else if (session) serveDelete(exchange, session);
        });
      }
    },
    windDown: () => live.endStreams(),
    close() {
      for (const exchange of keeper.openStreams) exchange.endStream();
      live.close();
    },
  };
}
