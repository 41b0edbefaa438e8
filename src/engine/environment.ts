import { decode } from '../jsonrpc/codec.ts';
import { errorForPeer, INTERNAL_ERROR } from '../jsonrpc/errors.ts';
import type { Decoded, ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import type { NumberReader } from '../jsonrpc/read-exact.ts';
import { printable } from '../jsonrpc/text.ts';
import type { ValidatorOption } from '../protocol/compile.ts';
import type { ErrorKind } from '../protocol/errors.ts';
import { findRoundedId } from '../protocol/meta.ts';
import { PROGRESS } from '../protocol/methods.ts';
import { pinRevisions, type Revision, type RevisionId } from '../protocol/revisions.ts';
import type { Formats } from '../protocol/schema.ts';
import { Deadlines } from './deadlines.ts';
import { defaultLimits, type Limits, withLimits } from './limits.ts';
import { isThenable, noop } from './maybe.ts';
import { type Account, MemoryBudget } from './memory.ts';
import { type Runtime, resolveRuntime } from './runtime.ts';

/** One finished request, or one notification. */
export interface TraceEvent {
  /** Whether the request or notification came in or went out. */
  readonly direction: 'in' | 'out';
  readonly method: string;
  /** Absent for a notification. */
  readonly id: RequestId | undefined;
  readonly revision: RevisionId;
  readonly durationMs: number;
  /** `tool-error` is a result with `isError`; `protocol` is a JSON-RPC error. */
  readonly outcome: 'ok' | 'tool-error' | 'input-required' | ErrorKind;
  readonly code?: number | undefined;
  /** Only with `tracePayloads`. */
  readonly params?: unknown;
  readonly result?: unknown;
}

/** Where a local failure happened. The peer was given only the reference. */
export interface ErrorContext {
  readonly method?: string;
  readonly reference?: string;
}

/** The options that servers and clients share. */
export interface EngineOptions {
  /** The revisions to speak. The default is all. */
  revisions?: readonly RevisionId[];
  limits?: Partial<Limits>;
  /** Checks JSON Schemas. `mcp-keel` has one built in; `false` leaves them unchecked. */
  validator?: ValidatorOption;
  /** Checks for the JSON Schema keyword `format`, which is otherwise ignored. */
  formats?: Formats | undefined;
  /** For a proxy: `exactNumbers` of `mcp-keel/extend` keeps every digit of the numbers that pass through. */
  numbers?: NumberReader | undefined;
  runtime?: Partial<Runtime>;
  /** Gets the failures that no caller can be given. The default writes them to the console's error stream. */
  onError?(error: unknown, context: ErrorContext): void;
  trace?(event: TraceEvent): void;
  /** Adds params and results to trace events. */
  tracePayloads?: boolean;
}

/** What every part of one server or client shares: its limits, its clock and its hooks. */
export class Environment {
  readonly revisions: readonly Revision[];
  readonly limits: Limits;
  readonly runtime: Runtime;
  readonly deadlines: Deadlines;
  readonly memory: MemoryBudget;
  readonly validator: ValidatorOption;
  readonly tracing: boolean;
  readonly #options: EngineOptions;
  readonly #restoreDigits: ((parsed: unknown, text: string) => unknown) | undefined;

  constructor(options: EngineOptions) {
    this.revisions = pinRevisions(options.revisions);
    this.limits = withLimits(defaultLimits(), options.limits);
    this.runtime = resolveRuntime(options.runtime);
    this.deadlines = new Deadlines(this.runtime);
    this.memory = new MemoryBudget(this.limits);
    this.validator = fitValidator(options);
    this.tracing = options.trace !== undefined;
    this.#options = options;
    const { numbers } = options;
    // The engine itself compares the figures of a progress report, so those stay plain numbers.
    this.#restoreDigits =
      numbers && ((parsed, text) => (parsed as JsonObject).method === PROGRESS || numbers.restore(parsed, text));
  }

  /** Reads a peer's message within the limits. It never throws. */
  decode(text: string, account: Account): Decoded | Decoded[] {
    return this.memory.refuseUnread(account, text) ?? decode(text, this.limits, findRoundedId, this.#restoreDigits);
  }

  /** Parses JSON that the engine has kept or sealed, with numbers as they arrived. */
  parse<Value = JsonObject>(json: string): Value {
    const { numbers } = this.#options;
    return numbers ? (numbers.restore(JSON.parse(json), json) as Value) : JSON.parse(json);
  }

  report(error: unknown, context: ErrorContext = {}): void {
    try {
      const outcome: unknown = (this.#options.onError ?? printError)(error, context);
      if (isThenable(outcome)) outcome.then(noop, noop);
    } catch {
      // There is nowhere left to report to.
    }
  }

  /** Runs a user's callback so that its failure, now or later, is reported and disturbs nothing. */
  guard<T>(callback: (value: T) => unknown, value: T): unknown {
    try {
      return this.unawaited(callback(value));
    } catch (error) {
      this.report(error);
      return undefined;
    }
  }

  /** Takes what a callback returned that nobody waits for. If that is a promise, its rejection is reported. */
  unawaited<T>(outcome: T): T {
    if (isThenable(outcome)) outcome.then(noop, (error) => this.report(error));
    return outcome;
  }

  /** What the peer is told of an exception. One that is not meant for it is reported, under a shared reference. */
  errorFor(exception: unknown, method?: string): ErrorObject {
    const intended = errorForPeer(exception);
    if (intended) return intended;
    // The reference only joins two logs, so it need not be unguessable.
    const reference = Math.random().toString(36).slice(2, 10);
    this.report(exception, { method, reference });
    return { code: INTERNAL_ERROR, message: `Internal error (reference ${reference})`, data: { reference } };
  }

  /** Call only while `tracing`. `subject` is the request or notification, and `result` its result, if any. */
  trace(
    direction: 'in' | 'out',
    subject: { method: string; id?: RequestId | undefined; params?: unknown; startedAt?: number },
    revision: Revision,
    outcome: TraceEvent['outcome'] = 'ok',
    code?: number,
    result?: unknown,
  ): void {
    const { method, id, params, startedAt } = subject;
    const durationMs = startedAt === undefined ? 0 : this.runtime.now() - startedAt;
    const { isError, resultType } = (result ?? {}) as { isError?: unknown; resultType?: unknown };
    if (isError === true) outcome = 'tool-error';
    else if (resultType === 'input_required') outcome = 'input-required';
    const event: TraceEvent = { direction, method, id, revision: revision.id, durationMs, outcome, code };
    const { trace = noop, tracePayloads } = this.#options;
    this.guard(trace, tracePayloads ? { ...event, params, result } : event);
  }
}

/** The validator with the user's formats. It sees the nearest double of an exact number, since it knows no other kind. */
function fitValidator({ validator, numbers, formats }: EngineOptions): ValidatorOption {
  for (const [name, check] of Object.entries(formats ?? {})) {
    if (typeof check !== 'function' && !(check instanceof RegExp))
      throw new TypeError(`formats.${name} must be a function or a RegExp`);
  }
  if (!validator || !(numbers || formats)) return validator;
  const plain = (value: unknown) => (numbers ? numbers.approximate(value) : value);
  return {
    compile(schema, options) {
      const check = validator.compile(plain(schema) as JsonObject, { ...options, formats });
      return (value) => check(plain(value));
    },
  };
}

function printError(error: unknown, { method, reference }: ErrorContext): void {
  const where = [method && JSON.stringify(method), reference && `reference ${reference}`].filter(Boolean).join(', ');
  let detail = '';
  for (let cause = error, depth = 0; depth === 0 || (cause !== undefined && depth < 4); depth++) {
    const { stack = '', cause: next } = (cause ?? {}) as Error;
    // A message may quote a peer, which must not be able to forge log lines. Only stack frames get lines of their own.
    const summary = String(cause);
    const frames = stack.startsWith(summary) ? stack.slice(summary.length) : '';
    detail += `${depth > 0 ? '\ncaused by ' : ''}${summary.replaceAll('\n', '\\n')}${frames}`;
    cause = next;
  }
  globalThis.console?.error(printable(`mcp-keel${where && ` (${where})`}: ${detail}`));
}
