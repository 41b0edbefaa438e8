// Sums up audit records, for each tool and perhaps for each tenant or owner.
import { type AuditRecord, type Lock, lastChangeOf } from '../../../layers/host/index.ts';
import { type Figures, Usage } from './usage.ts';
import type { Window } from './window.ts';

export const GROUPINGS = ['tenant', 'owner'] as const;
export type Grouping = (typeof GROUPINGS)[number];

interface LastChange {
  time: string;
  action: string;
  reason?: string | undefined;
}

/** One tool, or its part in one group. */
export interface Row extends Figures, Partial<Record<Grouping, string>> {
  name: string;
  lastChange: LastChange | undefined;
}

const OPERATOR_METHOD = 'host/';

export class Tally {
  /** Records that are no call of a tool, and calls outside the window. */
  otherRecords = 0;
  readonly #window: Window;
  readonly #by: Grouping | undefined;
  readonly #lock: Lock | undefined;
  /** Each pinned tool, with its owner. */
  readonly #owners = new Map<string, string | undefined>();
  /** By group, and then by tool. */
  readonly #usages = new Map<string, Map<string, Usage>>();
  readonly #changes = new Map<string, LastChange>();
  /** The calls of whose two records only one has been read. Rotated files may be given in any order. */
  readonly #halves = new Map<string, AuditRecord | undefined>();

  constructor(window: Window, by: Grouping | undefined, lock: Lock | undefined) {
    this.#window = window;
    this.#by = by;
    this.#lock = lock;
    for (const [id, { owner }] of Object.entries(lock?.tools ?? {})) {
      const name = id.slice(0, id.lastIndexOf('@'));
      this.#owners.set(name, this.#owners.get(name) ?? owner);
    }
  }

  add(record: AuditRecord): void {
    const { method, name, time, reason, callId } = record;
    if (method.startsWith(OPERATOR_METHOD) && name && time > (this.#changes.get(name)?.time ?? ''))
      this.#changes.set(name, { time, action: method.slice(OPERATOR_METHOD.length), reason });
    // A replay is the host's own comparison of two versions, and nobody's use of the tool.
    if (method !== 'tools/call' || record.replay || this.#isOutside(time)) return void this.otherRecords++;
    const isStart = record.outcome === 'started';
    if ((isStart || record.started) && !this.#halves.delete(callId))
      this.#halves.set(callId, isStart ? record : undefined);
    if (!isStart) this.#count(record);
  }

  /** Call it once, after the last record. `unused` are the pinned tools that no call reached. */
  finish(): { tools: Row[]; unused: string[] | undefined } {
    for (const start of this.#halves.values()) if (start) this.#count(start);
    const by = this.#by;
    const tools = [...this.#usages.keys()].sort().flatMap((group) =>
      [...(this.#usages.get(group) ?? [])]
        .map(
          ([name, usage]): Row => ({
            ...(by && { [by]: group }),
            name,
            ...usage.figures(),
            lastChange: this.lastChangeOf(name),
          }),
        )
        .sort((a, b) => b.calls - a.calls || (a.name < b.name ? -1 : 1)),
    );
    const used = new Set(tools.filter(({ latencyMs }) => latencyMs).map(({ name }) => name));
    return { tools, unused: this.#lock && [...this.#owners.keys()].filter((name) => !used.has(name)).sort() };
  }

  /** In the lock or in the audit, within the window or not. */
  lastChangeOf(name: string): LastChange | undefined {
    const [locked, audited] = [this.#lock && lastChangeOf(this.#lock, name), this.#changes.get(name)];
    return (audited?.time ?? '') > (locked?.time ?? '') ? audited : locked;
  }

  ownerOf(name: string): string {
    return this.#owners.get(name) ?? '(no owner)';
  }

  #isOutside(time: string): boolean {
    const { since, until } = this.#window;
    if (since === -Infinity && until === Infinity) return false;
    const began = Date.parse(time);
    return !(began >= since && began < until);
  }

  #count(record: AuditRecord): void {
    const name = record.name || '(no name)';
    const group = this.#by === 'tenant' ? (record.tenant ?? '(no tenant)') : this.#by ? this.ownerOf(name) : '';
    const usages = this.#usages.get(group) ?? new Map<string, Usage>();
    const usage = usages.get(name) ?? new Usage();
    this.#usages.set(group, usages.set(name, usage));
    usage.add(record);
  }
}
