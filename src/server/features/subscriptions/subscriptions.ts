import { busyAtLimit } from '../../../engine/busy.ts';
import { noop } from '../../../engine/maybe.ts';
import type { JsonObject } from '../../../jsonrpc/messages.ts';
import { LISTS, type ListName } from '../../../protocol/methods.ts';
import { type BaseServer, dispatcherOf } from '../../base-server.ts';
import { replicas } from '../replicas.ts';
import { type FilterField, serveListen } from './listen.ts';
import { Subscriber } from './subscriber.ts';
import { type Audience, resourceTopic, Topics, type Watcher } from './topics.ts';
import { serveResourceWatching } from './watch-resources.ts';

/** What the feature `subscriptions` gives. */
export interface Subscriptions<Context = unknown> {
  /** Tells the clients that watch a resource that it has changed. With `to`, only some callers on this replica. */
  resourceUpdated(uri: string, options?: { to?: Audience }): void;

  /** Tells the clients that a list has changed. Adding and removing do so by themselves. `to` is as above. */
  listChanged(list: ListName, options?: { to?: Audience }): void;

  /** Lets clients put a field of an extension in their `subscriptions/listen` filter. */
  subscribable(field: string, read: FilterField<Context>): void;

  /** Calls back when a resource gets its first watcher on this replica, and when it loses its last. */
  onWatch(listener: (uri: string, watched: boolean) => void): void;

  /** Like {@link onWatch}, for each single subscription, pipe or GET stream that starts or stops watching a resource. */
  onWatcher(listener: (uri: string, watched: boolean, watcher: Watcher) => void): void;

  /** Notifies the subscribers of a topic, on every replica unless `local`. One that is behind gets only the latest. */
  publish(topic: string, method: string, params?: JsonObject, options?: { local?: boolean }): void;
}

/** The feature that tells clients of changes: through `subscriptions/listen`, or on a session's pipe or GET stream. */
export function subscriptions<Context>(server: BaseServer<Context>): Subscriptions<Context> {
  const dispatcher = dispatcherOf(server);
  const { env } = dispatcher;
  const topics = new Topics(env, server.install(replicas));
  const fields = serveListen(dispatcher, topics).set('resourceSubscriptions', serveResourceWatching(dispatcher));
  let openStreams = 0;

  dispatcher.addHooks({
    changes: {
      listChanged: (list) => topics.changed(list),
      isHeard: (list) => topics.isHeard(list),
      watchSession(outlet, terms) {
        const subscriber = new Subscriber(env, topics, outlet, terms);
        // A peer with a handshake hears of every list whose changes were declared to it.
        for (const list of LISTS) if (terms.serverCapabilities[list]?.listChanged) subscriber.watch(list);
        return subscriber;
      },
      admitStream(expiresAt, end) {
        const { maxSubscriptions: limit } = env.limits;
        if (openStreams >= limit) throw busyAtLimit('The number of subscriptions', 'maxSubscriptions', limit);
        openStreams++;
        const cancelExpiry = expiresAt === undefined ? noop : env.deadlines.after(expiresAt - env.runtime.date(), end);
        return () => {
          openStreams--;
          cancelExpiry();
        };
      },
    },
  });

  return {
    resourceUpdated: (uri, options) => topics.changed(resourceTopic(uri), options?.to),
    listChanged: (list, options) => topics.changed(list, options?.to),
    subscribable: (field, read) => void fields.set(field, read as FilterField),
    onWatch: (listener) => topics.onWatch((uri, watched, _, isOnly) => isOnly && listener(uri, watched)),
    onWatcher: (listener) => topics.onWatch((uri, watched, watcher) => listener(uri, watched, watcher)),
    publish: (topic, method, params, options) => topics.publish(topic, method, params, options?.local),
  };
}
