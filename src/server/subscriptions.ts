import { busy } from '../engine/dispatcher.ts';
import { andThen, isThenable, type MaybePromise, noop } from '../engine/maybe.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { overLimit } from '../protocol/errors.ts';
import { ACKNOWLEDGED, LISTEN, LISTS } from '../protocol/methods.ts';
import type { ServerCall } from './call.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import { Subscriber } from './subscriber.ts';

/** The part of a filter's field that is honoured, and the topics that go with it. */
export interface Honoured {
  readonly accepted: unknown;
  readonly topics: readonly string[];
}

/** Reads one field of a `subscriptions/listen` filter. Returning nothing leaves the field out. */
export type FilterField<Context = unknown> = (
  value: unknown,
  call: ServerCall<Context>,
) => MaybePromise<Honoured | undefined>;

/** Counts a long-lived stream, and ends it when its caller's credentials do. Returns how to undo both, once. */
export function admitStream(host: ServerDispatcher, expiresAt: number | undefined, end: () => void): () => void {
  const { limits, runtime, deadlines } = host.env;
  if (host.topics.open >= limits.maxSubscriptions) {
    throw busy(
      overLimit('The number of subscriptions', 'maxSubscriptions', limits.maxSubscriptions),
      'maxSubscriptions',
    );
  }
  host.topics.open++;
  const cancelExpiry = expiresAt === undefined ? noop : deadlines.after(expiresAt - runtime.date(), end);
  return () => {
    host.topics.open--;
    cancelExpiry();
  };
}

/** Serves `subscriptions/listen`. Returns the readers of the filter's fields, for others to add to. */
export function serveSubscriptions(host: ServerDispatcher): Map<string, FilterField> {
  const fields = new Map<string, FilterField>();
  for (const list of LISTS) {
    fields.set(`${list}ListChanged`, (wanted, call) =>
      wanted === true && call.terms.serverCapabilities[list]?.listChanged
        ? { accepted: true, topics: [list] }
        : undefined,
    );
  }
  host.handle(LISTEN, ({ notifications: filter }, call) => {
    if (!isObject(filter)) throw invalidParams('"notifications" must be an object');
    const names = [...fields.keys()].filter((name) => filter[name] != null);
    const parts = names.map((name) => fields.get(name)?.(filter[name], call));
    const settled = parts.some(isThenable) ? Promise.all(parts) : (parts as (Honoured | undefined)[]);
    return andThen(settled, (honoured) => (call.phase === 'over' ? {} : listen(call, names, honoured)));
  });
  return fields;
}

function listen(call: ServerCall, names: string[], honoured: (Honoured | undefined)[]): Promise<JsonObject> {
  const { host, id } = call;
  return new Promise((resolve) => {
    const subscriber = new Subscriber(host.env, host.topics, call.reply, call.terms, id);
    let leave: (() => void) | undefined;
    const end = (): void => {
      subscriber.close();
      leave?.();
      leave = undefined;
      resolve({});
    };
    leave = admitStream(host, call.caller?.expiresAt, end);
    host.keepOpen(call, end);
    const notifications = Object.fromEntries(names.map((name, index) => [name, honoured[index]?.accepted]));
    const paramsJson = `{"notifications":${JSON.stringify(notifications)},"_meta":{${subscriber.idMember}}}`;
    call.emit(ACKNOWLEDGED, { notifications }, paramsJson);
    if (call.phase !== 'over')
      for (const topic of honoured.flatMap((part) => part?.topics ?? [])) subscriber.watch(topic);
  });
}
