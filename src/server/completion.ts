import { andThen } from '../engine/maybe.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import type { CompleteParams } from '../protocol/types/index.ts';
import type { Catalog, Entry } from './catalog.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import type { Prompts } from './prompts.ts';
import type { Resources } from './resources.ts';

const COMPLETE = 'completion/complete';
/** The most that the specification allows. */
const MAX_VALUES = 100;

/** Serves `completion/complete` from the `complete` settings of prompts and resource templates. */
export function serveCompletion(host: ServerDispatcher, prompts: Prompts, resources: Resources): void {
  const target = (ref: unknown): [catalog: Catalog<Entry>, kind: string, key: unknown] => {
    const { type, name, uri } = (ref ?? {}) as JsonObject;
    if (type === 'ref/prompt') return [prompts.catalog, 'prompt', name];
    return [resources.fixed.get(uri) ? resources.fixed : resources.templates, 'resource template', uri];
  };
  host.subjects.set(COMPLETE, (call) => {
    const [catalog, , key] = target(call.params.ref);
    return catalog.find(key, call)?.settings;
  });
  host.defaults.set(COMPLETE, (params, call) => {
    const { ref, argument, context } = params as Partial<CompleteParams>;
    if (ref?.type !== 'ref/prompt' && ref?.type !== 'ref/resource')
      throw invalidParams('ref.type must be ref/prompt or ref/resource');
    const value = argument?.value ?? '';
    if (typeof argument?.name !== 'string' || typeof value !== 'string') {
      throw invalidParams('"argument" needs a name and a value');
    }
    const [catalog, kind, key] = target(ref);
    const { complete = {} } = catalog.require(kind, key, call).settings;
    const completer = (Object.hasOwn(complete, argument.name) && complete[argument.name]) || [];
    const others = Object.entries(isObject(context?.arguments) ? context.arguments : {});
    const values =
      typeof completer === 'function'
        ? completer(value, Object.fromEntries(others.filter(([, other]) => typeof other === 'string')), call)
        : completer.filter((choice) => choice.toLowerCase().startsWith(value.toLowerCase()));
    return andThen(values, (all) => ({
      completion: { values: all.slice(0, MAX_VALUES), total: all.length, hasMore: all.length > MAX_VALUES },
    }));
  });
}
