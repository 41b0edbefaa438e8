// Concurrency limits. A call takes its server's slot and its tenant's together, so it holds neither while it waits.
import { onAbort, timerDelay } from '../../../extend.ts';
import { McpError } from '../../../index.ts';
import { refusal } from '../failure.ts';
import { type Party, signalOf } from '../party.ts';

interface Waiter {
  readonly needs: readonly Slots[];
  /** Where it waits: on one that was full when it was last looked at. */
  queue: Slots;
  admit(): void;
}

/** The calls in flight for one server or one tenant. */
export class Slots {
  used = 0;
  limit: number;
  readonly waiting = new Set<Waiter>();

  constructor(limit: number) {
    this.limit = limit;
  }
}

const isFull = (slots: Slots): boolean => slots.used >= slots.limit;

/** Takes one slot of each. Gives a promise only if it has to wait, first come first served. */
export function take(
  needs: readonly Slots[],
  maxWaiting: number,
  timeout: number,
  party: Party,
): Promise<void> | undefined {
  const queue = needs.find(isFull);
  if (!queue) {
    for (const slots of needs) slots.used++;
    return undefined;
  }
  const signal = signalOf(party);
  const tooBusy = () => refusal('concurrency', `Too many calls at once: the limit is ${queue.limit}`, 'retry');
  const cancelled = () => new McpError('cancelled', 'not-sent', 'The call was cancelled');
  if (queue.waiting.size >= maxWaiting) throw tooBusy();
  if (signal?.aborted) throw cancelled();
  return new Promise((resolve, reject) => {
    const leave = (error?: Error): void => {
      waiter.queue.waiting.delete(waiter);
      clearTimeout(timer);
      stopWatching?.();
      if (error) reject(error);
      else resolve();
    };
    const waiter: Waiter = { needs, queue, admit: leave };
    const timer = setTimeout(() => leave(tooBusy()), timerDelay(timeout));
    const stopWatching = signal && onAbort(signal, () => leave(cancelled()));
    queue.waiting.add(waiter);
  });
}

/** Gives back what {@link take} took, and lets in those who wait for it. */
export function giveBack(held: readonly Slots[]): void {
  for (const slots of held) slots.used--;
  for (const slots of held) admitWaiting(slots);
}

export function admitWaiting(slots: Slots): void {
  for (const waiter of slots.waiting) {
    if (isFull(slots)) break;
    slots.waiting.delete(waiter);
    const other = waiter.needs.find(isFull);
    if (other) {
      waiter.queue = other;
      other.waiting.add(waiter);
      continue;
    }
    for (const needed of waiter.needs) needed.used++;
    waiter.admit();
  }
}
