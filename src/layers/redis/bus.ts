import type { Bus } from '../../core.ts';
import { type Link, randomId } from './link.ts';

/** A bus on Redis's publish and subscribe. Each message starts with its sender's id; one with nothing more is a gap. */
export function redisBus(link: Link): Bus {
  const self = randomId();
  const subscribers = new Set<{ onMessage(text: string): void; onGap(): void }>();
  let hasFailed = false;

  async function send(text: string): Promise<void> {
    try {
      await link.send(['PUBLISH', link.channel, link.message('bus', self + text)]);
    } catch (error) {
      hasFailed = true;
      throw error;
    }
  }

  function tellGap(): void {
    for (const { onGap } of subscribers) onGap();
  }

  link.listen('bus', (message) => {
    if (message.startsWith(self)) return;
    if (message.length === self.length) tellGap();
    else for (const { onMessage } of subscribers) onMessage(message.slice(self.length + 1));
  });
  link.onGap.add(tellGap);
  // Replicas that never lost Redis cannot know that this one had something to say while it did.
  link.onBeat.add(() => {
    if (!hasFailed) return;
    hasFailed = false;
    send('').catch(() => undefined);
  });

  return {
    publish: (text) => send(` ${text}`),
    subscribe(onMessage, onGap) {
      const subscriber = { onMessage, onGap };
      subscribers.add(subscriber);
      return () => void subscribers.delete(subscriber);
    },
  };
}
