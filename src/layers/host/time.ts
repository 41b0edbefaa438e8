/** `setTimeout`, but a delay too long for it, such as `Infinity`, never ends. */
export function later(ms: number, callback: () => void): NodeJS.Timeout | undefined {
  return ms < 2 ** 31 ? setTimeout(callback, ms) : undefined;
}

/** Waits for a promise, but no longer than this. */
export async function within(ms: number, promise: Promise<unknown> | undefined): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<void>((resolve) => {
    timer = later(ms, resolve);
  });
  await Promise.race([promise, timeUp]).finally(() => clearTimeout(timer));
}
