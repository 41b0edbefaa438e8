import { newQuickJSWASMModule } from 'quickjs-emscripten';

/** A neutral platform has no default for the fields that name a package's main file. */
export const NEUTRAL = { platform: 'neutral', mainFields: ['module', 'main'] };

const MEMORY_LIMIT = 16 * 1024 * 1024;
/** QuickJS runs on its host's stack, and its default limit lies beyond the end of Node's. This one allows 740 calls. */
const STACK_LIMIT = 128 * 1024;

/** A bare QuickJS: no global is added to it. */
export async function openQuickJs() {
  const runtime = (await newQuickJSWASMModule()).newRuntime();
  runtime.setMemoryLimit(MEMORY_LIMIT);
  runtime.setMaxStackSize(STACK_LIMIT);
  const context = runtime.newContext();

  /** Runs promise jobs until there are none, and takes the value that a result has by then. */
  function settle(result) {
    const handle = context.unwrapResult(result);
    context.unwrapResult(runtime.executePendingJobs());
    const state = context.getPromiseState(handle);
    if (state.type === 'pending') throw new Error('QuickJS has run out of jobs, and the promise is still pending');
    return context.unwrapResult(state);
  }

  /** A function of the host's, with JSON for its arguments and its result. */
  const lend = (callback) =>
    context.newFunction('host', (json) => {
      return context.newString(JSON.stringify(callback(...JSON.parse(context.getString(json))) ?? null));
    });

  return {
    /** Evaluates a module. Returns a function that calls one of its exports, with JSON values and lent functions. */
    load(code) {
      const exports = settle(context.evalCode(code, 'main.js', { type: 'module' }));
      const parse = settle(context.evalCode('JSON.parse'));
      const wrap = settle(context.evalCode('(host) => (...args) => JSON.parse(host(JSON.stringify(args)))'));
      const call = (callee, ...args) => settle(context.callFunction(callee, context.undefined, ...args));
      const pass = (value) =>
        typeof value === 'function' ? call(wrap, lend(value)) : call(parse, context.newString(JSON.stringify(value)));
      return (name, ...args) => context.dump(call(context.getProp(exports, name), ...args.map(pass)));
    },
  };
}
