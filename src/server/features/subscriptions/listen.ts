import { jobOf } from '../../../engine/call.ts';
import { andThen, isThenable, type MaybePromise } from '../../../engine/maybe.ts';
import { Charge } from '../../../engine/memory.ts';
import { invalidParams } from '../../../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../../../jsonrpc/messages.ts';
import { ACKNOWLEDGED, LISTEN, LISTS } from '../../../protocol/methods.ts';
import type { ServerCall } from '../../call.ts';
import type { ServerDispatcher } from '../../dispatcher.ts';
import type { ServerJob } from '../../job.ts';
import { Subscriber } from './subscriber.ts';
import type { Topics } from './topics.ts';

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

/** What a subscriber takes for each topic, beside the topic's name. */
const TOPIC_OVERHEAD = 256;

/** Serves `subscriptions/listen`. Returns the readers of the filter's fields, for others to add to. */
export function serveListen(dispatcher: ServerDispatcher, topics: Topics): Map<string, FilterField> {
  const fields = new Map<string, FilterField>();
  for (const list of LISTS) {
    fields.set(`${list}ListChanged`, (wanted, call) =>
      wanted === true && jobOf(call).terms.serverCapabilities[list]?.listChanged
        ? { accepted: true, topics: [list] }
        : undefined,
    );
  }

  const listen = (call: ServerCall, names: string[], honoured: (Honoured | undefined)[]): Promise<JsonObject> =>
    new Promise((resolve) => {
      const job = jobOf<ServerJob>(call);
      const { env, reply } = job;
      const watched = honoured.flatMap((part) => part?.topics ?? []);
      const subscriber = new Subscriber(env, topics, reply, job.terms, job.id);
      const charge = new Charge(env.memory, reply.account, 'watching');
      const refusal = env.memory.refusal(reply.account, 'watching', watched.length * TOPIC_OVERHEAD);
      if (refusal) throw refusal;
      call.keepOpen(() => {
        subscriber.close();
        charge.set(0);
        resolve({});
      });
      call.notify(ACKNOWLEDGED, {
        notifications: Object.fromEntries(names.map((name, index) => [name, honoured[index]?.accepted])),
      });
      if (job.isOver) return;
      charge.set(watched.length * TOPIC_OVERHEAD);
      for (const topic of watched) subscriber.watch(topic);
    });

  dispatcher.handle(LISTEN, ({ notifications: filter }, call) => {
    if (!isObject(filter)) throw invalidParams('"notifications" must be an object');
    const names = [...fields.keys()].filter((name) => filter[name] != null);
    const parts = names.map((name) => fields.get(name)?.(filter[name], call));
    const settled = parts.some(isThenable) ? Promise.all(parts) : (parts as (Honoured | undefined)[]);
    return andThen(settled, (honoured) => (call.aborted ? {} : listen(call, names, honoured)));
  });
  return fields;
}
