import type { JsonObject, Side } from '../../core.ts';
import { isObject, messageOf, printable } from '../../extend.ts';
import { stringifyJson, tryParseJson } from './bigint-json.ts';
import { Captures } from './captures.ts';
import { closest, type Mismatch } from './match.ts';
import { fill, type Pattern } from './pattern.ts';
import type { Recorded } from './recording.ts';
import type { Observer, Subject, SubjectChannel } from './subject.ts';
import { parseTranscript, type Step, type Transcript } from './transcript.ts';
import { type Timers, Waiter } from './waiter.ts';

/** How a transcript is replayed. */
export interface ReplayOptions {
  /** Milliseconds to wait for each expected line. The default is 5,000. */
  timeout?: number | undefined;
  /** Milliseconds that count as silence, at a `silence` line and at the end. The default is 50. */
  quiet?: number | undefined;
  /** Methods whose notifications are passed over, such as `notifications/message`. */
  ignore?: readonly string[] | undefined;
  /** In place of the global timers. */
  runtime?: Timers | undefined;
}

/** One way in which a subject departed from a transcript. */
export interface Difference extends Mismatch {
  /** After `missing` (nothing came) and `failed` (a line could not be carried out), the replay stops. */
  readonly kind: 'mismatch' | 'unexpected' | 'missing' | 'failed';
  readonly line: number;
  /** All of this in one line that is safe to print. */
  readonly message: string;
}

/** The outcome of a replay. */
export interface Report {
  readonly ok: boolean;
  readonly differences: readonly Difference[];
  /** What really crossed the wire. */
  readonly exchange: readonly Recorded[];
}

/**
 * Plays the other role of a transcript to a subject, and compares what the subject does with its own role's lines.
 * A difference does not throw. A transcript that cannot be read, or is not for this role, does.
 *
 * @example const { differences } = await replay(text, serverSubject(server));
 */
export async function replay(
  source: Transcript | string,
  subject: Subject,
  options: ReplayOptions = {},
): Promise<Report> {
  const transcript = typeof source === 'string' ? parseTranscript(source) : source;
  if (!transcript.against.includes(subject.role)) {
    throw new TypeError(`${transcript.name} cannot be replayed against a ${subject.role}: see its "against" line`);
  }
  const playback = new Playback(transcript, subject.role, options);
  const channel = await subject.open(playback);
  try {
    return await playback.play(channel);
  } finally {
    await channel.close?.();
  }
}

/** What a subject has produced that no line has taken yet. `value` is the text itself where that is not JSON. */
type Inbox = { readonly text: string; readonly value: unknown }[];

class Playback implements Observer {
  readonly #transcript: Transcript;
  readonly #role: Side;
  readonly #options: ReplayOptions;
  readonly #waiter: Waiter;
  readonly #messages: Inbox = [];
  readonly #events: Inbox = [];
  readonly #exchange: Recorded[] = [];
  readonly #differences: Difference[] = [];
  readonly #captures = new Captures();
  #ended: string | undefined;

  constructor(transcript: Transcript, role: Side, options: ReplayOptions) {
    this.#transcript = transcript;
    this.#role = role;
    this.#options = options;
    this.#waiter = new Waiter(options.runtime);
  }

  // These are fields, so that a subject may hand them on as callbacks.
  readonly message = (text: string): void => {
    const parsed = tryParseJson(text);
    this.#exchange.push({ from: this.#role, text });
    if (isObject(parsed) && parsed.id === undefined && this.#options.ignore?.includes(parsed.method as string)) return;
    this.#messages.push({ text, value: parsed === undefined ? text : parsed });
    this.#waiter.wake();
  };

  readonly event = (value: JsonObject): void => {
    this.#events.push({ text: '', value });
    this.#waiter.wake();
  };

  readonly end = (reason: string): void => {
    this.#ended ??= reason;
    this.#waiter.wake();
  };

  async play(channel: SubjectChannel): Promise<Report> {
    const isDriven = this.#role === 'client' && channel.act !== undefined;
    const steps = this.#transcript.steps.filter(({ type }) => isDriven || (type !== 'do' && type !== 'got'));
    if (isDriven && !steps.some(({ type }) => type === 'do')) {
      throw new TypeError(`${this.#transcript.name} has no "do" line, so this client would never write anything`);
    }
    const last: Step = { type: 'silence', line: steps.at(-1)?.line ?? 1, group: undefined };
    /** For each group and inbox, how many of its lines are still to be matched. */
    const open = new Map<string, number>();
    const keyOf = (step: Step) => `${step.group ?? step.line} ${step.type === 'got'}`;
    for (const step of steps) if (this.#isExpected(step)) open.set(keyOf(step), (open.get(keyOf(step)) ?? 0) + 1);

    for (const step of [...steps, last]) {
      if (step.type === 'silence') await this.#expectSilence(step);
      else if (this.#isExpected(step)) {
        const reach = open.get(keyOf(step)) as number;
        open.set(keyOf(step), reach - 1);
        if (!(await this.#expect(step, reach))) break;
      } else if (!(await this.#perform(step, channel))) break;
    }
    return { ok: this.#differences.length === 0, differences: this.#differences, exchange: [...this.#exchange] };
  }

  #isExpected(step: Step): boolean {
    return step.type === 'got' || ('from' in step && step.from === this.#role);
  }

  async #perform(step: Exclude<Step, { type: 'silence' }>, channel: SubjectChannel): Promise<boolean> {
    const value = step.type === 'raw' ? step.text : fill(step.pattern, this.#captures);
    const fail = (error: unknown): false => {
      this.#note('failed', step, { path: [], expected: value, actual: undefined }, messageOf(error));
      return false;
    };
    try {
      if ('from' in step) {
        const text = step.type === 'raw' ? step.text : stringifyJson(value);
        this.#exchange.push({ from: step.from, text });
        await channel.send(text);
      } else {
        // An action may finish only after later lines, so it is not waited for. If it fails, the replay ends then.
        Promise.resolve(channel.act?.(value as JsonObject)).catch((error) => {
          fail(error);
          this.end(`the action on line ${step.line} failed`);
        });
      }
      return true;
    } catch (error) {
      return fail(error);
    }
  }

  /** `reach` is how many of the subject's next messages the line may match: one, unless it is under `any order`. */
  async #expect(step: Exclude<Step, { type: 'silence' }>, reach: number): Promise<boolean> {
    const inbox = step.type === 'got' ? this.#events : this.#messages;
    const pattern: Pattern = step.type === 'raw' ? { type: 'value', value: step.text } : step.pattern;
    const choose = () => {
      const values = inbox.slice(0, reach).map(({ text, value }) => (step.type === 'raw' ? text : value));
      return values.length > 0 ? closest(pattern, values, this.#captures) : undefined;
    };
    const { timeout = 5000 } = this.#options;
    const isDecided = () => this.#ended !== undefined || inbox.length >= reach || choose()?.mismatches.length === 0;
    await this.#waiter.until(isDecided, timeout);

    const best = choose();
    // While some messages of an `any order` group have not come, one with another id or method may be meant for a
    // later line. Then this line's message is missing, rather than wrong.
    if (!best || (inbox.length < reach && best.mismatches.some(({ path }) => /^(id|method)$/.test(path.join())))) {
      const expected = fill(pattern, this.#captures);
      const why = this.#ended ?? `nothing came within ${timeout} ms`;
      this.#note('missing', step, { path: [], expected, actual: undefined }, `expected ${show(expected)}, but ${why}`);
      return false;
    }
    const [taken] = inbox.splice(best.index, 1);
    best.captures.keep();
    for (const mismatch of best.mismatches) {
      const { path, expected, actual } = mismatch;
      const where = path.length > 0 ? ` at ${path.join('.')} of ${show(taken?.value)}` : '';
      this.#note('mismatch', step, mismatch, `expected ${show(expected)}, got ${show(actual)}${where}`);
    }
    return true;
  }

  async #expectSilence(step: Step): Promise<void> {
    const isBroken = () => this.#ended !== undefined || this.#messages.length + this.#events.length > 0;
    await this.#waiter.until(isBroken, this.#options.quiet ?? 50);
    for (const { value: actual } of [...this.#messages.splice(0), ...this.#events.splice(0)]) {
      this.#note(
        'unexpected',
        step,
        { path: [], expected: undefined, actual },
        `expected silence, got ${show(actual)}`,
      );
    }
  }

  #note(kind: Difference['kind'], { line }: Step, mismatch: Mismatch, what: string): void {
    const message = printable(`${this.#transcript.name}:${line}: ${what}`).replaceAll('\n', '\\n');
    this.#differences.push({ kind, line, ...mismatch, message });
  }
}

const SHOWN_LENGTH = 300;

function show(value: unknown): string {
  if (value === undefined) return 'nothing';
  try {
    const text = stringifyJson(value);
    return text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}…` : text;
  } catch {
    return 'a value that is nested too deeply to show';
  }
}
