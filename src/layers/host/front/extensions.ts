// What the bridge must know of extensions in order to pass them on: their mirrored subjects, streams and subscriptions.
import { ExactNumber, isObject } from '../../../extend.ts';
import {
  type Change,
  defineMethod,
  type JsonObject,
  type Method,
  type Server,
  type ServerCall,
} from '../../../index.ts';
import { CALL_TOOL, LISTEN, LISTS, META_STREAM } from '../methods.ts';
import type { Party } from '../party.ts';
import type { BridgedConnection } from '../servers/bridged.ts';
import type { Connection, Mirroring } from '../servers/connection.ts';

const NAME_HEADER = 'mcp-name';
const TASK_METHODS = ['tasks/get', 'tasks/update', 'tasks/cancel'];
export const EVENT_STREAM = 'events/stream';
export const EVENT_METHODS: readonly string[] = ['events/poll', EVENT_STREAM, 'events/subscribe', 'events/unsubscribe'];
/** The fields of a listen filter that the engine serves itself. */
const OWN_FIELDS = ['resourceSubscriptions', ...LISTS.map((list) => `${list}ListChanged`)];
/** Clients choose the names of fields, and each that a server has accepted is kept for good. */
const MAX_FIELDS = 256;

/** The methods of published extensions of which HTTP mirrors something in headers. They are the server's to gate. */
export function mirroredMethods(): Method[] {
  return [
    ...TASK_METHODS.map((method) => defineMethod({ method, subject: 'taskId' })),
    ...EVENT_METHODS.map((method) =>
      defineMethod({ method, subject: 'name', mirrorsArguments: true, subscription: method === EVENT_STREAM }),
    ),
  ];
}

/**
 * What the bridge's client needs for the mirrored headers of a request: the schema of an event's arguments, or the
 * subject of a method that it does not know, which goes on as it came for the server to check.
 */
export async function mirroringOf(call: ServerCall, connection: BridgedConnection, party: Party): Promise<Mirroring> {
  const { method, params } = call;
  if (EVENT_METHODS.includes(method))
    return { inputSchema: await connection.inputSchemaOf('events', `${params.name}`, party) };
  const subject = call.header(NAME_HEADER);
  const isKnown = method === CALL_TOOL || method in call.negotiation.methods;
  return subject === undefined || isKnown ? {} : { headers: { [NAME_HEADER]: subject } };
}

/** Forwards a stream of events. Like any subscription, it ends when the bridge closes or its caller's credentials expire. */
export function whileOpen(
  call: ServerCall,
  party: Party,
  forward: (party: Party) => Promise<JsonObject>,
): Promise<JsonObject> {
  const controller = new AbortController();
  const { signal } = controller;
  call.keepOpen(() => controller.abort());
  return forward({ ...party, parent: undefined, signal }).catch((error) =>
    signal.aborted ? {} : Promise.reject(error),
  );
}

/** A notification's params, or a result, that names the bridge's request as its stream, made to name the client's. */
export function withStreamId(body: JsonObject, { id }: ServerCall): JsonObject {
  if (!isObject(body._meta) || body._meta[META_STREAM] === undefined) return body;
  return { ...body, _meta: { ...body._meta, [META_STREAM]: typeof id === 'bigint' ? new ExactNumber(`${id}`) : id } };
}

/** Passes on the fields of a `subscriptions/listen` filter that belong to extensions, such as `taskIds`. */
export function forwardFilters(server: Server, connectionOf: (call: ServerCall) => Connection): void {
  const fields = new Set<string>();
  const accepted = new WeakMap<ServerCall, JsonObject>();

  const listen = async (call: ServerCall, filter: JsonObject, connection: Connection, next: () => unknown) => {
    // What comes before the client has its acknowledgement is kept until it has.
    let early: Change[] | undefined = [];
    const tell = ({ method, params }: Change) => call.notify(method, withStreamId(params, call));
    const subscription = await (await connection.open())
      .listen(filter, (change) => (early ? early.push(change) : tell(change)))
      .catch(() => undefined);
    if (!subscription) return next();
    try {
      accepted.set(call, subscription.accepted);
      for (const field of Object.keys(filter).filter((each) => subscription.accepted[each] != null)) {
        if (fields.has(field) || fields.size >= MAX_FIELDS) continue;
        fields.add(field);
        server.subscribable(field, (_, each) => {
          const value = accepted.get(each)?.[field];
          return value == null ? undefined : { accepted: value, topics: [] };
        });
      }
      const listening = next();
      for (const change of early) tell(change);
      early = undefined;
      return await Promise.race([listening, subscription.closed.then(() => ({}))]);
    } finally {
      await subscription.close();
    }
  };

  server.use((call, next) => {
    const { notifications } = call.params;
    const foreign =
      call.method === LISTEN && isObject(notifications)
        ? Object.entries(notifications).filter(([field]) => !OWN_FIELDS.includes(field))
        : [];
    if (foreign.length === 0) return next();
    const connection = connectionOf(call);
    return connection.attend({}, () =>
      listen(call, Object.fromEntries(foreign), connection, next),
    ) as Promise<JsonObject>;
  });
}
