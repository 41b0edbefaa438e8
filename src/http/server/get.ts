// The GET of the handshake era: a session's stream of changes, or the rest of a POST's stream.
import { noop } from '../../engine/maybe.ts';
import type { SessionFields } from '../../server/shared.ts';
import { Subscriber } from '../../server/subscriber.ts';
import { admitStream } from '../../server/subscriptions.ts';
import type { ServerTerms } from '../../server/terms.ts';
import { resourceTopic } from '../../server/topics.ts';
import type { Exchange } from './exchange.ts';
import { streamKey } from './post-reply.ts';
import { type HttpSession, refuseLostSession, watchedUris } from './session.ts';
import type { Site } from './site.ts';

/** The ids of events on a stream of changes start with this. */
const CHANGES = 'changes-';

export function serveGet(site: Site, exchange: Exchange, terms: ServerTerms, session: HttpSession): void {
  const lastEventId = exchange.io.header('last-event-id') || undefined;
  const { logging, resources } = terms.serverCapabilities;
  if (lastEventId !== undefined && !lastEventId.startsWith(CHANGES))
    resume(site, exchange, terms, session, lastEventId);
  // What it subscribed to elsewhere, or before a restart, would never arrive, and it would not know.
  else if (session.isStranger && (logging || resources?.subscribe)) refuseLostSession(exchange);
  else streamChanges(site, exchange, terms, session, lastEventId !== undefined);
}

/** Counts a GET response as a long-lived stream until it ends. Throws if there are too many. */
function keepOpen(site: Site, exchange: Exchange, terms: ServerTerms, onSilence: () => void, onEnd: () => void): void {
  const leave = admitStream(site.host, terms.origin.caller?.expiresAt, () => exchange.endStream());
  site.openStreams.add(exchange);
  exchange.watch(onSilence, () => {
    site.openStreams.delete(exchange);
    leave();
    onEnd();
  });
}

function streamChanges(
  site: Site,
  exchange: Exchange,
  terms: ServerTerms,
  session: HttpSession,
  isReturning: boolean,
): void {
  const { peers, host, env } = site;
  const { key, stamp } = session;
  const streamId = CHANGES + site.uniqueId();
  let count = 0;
  const outlet = {
    send: (text: string) => exchange.event(text, `${streamId}.${++count}`),
    backlog: () => exchange.backlog(),
  };
  const subscriber = new Subscriber(env, host.topics, outlet, terms);
  const stream = { subscriber, end: () => exchange.endStream() };
  const watchAll = (fields: SessionFields): void => {
    for (const uri of watchedUris(fields)) subscriber.watch(resourceTopic(uri));
  };
  // Keeps the session from going idle, and picks up what the bus may have failed to bring.
  const refresh = async (): Promise<void> => {
    const state = await site.sessions.load(key, stamp);
    if (state === 'ended' || (state === 'unknown' && !session.isStranger)) stream.end();
    else if (state !== 'unknown' && exchange.state !== 'ended') watchAll(state);
  };
  keepOpen(
    site,
    exchange,
    terms,
    () => void refresh().catch(noop),
    () => {
      subscriber.close();
      const peer = peers.obtain(key);
      if (peer.stream === stream) peer.stream = undefined;
      peers.tidy(key);
    },
  );
  if (exchange.state === 'ended') return;

  // Each message must go to one stream only, so a new one takes over from the last.
  env.guard(() => peers.tell(key, ['replace-stream']), undefined);
  peers.obtain(key).stream = stream;
  subscriber.watchLists();
  watchAll(session.fields);
  exchange.openStream();
  if (terms.revision.primesStreams) exchange.event('', `${streamId}.0`);
  else exchange.line(':');
  // Changes are only hints to look again, so nothing needs to be kept to make up for those that were missed.
  if (isReturning) host.topics.catchUp(subscriber);
  if (host.shared.sessions) refresh().catch(noop);
}

function resume(site: Site, exchange: Exchange, terms: ServerTerms, session: HttpSession, lastEventId: string): void {
  const [, streamId, after] = /^([\w-]{1,64})\.(\d{1,15})$/.exec(lastEventId) ?? [];
  if (streamId === undefined) {
    exchange.refuse(400, 'Last-Event-ID is not the id of an event from this server');
    return;
  }
  const { maxUnsentBytes } = site.env.limits;
  let stopFollowing: (() => void) | undefined;
  keepOpen(site, exchange, terms, noop, () => stopFollowing?.());
  const following = site.streams.follow(streamKey(session.key, streamId), Number(after), {
    // A client that falls this far behind can come back for the rest.
    event: (index, data) =>
      exchange.backlog() > maxUnsentBytes ? exchange.endStream() : exchange.event(data, `${streamId}.${index}`),
    // An empty stream would look like polling, and have the client come back for an answer that will never be there.
    end: () => (exchange.state === 'waiting' ? exchange.respond(204) : exchange.endStream()),
  });
  site.proceed(exchange, following, (stop) => {
    stopFollowing = stop;
    if (!stop)
      exchange.refuse(
        404,
        'The stream can no longer be resumed from this event (limits.maxReplayBytes, limits.replayLifetime)',
      );
    else if (exchange.state === 'ended') stop();
    else if (exchange.state === 'waiting') {
      exchange.openStream();
      exchange.line(':');
    }
  });
}
