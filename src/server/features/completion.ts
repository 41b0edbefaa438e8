import { andThen } from '../../engine/maybe.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../../jsonrpc/messages.ts';
import { COMPLETE } from '../../protocol/methods.ts';
import type { CompleteParams } from '../../protocol/types/index.ts';
import { type BaseServer, dispatcherOf } from '../base-server.ts';
import type { ServerCall } from '../call.ts';
import type { CompletableSettings } from './settings.ts';

/** The most that the specification allows. */
const MAX_VALUES = 100;

/** The feature that serves `completion/complete` from the `complete` settings of prompts and resource templates. */
export function completion<Context>(server: BaseServer<Context>): void {
  const dispatcher = dispatcherOf(server);
  const settingsOf = (ref: unknown, call: ServerCall, mustExist: boolean): CompletableSettings | undefined => {
    const { type, name, uri } = (ref ?? {}) as JsonObject;
    const { completablePrompt, completableResource } = dispatcher.hooks;
    return type === 'ref/prompt'
      ? completablePrompt?.(name, call, mustExist)
      : completableResource?.(uri, call, mustExist);
  };
  dispatcher.addresses(COMPLETE, (call) => ({ settings: settingsOf(call.params.ref, call, false) }));
  dispatcher.offer(COMPLETE, (params, call) => {
    const { ref, argument, context } = params as Partial<CompleteParams>;
    if (ref?.type !== 'ref/prompt' && ref?.type !== 'ref/resource')
      throw invalidParams('ref.type must be ref/prompt or ref/resource');
    const value = argument?.value ?? '';
    if (typeof argument?.name !== 'string' || typeof value !== 'string') {
      throw invalidParams('"argument" needs a name and a value');
    }
    const { complete = {} } = settingsOf(ref, call, true) ?? {};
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
