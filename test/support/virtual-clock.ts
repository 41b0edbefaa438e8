/** Lets every promise that can settle without a timer do so. */
export const settle = () => new Promise<void>((resolve) => setImmediate(resolve));

/** A clock for the `runtime` option. Time passes only in `advance`. */
export function virtualClock() {
  const epoch = Date.UTC(2030, 0, 1);
  const timers = new Set<{ due: number; callback: () => void }>();
  let now = 1000;
  return {
    runtime: {
      now: () => now,
      date: () => epoch + now,
      setTimeout(callback: () => void, ms: number) {
        const timer = { due: now + ms, callback };
        timers.add(timer);
        return timer;
      },
      clearTimeout: (timer: any) => void timers.delete(timer),
    },
    /** How many timers are set. */
    get timers() {
      return timers.size;
    },
    async advance(ms: number) {
      const end = now + ms;
      for (;;) {
        await settle();
        const [next] = [...timers].filter(({ due }) => due <= end).sort((a, b) => a.due - b.due);
        if (!next) break;
        timers.delete(next);
        now = next.due;
        next.callback();
      }
      now = end;
    },
  };
}
