import { setTimeout as sleep } from 'node:timers/promises';

/** The bytes that this process really holds. The second collection takes what finalizers have let go of. */
export async function liveBytes() {
  globalThis.gc();
  await sleep(20);
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
