import { INVALID_REQUEST, overLimit, PARSE_ERROR } from './errors.ts';
import { exactIntegers, isRounded } from './exact-integers.ts';
import { stringifyExact } from './exact-number.ts';
import type { Decoded, ErrorObject, InvalidMessage, JsonObject, Message, RequestId } from './messages.ts';
import { isObject } from './messages.ts';
import { nestsDeeperThan } from './nesting.ts';
import { salvage, tooLarge } from './salvage.ts';
import { exceedsBytes } from './text.ts';

/** Bounds on what {@link decode} accepts. */
export interface DecodeLimits {
  readonly maxMessageBytes: number;
  readonly maxDepth: number;
  readonly maxBatchLength: number;
}

export const DEFAULT_DECODE_LIMITS: DecodeLimits = { maxMessageBytes: 33_554_432, maxDepth: 512, maxBatchLength: 1024 };

const LONG_TEXT = 1_048_576;

/** Finds an id inside `params` that parsing has rounded, and gives the path to it. */
type RoundedIdFinder = (method: string, params: JsonObject) => string[] | undefined;

/**
 * Reads one message, or a batch as an array. It never throws: bad input comes back with the type `invalid`.
 *
 * @example decode('{"jsonrpc":"2.0","id":1,"method":"ping"}') // { type: 'request', id: 1, method: 'ping' }
 */
export function decode(
  text: string,
  limits: DecodeLimits = DEFAULT_DECODE_LIMITS,
  findRoundedId?: RoundedIdFinder,
  restoreDigits?: (parsed: unknown, text: string) => unknown,
): Decoded | Decoded[] {
  if (exceedsBytes(text, limits.maxMessageBytes)) return tooLarge(limits.maxMessageBytes, text, text);
  // Parsing 32 MiB of opening brackets would take seconds and gigabytes, so long text is measured first.
  const isLong = text.length > LONG_TEXT;
  if (isLong && nestsDeeperThan(text, limits.maxDepth)) {
    return { ...salvage(passed(undefined, 'maxDepth', limits.maxDepth, false).error, text, text), option: 'maxDepth' };
  }
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return salvage({ code: PARSE_ERROR, message: 'The message is not valid JSON' }, text, '');
  }
  // Each level takes two characters, so short text cannot be too deep.
  const maxDepth = !isLong && text.length > 2 * limits.maxDepth ? limits.maxDepth : 0;
  if (!Array.isArray(value)) {
    if (hasRoundedId(value, findRoundedId)) restoreIds([value], `[${text}]`, findRoundedId);
    const message = classify(value, maxDepth);
    if (message.type !== 'invalid') restoreDigits?.(value, text);
    return message;
  }
  if (value.length === 0) return invalid(undefined, 'A batch must not be empty');
  if (value.length > limits.maxBatchLength) return passed(undefined, 'maxBatchLength', limits.maxBatchLength, false);
  if (value.some((item) => hasRoundedId(item, findRoundedId))) restoreIds(value, text, findRoundedId);
  const batch = value.map((item) => classify(item, maxDepth));
  // What nests too deeply must not be walked.
  if (!batch.some((message) => 'option' in message)) restoreDigits?.(value, text);
  return batch;
}

function classify(value: unknown, maxDepth: number): Decoded {
  if (!isObject(value)) return invalid(undefined, 'A message must be a JSON object');
  const { method, params, result, error } = value;
  const id = isRequestId(value.id) ? value.id : undefined;
  const isResponse = method == null && (result !== undefined || error !== undefined);
  if (maxDepth > 0 && isDeeperThan(value, maxDepth)) return passed(id, 'maxDepth', maxDepth, isResponse);

  if (isResponse) {
    if (error == null) {
      return id === undefined ? invalid(id, 'A result needs an id', true) : { type: 'result', id, result };
    }
    if (isObject(error) && Number.isFinite(error.code)) {
      if (typeof error.message !== 'string') error.message = `Error ${error.code}`;
      return { type: 'error', id, error: error as unknown as ErrorObject };
    }
    return invalid(id, '"error" must be an object with a numeric code', true);
  }

  if (typeof method !== 'string') return invalid(id, '"method" must be a string');
  if (value.jsonrpc !== '2.0') return invalid(id, '"jsonrpc" must be "2.0"');
  if (params != null && !isObject(params)) return invalid(id, '"params" must be an object');
  if (id !== undefined) return { type: 'request', id, method, params: params ?? undefined };
  if (value.id !== undefined) return invalid(id, '"id" must be a string or an integer');
  return { type: 'notification', id, method, params: params ?? undefined };
}

export function isRequestId(value: unknown): value is RequestId {
  return Number.isSafeInteger(value) || typeof value === 'string' || typeof value === 'bigint';
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(value)) {
    for (const item of value) if (typeof item === 'object' && isDeeperThan(item, levels - 1)) return true;
  } else {
    for (const key in value) {
      const member = (value as JsonObject)[key];
      if (typeof member === 'object' && isDeeperThan(member, levels - 1)) return true;
    }
  }
  return false;
}

function roundedParam(value: JsonObject, find: RoundedIdFinder | undefined): string[] | undefined {
  return isObject(value.params) ? find?.(value.method as string, value.params) : undefined;
}

function hasRoundedId(value: unknown, find: RoundedIdFinder | undefined): boolean {
  return isObject(value) && (isRounded(value.id) || roundedParam(value, find) !== undefined);
}

function restoreIds(batch: unknown[], text: string, find: RoundedIdFinder | undefined): void {
  const restore = exactIntegers(batch, text);
  batch.forEach((value, index) => {
    if (!isObject(value)) return;
    if (isRounded(value.id)) restore([index, 'id']);
    const path = roundedParam(value, find);
    if (path) restore([index, 'params', ...path]);
  });
}

export function invalid(id: RequestId | undefined, message: string, isResponse = false): InvalidMessage {
  return { type: 'invalid', id, error: { code: INVALID_REQUEST, message }, isResponse };
}

function passed(id: RequestId | undefined, option: string, limit: number, isResponse: boolean): InvalidMessage {
  return { ...invalid(id, overLimit('The message', option, limit), isResponse), option };
}

/** Writes one message, on one line. */
export function encode(message: Message): string {
  if (message.type === 'result') return encodeResult(message.id, stringifyExact(message.result));
  if (message.type === 'error') return encodeError(message.id ?? null, message.error);
  return encodeRequest(message.id, message.method, stringifyExact(message.params));
}

export function encodeId(id: RequestId | null): string {
  // Not a template for numbers: V8 would put each id in its cache of number strings, where it outlives its message.
  return typeof id === 'bigint' ? `${id}` : JSON.stringify(id);
}

/** Without an id, this writes a notification. */
export function encodeRequest(id: RequestId | undefined, method: string, paramsJson: string | undefined): string {
  const head = `{"jsonrpc":"2.0",${id === undefined ? '' : `"id":${encodeId(id)},`}"method":${JSON.stringify(method)}`;
  return paramsJson === undefined ? `${head}}` : `${head},"params":${paramsJson}}`;
}

export function encodeResult(id: RequestId, resultJson: string): string {
  return `{"jsonrpc":"2.0","id":${encodeId(id)},"result":${resultJson}}`;
}

/** An id of `undefined` is left out; `null` is written. */
export function encodeError(id: RequestId | null | undefined, { code, message, data }: ErrorObject): string {
  const error = stringifyExact({ code, message, data });
  return `{"jsonrpc":"2.0",${id === undefined ? '' : `"id":${encodeId(id)},`}"error":${error}}`;
}

/** Puts members that are serialised already in front of those of a serialised object. */
export function prependMembers(members: string, objectJson: string): string {
  return objectJson.length > 2 ? `{${members},${objectJson.slice(1)}` : `{${members}}`;
}

/** The serialised members of an object, without its braces. */
export function membersOf(value: object): string {
  return stringifyExact(value).slice(1, -1);
}
