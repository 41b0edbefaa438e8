/** A JSON object whose members are not known in advance. */
export type JsonObject = { [key: string]: unknown };

/** A request id. An integer that a `number` would round is a `bigint`. */
export type RequestId = string | number | bigint;

/** The `error` member of a response. */
export interface ErrorObject {
  code: number;
  message: string;
  data?: unknown;
}

/** A message that expects an answer. */
export interface RequestMessage {
  type: 'request';
  id: RequestId;
  method: string;
  params: JsonObject | undefined;
}

/** A message that is never answered. */
export interface NotificationMessage {
  type: 'notification';
  id?: undefined;
  method: string;
  params: JsonObject | undefined;
}

/** The answer to a request that succeeded. */
export interface ResultMessage {
  type: 'result';
  id: RequestId;
  result: unknown;
}

/** The answer to a request that failed. It has no id where the request could not be read. */
export interface ErrorMessage {
  type: 'error';
  id: RequestId | undefined;
  error: ErrorObject;
}

/** Any well-formed JSON-RPC 2.0 message. */
export type Message = RequestMessage | NotificationMessage | ResultMessage | ErrorMessage;

/** Input that is not a message, with as much as could be read from it. */
export interface InvalidMessage {
  type: 'invalid';
  id: RequestId | undefined;
  error: ErrorObject;
  /** Whether it looks like a response. A response is never answered, however broken. */
  isResponse: boolean;
  /** The option whose limit it passed, if that is its only fault. */
  option?: string;
}

/** What the codec makes of one piece of input. */
export type Decoded = Message | InvalidMessage;

/** Whether a value is a JSON object, and neither an array nor null. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
