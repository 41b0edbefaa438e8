import { busy, busyAtLimit } from '../../engine/busy.ts';
import { noop } from '../../engine/maybe.ts';
import { NO_REPLY } from '../../engine/reply.ts';
import { randomHex } from '../../engine/runtime.ts';
import type { Revision } from '../../protocol/revisions.ts';
import { type BaseServer, dispatcherOf } from '../../server/base-server.ts';
import { subscriptions } from '../../server/features/subscriptions/subscriptions.ts';
import { type Link, linkTo } from '../../server/link.ts';
import { makeTerms, type Peer } from '../../server/terms.ts';
import type { EndpointState } from '../server/endpoint-state.ts';
import type { Exchange } from '../server/exchange.ts';
import type { HttpIo } from '../server/io.ts';
import { isAuthorized } from '../server/post.ts';
import type { OldSse } from '../server/session-support.ts';

const CONNECTION_IN_QUERY = /[?&]sseConnection=([\da-f]{32})/;

/**
 * The feature that serves the HTTP+SSE transport of 2024-11-05 beside Streamable HTTP, at the same URL. `Server` does
 * not have it. A connection lives in the process that took its GET, so replicas need sticky routing for it.
 *
 * @example server.install(oldSse);
 */
export function oldSse<Context>(server: BaseServer<Context>): void {
  server.install(subscriptions);
  dispatcherOf(server).addHooks({ oldSse: (state: EndpointState) => connectionsOf(server as BaseServer, state) });
}

/** Each connection is a pipe: one GET stream carries all that the server writes, and each POST brings one message. */
function connectionsOf(server: BaseServer, state: EndpointState): OldSse {
  const { env, dispatcher, workload } = state;
  const connections = new Map<string, { readonly link: Link; readonly peer: Peer; readonly stream: Exchange }>();
  const nameIn = (io: HttpIo) => CONNECTION_IN_QUERY.exec(io.query ?? '')?.[1];

  function open(exchange: Exchange, peer: Peer): void {
    if (state.isClosing) throw busy('the server is closing');
    const { caller, context } = peer;
    const name = randomHex(env.runtime, 16, 'The HTTP+SSE transport');
    const leave = dispatcher.admitStream(caller?.expiresAt, () => exchange.endStream());
    const link = linkTo(server, (text) => exchange.event(text), {
      caller,
      context,
      checksScopes: true,
      account: exchange.account,
    });
    connections.set(name, { link, peer, stream: exchange });
    workload.countLeaving(1);
    link.closed.then(() => {
      connections.delete(name);
      leave();
      exchange.endStream();
      workload.countLeaving(-1);
    });
    exchange.watch(noop, () => link.abort());
    exchange.openStream();
    // The client's query is kept, as it may hold a key that a proxy asks for.
    const { path, query } = exchange.io;
    exchange.line(`event: endpoint\ndata: ${path}${query ? `${query}&` : '?'}sseConnection=${name}`);
  }

  function post(_: unknown, exchange: Exchange, peer: Peer, text: string): void {
    const connection = connections.get(nameIn(exchange.io) as string);
    if (!connection || connection.peer.caller?.id !== peer.caller?.id) {
      exchange.refuse(404, 'The connection is unknown or has ended. Open a new one with GET');
      return;
    }
    if (connection.stream.backlog() > env.limits.maxUnsentBytes) {
      exchange.refuse(503, busyAtLimit('The output that is not read yet', 'maxUnsentBytes', env.limits.maxUnsentBytes));
      return;
    }
    // The guard sees each message, with the credentials of this POST, as it does on Streamable HTTP.
    const terms = makeTerms(dispatcher, env.revisions.at(-1) as Revision, {}, undefined, peer);
    for (const message of state.guard?.authorize ? [env.decode(text, exchange.account)].flat() : []) {
      if (
        'method' in message &&
        !isAuthorized({ state, exchange }, dispatcher.createJob(message, terms, NO_REPLY, '').call)
      )
        return;
    }
    exchange.respond(202);
    connection.link.receive(text);
  }

  return {
    open,
    post,
    claims: (io) => nameIn(io) !== undefined,
    windDown() {
      for (const { link } of connections.values()) link.close();
    },
  };
}
