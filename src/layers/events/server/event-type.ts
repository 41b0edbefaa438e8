import {
  type BaseServer,
  type Caller,
  type CompiledSchema,
  type JsonObject,
  type MaybePromise,
  type ParamHeader,
  RpcError,
  type Schema,
  type Verdict,
} from '../../../core.ts';
import {
  andThen,
  busy,
  describeIssues,
  exceedsBytes,
  invalidParams,
  isObject,
  isThenable,
  paramHeaders,
  quote,
  stringifyExact,
} from '../../../extend.ts';
import { checkOptions } from '../../auth/common/index.ts';
import { type DeliveryMode, type EventDescriptor, EventsErrorCode } from '../protocol.ts';
import type { EventLog } from './log.ts';
import type { EmitOptions, EventDefinition, EventSettings, EventSubscriber } from './options.ts';

/** What all the event types of a server have in common. */
export interface Surroundings {
  readonly server: Pick<BaseServer, 'compile' | 'report'>;
  readonly modes: readonly DeliveryMode[];
  readonly maxEventBytes: number;
  readonly recheckMs: number;
  openLog(name: string): EventLog;
}

const DEFINITION_KINDS = {
  name: 'string',
  title: 'string',
  description: 'string',
  inputSchema: 'any',
  payloadSchema: 'any',
  delivery: 'array',
  _meta: 'object',
} as const;
const SETTING_KINDS = { visible: 'function', scopes: 'array', authorize: 'function', match: 'function' } as const;
const NO_ARGUMENTS = { type: 'object', properties: {}, additionalProperties: false };
const EMIT_KINDS = { eventId: 'string', timestamp: 'any', _meta: 'object' } as const;

export function unknownEvent(name: unknown): RpcError {
  return new RpcError(EventsErrorCode.NotFound, `Unknown event type ${quote(name)}`, { kind: 'event' });
}

/** One kind of event: what it looks like, who may have it, and its log. */
export class EventType {
  readonly descriptor: EventDescriptor;
  readonly settings: EventSettings;
  readonly paramHeaders: readonly ParamHeader[];
  readonly log: EventLog;
  readonly recheckMs: number;
  /** How to end each stream, for when the event type goes away. */
  readonly streams = new Set<(reason?: RpcError) => void>();
  /** Why it is no longer served: the author has removed it, or this replica is shutting down. */
  end: 'removed' | 'closed' | undefined;
  readonly #surroundings: Surroundings;
  readonly #label: string;
  readonly #input: CompiledSchema | undefined;
  readonly #payload: CompiledSchema;

  constructor(definition: EventDefinition, settings: EventSettings, surroundings: Surroundings) {
    const { name, inputSchema, payloadSchema, delivery = surroundings.modes } = definition;
    const label = `the event type ${quote(name)}`;
    checkOptions(`the definition of ${label}`, definition, DEFINITION_KINDS);
    checkOptions(
      label,
      Object.fromEntries(Object.entries(settings).filter(([key]) => !key.includes('/'))),
      SETTING_KINDS,
    );
    if (!name || !payloadSchema) throw new TypeError('An event type needs a name and a payloadSchema');
    if (inputSchema && !settings.match) {
      throw new TypeError(`Give ${label} the setting match. Without it, every subscriber would get every event`);
    }
    if (delivery.length === 0 || !delivery.every((mode) => surroundings.modes.includes(mode))) {
      throw new TypeError(`The delivery of ${label} must be some of this server's: ${surroundings.modes.join(', ')}`);
    }
    const compile = (schema: Schema, part: string, side: 'input' | 'output') => {
      const compiled = surroundings.server.compile(schema, `The ${part} of ${label}`, side);
      const json = { type: 'object', ...compiled.json() };
      if (json.type !== 'object') throw new TypeError(`The ${part} of ${label} must have the type "object"`);
      return { compiled, json };
    };
    const input = inputSchema && compile(inputSchema, 'inputSchema', 'input');
    const payload = compile(payloadSchema, 'payloadSchema', 'output');
    const listed = { inputSchema: input?.json ?? NO_ARGUMENTS, payloadSchema: payload.json };
    this.descriptor = JSON.parse(JSON.stringify({ ...definition, delivery, ...listed }));
    this.settings = settings;
    this.paramHeaders = paramHeaders(listed.inputSchema);
    this.recheckMs = surroundings.recheckMs;
    this.#surroundings = surroundings;
    this.#label = label;
    this.#input = input?.compiled;
    this.#payload = payload.compiled;
    this.log = surroundings.openLog(name);
  }

  emit(data: unknown, options?: EmitOptions): MaybePromise<void> {
    if (this.end) throw new TypeError(`Nothing can be emitted, since ${this.#label} is no longer served`);
    if (options) checkOptions('emit', options, EMIT_KINDS);
    return andThen(this.#payload.validateOutgoing(data), (verdict) => this.log.append(this.#jsonOf(verdict, options)));
  }

  /** A shutdown is answered with "busy", since "unknown" would end a subscription that another replica can serve. */
  requireServed(): void {
    if (this.end === 'closed') throw busy('the server is shutting down');
    if (this.end) throw unknownEvent(this.descriptor.name);
  }

  /** Checks a subscription's arguments, and that its caller may have them. */
  admit(args: JsonObject, caller: Caller | undefined): MaybePromise<EventSubscriber> {
    const [stray] = this.#input ? [] : Object.keys(args);
    if (stray !== undefined) throw invalidParams(`${quote(stray)} is no argument of ${this.#label}, which takes none`);
    return andThen(this.#input?.validate(args) ?? { value: args }, (verdict) => {
      if (verdict.issues)
        throw invalidParams(`Invalid arguments for ${this.#label}: ${describeIssues(verdict.issues)}`);
      const subscriber = { arguments: verdict.value as JsonObject, caller };
      return andThen(this.authorize(subscriber), () => subscriber);
    });
  }

  /** Throws unless the author's rule lets a subscriber in. */
  authorize(subscriber: EventSubscriber): MaybePromise<void> {
    if (!this.settings.authorize) return undefined;
    return andThen(this.settings.authorize(subscriber), (verdict) => {
      if (verdict === true) return;
      throw new RpcError(EventsErrorCode.Forbidden, `The caller may not have ${this.#label} with these arguments`);
    });
  }

  /** A rule that fails lets nothing through. */
  matches(data: JsonObject, subscriber: EventSubscriber): boolean {
    if (!this.settings.match) return true;
    try {
      const verdict: unknown = this.settings.match(data, subscriber);
      if (!isThenable(verdict)) return verdict === true;
      verdict.then(undefined, (error) => this.report(error));
      throw new TypeError(`The setting match of ${this.#label} must not be async. Use authorize for what has to wait`);
    } catch (error) {
      this.report(error);
      return false;
    }
  }

  report(error: unknown): void {
    this.#surroundings.server.report(error);
  }

  #jsonOf(verdict: Verdict<unknown>, { eventId, timestamp, _meta }: EmitOptions = {}): string {
    if (verdict.issues || !isObject(verdict.value)) {
      const fault = verdict.issues ? describeIssues(verdict.issues) : 'it must be an object';
      throw new TypeError(`The data breaks the payloadSchema of ${this.#label}: ${fault}`);
    }
    const time = timestamp === undefined ? new Date() : new Date(timestamp);
    if (Number.isNaN(time.getTime())) throw new TypeError(`The timestamp ${quote(`${timestamp}`)} is not a time`);
    if (eventId === '') throw new TypeError('An eventId must not be empty');
    const json = stringifyExact({
      eventId: eventId ?? crypto.randomUUID(),
      name: this.descriptor.name,
      timestamp: time.toISOString(),
      data: verdict.value,
      _meta,
    });
    const { maxEventBytes } = this.#surroundings;
    if (!exceedsBytes(json, maxEventBytes)) return json;
    throw new RangeError(`An event of ${this.#label} is over the limit of ${maxEventBytes} (maxEventBytes)`);
  }
}
