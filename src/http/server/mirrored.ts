// Without a handshake, headers repeat parts of the body for the sake of proxies. The two must never differ.

import { andThen, type MaybePromise } from '../../engine/maybe.ts';
import { RpcError } from '../../jsonrpc/errors.ts';
import { isRounded } from '../../jsonrpc/exact-integers.ts';
import type { RequestMessage } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { HEADER_MISMATCH } from '../../protocol/errors.ts';
import type { ServerCall } from '../../server/call.ts';
import type { ServerDispatcher } from '../../server/dispatcher.ts';
import { decodeHeaderValue, METHOD_HEADER, mirroredArgument, NAME_HEADER } from '../headers.ts';
import type { HttpIo } from './io.ts';

function mismatch(name: string, sent: string | undefined, expected: unknown): RpcError {
  const fault = sent === undefined ? 'is missing' : `is ${quote(sent)}`;
  return new RpcError(HEADER_MISMATCH, `The header ${name} ${fault}, but the body has ${quote(expected)}`);
}

export function requireHeader(io: HttpIo, name: string, expected: unknown): void {
  const sent = io.header(name);
  if (sent !== expected) throw mismatch(name, sent, expected);
}

function requireEncodedHeader(io: HttpIo, name: string, expected: unknown): void {
  const sent = io.header(name);
  if (sent === undefined && expected === undefined) return;
  const text = sent === undefined ? undefined : decodeHeaderValue(sent);
  const isNumber = typeof expected === 'number' && /^-?\d+(?:\.\d+)?$/.test(text ?? '');
  const agrees = isNumber ? Number(text) === expected : expected !== undefined && text === `${expected}`;
  // Beyond the safe range, a proxy would read one integer and the tool another.
  if (!agrees || isRounded(expected)) throw mismatch(name, sent, expected);
}

/** Throws unless the headers that mirror a request's method, subject and arguments agree with it. */
export function checkMirrored(
  dispatcher: ServerDispatcher,
  io: HttpIo,
  { method, params }: RequestMessage,
  call: ServerCall,
): MaybePromise<void> {
  requireHeader(io, METHOD_HEADER, method);
  const { subject: field, mirrorsArguments } = dispatcher.methods.get(method) ?? {};
  const subject = field === undefined ? undefined : params?.[field];
  // A subject that is missing from the body is the handler's to complain of.
  if (typeof subject !== 'string') return;
  requireEncodedHeader(io, NAME_HEADER, subject);
  if (!mirrorsArguments) return;
  return andThen(dispatcher.paramHeadersOf(subject, call), (headers) => {
    for (const { name, path } of headers) requireEncodedHeader(io, name, mirroredArgument(params?.arguments, path));
  });
}
