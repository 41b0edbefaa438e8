// What the bridge must know of extensions in order to pass them on: their mirrored subjects, streams and subscriptions.
import { ExactNumber, isObject } from '../../../extend.ts';
import {
  type Change,
  defineMethod,
  ErrorCode,
  type JsonObject,
  type Method,
  RpcError,
  type Server,
  type ServerCall,
} from '../../../index.ts';
import { mirroredHeaders } from '../../../node/index.ts';
import { CALL_TOOL, LISTEN, LISTS, META_STREAM } from '../methods.ts';
import type { Party } from '../party.ts';
import type { BridgedConnection } from '../servers/bridged.ts';
import type { Connection } from '../servers/connection.ts';

const NAME_HEADER = 'mcp-name';
const SUBJECTS = {
  taskId: ['tasks/get', 'tasks/update', 'tasks/cancel'],
  name: ['events/poll', 'events/stream', 'events/subscribe', 'events/unsubscribe'],
};
/** The fields of a listen filter that the engine serves itself. */
const OWN_FIELDS = ['resourceSubscriptions', ...LISTS.map((list) => `${list}ListChanged`)];
/** Clients choose the names of fields, and each that a server has accepted is kept for good. */
const MAX_FIELDS = 256;

/** The methods of published extensions whose subject HTTP mirrors in `Mcp-Name`. They are the server's to gate. */
export function mirroredMethods(): Method[] {
  return Object.entries(SUBJECTS).flatMap(([subject, methods]) =>
    methods.map((method) => defineMethod({ method, subject })),
  );
}

/**
 * The mirrored headers that the bridge's client cannot work out by itself: the subject of a method that it does not
 * know, which goes on as it came for the server to check, and the arguments of an event, which are checked here.
 */
export async function mirroredFor(
  call: ServerCall,
  connection: BridgedConnection,
  party: Party,
): Promise<Record<string, string> | undefined> {
  const { method, params } = call;
  if (!SUBJECTS.name.includes(method)) {
    const subject = call.header(NAME_HEADER);
    return subject === undefined || method === CALL_TOOL || method in call.negotiation.methods
      ? undefined
      : { [NAME_HEADER]: subject };
  }
  const schema = await connection.inputSchemaOf('events', `${params.name}`, party);
  const mirrored = Object.entries(mirroredHeaders(method, params, schema)).filter(([name]) =>
    name.startsWith('mcp-param-'),
  );
  const [wrong] =
    mirrored.find(([name, value]) => call.header('mcp-method') !== undefined && call.header(name) !== value) ?? [];
  if (wrong) throw new RpcError(ErrorCode.HeaderMismatch, `The header ${wrong} disagrees with the body`);
  return Object.fromEntries(mirrored);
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
