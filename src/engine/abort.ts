const watchers = /* @__PURE__ */ new WeakMap<AbortSignal, { callbacks: Set<() => void>; listener(): void }>();

/**
 * Calls back when a signal aborts, and returns a function that stops watching.
 * One listener serves all watchers: a signal shared by many calls would otherwise be slow, and warn of a leak.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  let watcher = watchers.get(signal);
  if (!watcher) {
    const callbacks = new Set<() => void>();
    const listener = (): void => {
      for (const each of callbacks) each();
    };
    watcher = { callbacks, listener };
    watchers.set(signal, watcher);
    signal.addEventListener('abort', listener);
  }
  const { callbacks, listener } = watcher;
  callbacks.add(callback);
  return () => {
    if (!callbacks.delete(callback) || callbacks.size > 0) return;
    watchers.delete(signal);
    signal.removeEventListener('abort', listener);
  };
}
