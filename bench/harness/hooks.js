/** The `trace` option of a setup: a hook that reads each event, as the cheapest real one would. */
export function traceOption({ trace }) {
  const counts = new Map();
  return trace ? { trace: ({ method }) => void counts.set(method, (counts.get(method) ?? 0) + 1) } : {};
}

/** Installs the setup's middlewares, each of which only passes the call on. */
export function useMiddlewares(target, { middlewares = 0 }) {
  for (let n = 0; n < middlewares; n++) target.use((_call, next) => next());
}
