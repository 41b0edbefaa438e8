import type { AuditRecord } from '../../../layers/host/index.ts';

interface Spread {
  p50: number;
  p99: number;
  max: number;
}

/** The figures of some calls. */
export interface Figures {
  calls: number;
  /** By class, and by rule. */
  failures: Record<string, number>;
  refusals: Record<string, number>;
  latencyMs: Spread | undefined;
  resultBytes: Spread | undefined;
}

/** Gathers the calls of one tool. */
export class Usage {
  #calls = 0;
  readonly #failures = new Map<string, number>();
  readonly #refusals = new Map<string, number>();
  readonly #latencies: number[] = [];
  readonly #sizes: number[] = [];

  add({ outcome, code = 'unknown', latencyMs, resultBytes }: AuditRecord): void {
    const count = (counts: Map<string, number>, key: string) => counts.set(key, (counts.get(key) ?? 0) + 1);
    this.#calls++;
    // A refusal takes no time, and would make the tool look fast.
    if (outcome === 'policy') return void count(this.#refusals, code);
    // Its host ended before the call did, so nothing more is known of it.
    if (outcome === 'started') return void count(this.#failures, 'unfinished');
    if (outcome !== 'ok') count(this.#failures, outcome);
    this.#latencies.push(latencyMs);
    if (resultBytes !== undefined) this.#sizes.push(resultBytes);
  }

  figures(): Figures {
    return {
      calls: this.#calls,
      failures: Object.fromEntries(this.#failures),
      refusals: Object.fromEntries(this.#refusals),
      latencyMs: spread(this.#latencies),
      resultBytes: spread(this.#sizes),
    };
  }
}

/** By nearest rank, so each figure is one that occurred. */
function spread(values: readonly number[]): Spread | undefined {
  const sorted = Float64Array.from(values).sort();
  const at = (share: number) => sorted[Math.ceil(sorted.length * share) - 1] as number;
  return sorted.length > 0 ? { p50: at(0.5), p99: at(0.99), max: at(1) } : undefined;
}
