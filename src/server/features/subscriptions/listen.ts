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

  const listen = (job: ServerJob, names: string[], honoured: (Honoured | undefined)[]): Promise<JsonObject> =>
    new Promise((resolve) => {
      const { env, reply } = job;
      const watched = honoured.flatMap((part) => part?.topics ?? []);
      const subscriber = new Subscriber(env, topics, reply, job.terms, job.id);
      const charge = new Charge(env.memory, reply.account, 'watching');
      let leave: (() => void) | undefined;
      const end = (): void => {
        subscriber.close();
        charge.set(0);
        leave?.();
        leave = undefined;
        resolve({});
      };
      leave = dispatcher.hooks.changes?.admitStream(job.terms.peer.caller?.expiresAt, end);
      const refusal = charge.grow(watched.length * TOPIC_OVERHEAD);
      if (refusal) {
        leave?.();
        throw refusal;
      }
      job.keepOpen(end);
      const notifications = Object.fromEntries(names.map((name, index) => [name, honoured[index]?.accepted]));
      const paramsJson = `{"notifications":${JSON.stringify(notifications)},"_meta":{${subscriber.idMember}}}`;
      job.emit(ACKNOWLEDGED, { notifications }, paramsJson);
      if (!job.isOver) for (const topic of watched) subscriber.watch(topic);
    });

  dispatcher.handle(LISTEN, ({ notifications: filter }, call) => {
    if (!isObject(filter)) throw invalidParams('"notifications" must be an object');
    const job = jobOf<ServerJob>(call);
    const names = [...fields.keys()].filter((name) => filter[name] != null);
    const parts = names.map((name) => fields.get(name)?.(filter[name], call));
    const settled = parts.some(isThenable) ? Promise.all(parts) : (parts as (Honoured | undefined)[]);
    return andThen(settled, (honoured) => (job.isOver ? {} : listen(job, names, honoured)));
  });
  return fields;
}
