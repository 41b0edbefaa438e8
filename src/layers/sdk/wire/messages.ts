// Messages as objects, and the transports that carry them, under the official SDK's names.
import type { JsonObject } from '../../../core.ts';
import { isObject } from '../../../extend.ts';

export type RequestId = string | number;
export type ProgressToken = string | number;
export type RequestMeta = JsonObject & { progressToken?: ProgressToken };
export type Result = JsonObject;

export interface Request {
  method: string;
  params?: (JsonObject & { _meta?: RequestMeta }) | undefined;
}
export type Notification = Request;

export interface JSONRPCNotification extends Notification {
  jsonrpc: '2.0';
}
export interface JSONRPCRequest extends JSONRPCNotification {
  id: RequestId;
}
export interface JSONRPCResultResponse {
  jsonrpc: '2.0';
  id: RequestId;
  result: Result;
}
export interface JSONRPCErrorResponse {
  jsonrpc: '2.0';
  id?: RequestId;
  error: { code: number; message: string; data?: unknown };
}
export type JSONRPCResponse = JSONRPCResultResponse | JSONRPCErrorResponse;
export type JSONRPCMessage = JSONRPCRequest | JSONRPCNotification | JSONRPCResponse;

/** What middleware has verified about the caller. The adapter only passes it on. */
export interface AuthInfo {
  token: string;
  clientId: string;
  scopes: string[];
  expiresAt?: number;
  resource?: URL;
  extra?: JsonObject;
}

export interface RequestInfo {
  headers: Record<string, string | string[] | undefined>;
  url?: URL | undefined;
}

/** What a transport knows about a message. v1 reads `requestInfo`, and v2 `request`. */
export interface MessageExtraInfo {
  readonly authInfo?: AuthInfo | undefined;
  readonly requestInfo?: RequestInfo | undefined;
  readonly request?: globalThis.Request | undefined;
  readonly closeSSEStream?: (() => void) | undefined;
  readonly closeStandaloneSSEStream?: (() => void) | undefined;
}

export interface TransportSendOptions {
  relatedRequestId?: RequestId | undefined;
}

/** A channel for messages. Any object of this shape can be given to `connect`. */
export interface Transport {
  start(): Promise<void>;
  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void>;
  close(): Promise<void>;
  onclose?: (() => void) | undefined;
  onerror?: ((error: Error) => void) | undefined;
  onmessage?(message: JSONRPCMessage, extra?: MessageExtraInfo): void;
  sessionId?: string | undefined;
  setProtocolVersion?: ((version: string) => void) | undefined;
}

/** How a request to the client is run. */
export interface RequestOptions extends TransportSendOptions {
  signal?: AbortSignal | undefined;
  timeout?: number | undefined;
  maxTotalTimeout?: number | undefined;
  /** Accepted, but the client is not asked for progress. */
  onprogress?(progress: { progress: number; total?: number; message?: string }): void;
  resetTimeoutOnProgress?: boolean;
  /** Asks the client to run the request as a task. */
  task?: { ttl?: number };
  /** The task of ours that the request is part of. */
  relatedTask?: { taskId: string } | undefined;
}

const isMessage = (value: unknown): value is JsonObject => isObject(value) && value.jsonrpc === '2.0';
const isId = (id: unknown): boolean => typeof id === 'string' || Number.isInteger(id);

export function isJSONRPCRequest(value: unknown): value is JSONRPCRequest {
  return isMessage(value) && typeof value.method === 'string' && isId(value.id);
}

export function isJSONRPCNotification(value: unknown): value is JSONRPCNotification {
  return isMessage(value) && typeof value.method === 'string' && value.id === undefined;
}

export function isJSONRPCResultResponse(value: unknown): value is JSONRPCResultResponse {
  return isMessage(value) && isObject(value.result) && isId(value.id);
}

export function isJSONRPCErrorResponse(value: unknown): value is JSONRPCErrorResponse {
  return isMessage(value) && isObject(value.error);
}
