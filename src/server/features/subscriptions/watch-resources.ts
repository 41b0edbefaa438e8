// Which resources a client may watch, in either era.
import { jobOf } from '../../../engine/call.ts';
import { invalidParams } from '../../../jsonrpc/errors.ts';
import { checkedUri, resourceNotFound, tooManyWatched } from '../../../protocol/errors.ts';
import { LISTEN, READ_RESOURCE } from '../../../protocol/methods.ts';
import type { SubscriptionFilter } from '../../../protocol/types/index.ts';
import type { ServerCall } from '../../call.ts';
import type { ServerDispatcher } from '../../dispatcher.ts';
import type { ServerJob } from '../../job.ts';
import { requireScopes } from '../access.ts';
import type { FilterField } from './listen.ts';
import { resourceTopic } from './topics.ts';

/** A watched URI is kept for as long as its session, so it cannot be as long as a message. */
const LONGEST_WATCHED_URI = 8192;

/** Serves `resources/subscribe` and `unsubscribe`. Returns the reader of a filter's `resourceSubscriptions`. */
export function serveResourceWatching(dispatcher: ServerDispatcher): FilterField {
  const { maxWatchedResources } = dispatcher.env.limits;
  const settingsOf = (uri: unknown, call: ServerCall) => dispatcher.hooks.resourceSettings?.(uri, call);
  const mayWatch = (uri: string, call: ServerCall): boolean => {
    if (uri.length > LONGEST_WATCHED_URI)
      throw invalidParams(`A watched URI has ${LONGEST_WATCHED_URI} characters at most`);
    const settings = settingsOf(uri, call);
    if (settings) requireScopes(settings, call);
    // Where a handler of the user's does the reading, we cannot know what exists.
    return settings !== undefined || !dispatcher.isBuiltIn(READ_RESOURCE);
  };

  for (const watched of [true, false]) {
    dispatcher.handle(watched ? 'resources/subscribe' : 'resources/unsubscribe', (params, call) => {
      const uri = checkedUri(params.uri);
      if (watched && !mayWatch(uri, call)) throw resourceNotFound(uri);
      return jobOf<ServerJob>(call).terms.session?.watch(uri, watched);
    });
  }
  dispatcher.addresses('resources/subscribe', (call) => ({ settings: settingsOf(call.params.uri, call) }));
  // A subscription needs the scopes of all that it watches.
  dispatcher.addresses(LISTEN, (call) => {
    const uris = (call.params.notifications as SubscriptionFilter | null)?.resourceSubscriptions;
    const some = Array.isArray(uris) ? uris.slice(0, maxWatchedResources) : [];
    return { settings: { scopes: [...new Set(some.flatMap((uri) => settingsOf(uri, call)?.scopes ?? []))] } };
  });

  // What cannot be watched is left out of the acknowledgement.
  return (uris, call) => {
    if (!Array.isArray(uris)) throw invalidParams('resourceSubscriptions must be an array');
    if (uris.length > maxWatchedResources) throw tooManyWatched(maxWatchedResources);
    if (!jobOf(call).terms.serverCapabilities.resources?.subscribe) return undefined;
    const accepted = uris.map(checkedUri).filter((uri) => mayWatch(uri, call));
    return { accepted, topics: accepted.map(resourceTopic) };
  };
}
