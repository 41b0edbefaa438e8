import { noop } from '../../../extend.ts';
import type { StoredWebhook, WebhookLeader, WebhookStore } from '../store.ts';

/** Keeps the webhook subscriptions of one event type in this process, which is then always their leader. */
export function memoryWebhooks(leader: WebhookLeader): WebhookStore {
  const all = new Map<string, StoredWebhook>();
  const counts = new Map<string, number>();

  function count(callerId: string, change: number): void {
    const total = (counts.get(callerId) ?? 0) + change;
    if (total > 0) counts.set(callerId, total);
    else counts.delete(callerId);
  }

  return {
    get: (id) => all.get(id),
    put({ record, progress }, quota) {
      const { id, caller } = record;
      const known = all.get(id);
      if (!known) {
        if ((counts.get(caller.id) ?? 0) >= quota.maxSubscriptionsPerCaller) return 'maxSubscriptionsPerCaller';
        if (all.size >= quota.maxSubscriptions) return 'maxSubscriptions';
        count(caller.id, 1);
      }
      all.set(id, { record, progress: known?.progress ?? progress });
      leader.take(id, all.get(id));
      return undefined;
    },
    delete(id, expiresAt) {
      const record = all.get(id)?.record;
      if (!record || record.expiresAt !== (expiresAt ?? record.expiresAt)) return false;
      all.delete(id);
      count(record.caller.id, -1);
      leader.take(id, undefined);
      return true;
    },
    save(id, progress) {
      const record = all.get(id)?.record;
      if (record) all.set(id, { record, progress });
    },
    close: noop,
  };
}
