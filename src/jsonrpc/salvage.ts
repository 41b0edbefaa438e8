import { INVALID_REQUEST, overLimit } from './errors.ts';
import type { ErrorObject, InvalidMessage, RequestId } from './messages.ts';

/** How much of each end of a message is searched for its id. */
export const EDGE_LENGTH = 256;

// Both patterns pass over plain members only, so an id in nested data is never mistaken for the message's own.
const LEADING_ID = /^\s*\{(?:\s*"\w+"\s*:\s*"[^"\\]*"\s*,)*?\s*"id"\s*:\s*(?:"([^"\\]*)"|(-?\d+)\s*[,}])/;
const TRAILING_ID = /[{,]\s*"id"\s*:\s*(?:"([^"\\]*)"|(-?\d+))\s*(?:,\s*"\w+"\s*:\s*"[^"\\]*"\s*)*\}\s*$/;
const FIRST_TELLING_MEMBER = /"(?:method|params|(result|error))"\s*:/;

/** Describes text that could not be parsed, with the id if either end shows it, so that its call fails at once. */
export function salvage(error: ErrorObject, head: string, tail: string): InvalidMessage {
  const start = head.slice(0, EDGE_LENGTH);
  const [, name, digits] = LEADING_ID.exec(start) ?? TRAILING_ID.exec(tail.slice(-EDGE_LENGTH)) ?? [];
  let id: RequestId | undefined = name;
  if (digits) id = Number.isSafeInteger(+digits) ? +digits : BigInt(digits);
  return { type: 'invalid', id, error, isResponse: FIRST_TELLING_MEMBER.exec(start)?.[1] !== undefined };
}

export function tooLarge(maxBytes: number, head: string, tail: string): InvalidMessage {
  const message = overLimit('The message', 'maxMessageBytes', maxBytes);
  return { ...salvage({ code: INVALID_REQUEST, message }, head, tail), option: 'maxMessageBytes' };
}
