import { encodeError, invalid } from '../jsonrpc/codec.ts';
import { INTERNAL_ERROR } from '../jsonrpc/errors.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import type { Decoded, InvalidMessage, NotificationMessage, RequestId, RequestMessage } from '../jsonrpc/messages.ts';
import { overLimit } from '../protocol/errors.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { Environment } from './environment.ts';
import { Charge } from './memory.ts';
import type { Reply } from './reply.ts';

/** The refusal of a batch where the revision has none. */
export function batchNotNegotiated(revision: Revision | undefined): InvalidMessage {
  return invalid(undefined, `Batches are not negotiated ${revision ? `in revision ${revision.id}` : 'yet'}`);
}

/** Whether a message gets an answer. */
export function expectsAnswer(message: Decoded): boolean {
  return message.type === 'request' || (message.type === 'invalid' && !message.isResponse);
}

/** Hands each message of a batch to `serve` with a reply and a text of its own, and answers with one array. */
export function serveBatch(
  { limits, memory }: Environment,
  batch: readonly Decoded[],
  reply: Reply,
  serve: (message: Decoded, reply: Reply, text: string) => void,
): void {
  const answers: string[] = [];
  const waiting = new Charge(memory, reply.account, 'output');
  let open = batch.filter(expectsAnswer).length;
  const collect = (id: RequestId | undefined, text: string | undefined): void => {
    if (text !== undefined) {
      const fits = waiting.bytes + text.length <= limits.maxMessageBytes;
      if (fits) waiting.set(waiting.bytes + text.length + 1);
      const message = overLimit("The batch's answer", 'maxMessageBytes', limits.maxMessageBytes);
      answers.push(fits ? text : encodeError(id, { code: INTERNAL_ERROR, message }));
    }
    if (--open > 0) return;
    waiting.set(0);
    reply.answer(answers.length > 0 ? `[${answers.join()}]` : undefined);
  };
  for (const message of batch) {
    serve(message, memberReply(reply, message.id, collect), 'method' in message ? textOf(message) : '');
  }
}

/** The batch's reply, but for the answer. */
function memberReply(
  batch: Reply,
  id: RequestId | undefined,
  collect: (id: RequestId | undefined, text?: string) => void,
): Reply {
  return {
    account: batch.account,
    get load() {
      return batch.load;
    },
    get requests() {
      return batch.requests;
    },
    backlog: () => batch.backlog(),
    send: (text) => batch.send(text),
    hold: (job) => batch.hold(job),
    release: (job) => batch.release(job),
    answer: (text) => collect(id, text),
  };
}

/** A member as text, without the ids in its params that are a `bigint`, which JSON cannot write. */
function textOf({ params }: RequestMessage | NotificationMessage): string {
  const _meta = params?._meta && { ...params._meta, progressToken: undefined };
  return stringifyExact({
    params: { ...params, _meta, ...(typeof params?.requestId === 'bigint' && { requestId: undefined }) },
  });
}
