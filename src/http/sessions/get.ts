// The GET of the handshake era: a session's stream of changes, or the rest of a POST's stream.

import { noop } from '../../engine/maybe.ts';
import { errorForPeer } from '../../jsonrpc/errors.ts';
import type { Hooks } from '../../server/hooks.ts';
import type { Exchange } from '../server/exchange.ts';
import type { ChangeOutlet } from './live-sessions.ts';
import { type HttpSession, refuseLostSession, watchedUris } from './session.ts';
import { type SessionKeeper, streamKey } from './session-keeper.ts';

/** The ids of events on a stream of changes start with this. */
const CHANGES = 'changes-';

export function serveGet(keeper: SessionKeeper, exchange: Exchange, session: HttpSession): void {
  const lastEventId = exchange.io.header('last-event-id') || undefined;
  const { logging, resources } = session.terms.serverCapabilities;
  if (lastEventId !== undefined && !lastEventId.startsWith(CHANGES)) resume(keeper, exchange, session, lastEventId);
  // What the client subscribed to elsewhere, or before a restart, would never arrive. A 404 makes it start afresh.
  else if (session.isStranger && (logging || resources?.subscribe)) refuseLostSession(exchange);
  else streamChanges(keeper, exchange, session, lastEventId !== undefined);
}

/** `httpSessions` installs the feature behind this hook. */
function changesOf({ state }: SessionKeeper): NonNullable<Hooks['changes']> {
  return state.dispatcher.hooks.changes as NonNullable<Hooks['changes']>;
}

/** Counts a GET response as a long-lived stream until it ends. Throws if there are too many. */
function keepOpen(
  keeper: SessionKeeper,
  exchange: Exchange,
  { terms }: HttpSession,
  onSilence: () => void,
  onEnd: () => void,
): void {
  const leave = changesOf(keeper).admitStream(terms.peer.caller?.expiresAt, () => exchange.endStream());
  keeper.openStreams.add(exchange);
  exchange.watch(onSilence, () => {
    keeper.openStreams.delete(exchange);
    leave();
    onEnd();
  });
}

function streamChanges(keeper: SessionKeeper, exchange: Exchange, session: HttpSession, isReturning: boolean): void {
  const { live, state } = keeper;
  const { key, stamp, terms } = session;
  const streamId = CHANGES + live.uniqueId();
  let count = 0;
  let stream: ChangeOutlet | undefined;
  // Keeps the session from going idle, and picks up what the bus may have failed to bring.
  const refresh = async (): Promise<void> => {
    try {
      const stored = await keeper.sessions.load(key, stamp);
      if (stored === 'ended' || (stored === 'unknown' && !session.isStranger)) exchange.endStream();
      else if (stored !== 'unknown' && exchange.state !== 'ended') {
        // A resource that was not being watched may have changed meanwhile.
        for (const uri of watchedUris(stored)) if (stream?.watch.watchResource(uri, true)) stream.watch.catchUp(uri);
      }
    } catch (error) {
      // A store that tells peers of its outage has reported that itself.
      if (!errorForPeer(error)) state.env.report(error);
    }
  };
  keepOpen(keeper, exchange, session, refresh, () => {
    stream?.watch.close();
    if (stream) live.removeStream(key, stream);
  });
  if (exchange.state === 'ended') return;

  const outlet = {
    account: exchange.account,
    send: (text: string) => exchange.event(text, `${streamId}.${++count}`),
    backlog: () => exchange.backlog(),
  };
  stream = { ...outlet, watch: changesOf(keeper).watchSession(outlet, terms), end: () => exchange.endStream() };
  live.setStream(key, stream);
  for (const uri of watchedUris(session.fields)) stream.watch.watchResource(uri, true);
  exchange.openStream();
  if (terms.revision.primesStreams) exchange.event('', `${streamId}.0`);
  else exchange.line(':');
  // Changes are only hints to look again, so nothing needs to be kept to make up for those that were missed.
  if (isReturning) stream.watch.catchUp();
  if (keeper.isShared) refresh();
}

function resume(keeper: SessionKeeper, exchange: Exchange, session: HttpSession, lastEventId: string): void {
  const [, streamId, after] = /^([\w-]{1,64})\.(\d{1,15})$/.exec(lastEventId) ?? [];
  if (streamId === undefined) {
    exchange.refuse(400, 'Last-Event-ID is not the id of an event from this server');
    return;
  }
  const { state } = keeper;
  const { limits, memory } = state.env;
  let stopFollowing: (() => void) | undefined;
  keepOpen(keeper, exchange, session, noop, () => stopFollowing?.());
  const following = keeper.streams.follow(streamKey(session.key, streamId), Number(after), {
    event(index, data) {
      const hasRoom =
        exchange.backlog() <= limits.maxUnsentBytes && memory.hasRoom(exchange.account, 'output', data.length);
      // A client that falls this far behind can come back for the rest.
      if (hasRoom) exchange.event(data, `${streamId}.${index}`);
      else exchange.endStream();
    },
    // An empty stream would look like polling, and have the client come back for an answer that will never be there.
    end: () => (exchange.state === 'waiting' ? exchange.respond(204) : exchange.endStream()),
  });
  state.proceed(exchange, following, (stop) => {
    stopFollowing = stop;
    if (!stop) {
      exchange.refuse(
        404,
        'The stream can no longer be resumed from this event (limits.maxReplayBytes, limits.replayLifetime)',
      );
    } else if (exchange.state === 'ended') stop();
    else if (exchange.state === 'waiting') {
      exchange.openStream();
      exchange.line(':');
    }
  });
}
