import { encodeError } from '../jsonrpc/codec.ts';
import { INTERNAL_ERROR } from '../jsonrpc/errors.ts';
import type { Decoded, RequestId } from '../jsonrpc/messages.ts';
import { overLimit } from '../protocol/errors.ts';
import type { Reply } from './reply.ts';

/** Whether a message gets an answer. */
export function expectsAnswer(message: Decoded): boolean {
  return message.type === 'request' || (message.type === 'invalid' && !message.isResponse);
}

/** Hands each message of a batch to `serve` with a reply of its own, and answers with one array when all are done. */
export function serveBatch(
  batch: readonly Decoded[],
  reply: Reply,
  maxBytes: number,
  serve: (message: Decoded, reply: Reply) => void,
): void {
  const answers: string[] = [];
  let length = 0;
  let open = batch.filter(expectsAnswer).length;
  const collect = (id: RequestId | undefined, text: string | undefined): void => {
    if (text !== undefined) {
      const fits = length + text.length <= maxBytes;
      if (fits) length += text.length + 1;
      const message = overLimit("The batch's answer", 'maxMessageBytes', maxBytes);
      answers.push(fits ? text : encodeError(id, { code: INTERNAL_ERROR, message }));
    }
    if (--open === 0) reply.answer(answers.length > 0 ? `[${answers.join()}]` : undefined);
  };
  for (const message of batch) {
    serve(message, {
      get load() {
        return reply.load;
      },
      get requests() {
        return reply.requests;
      },
      backlog: () => reply.backlog(),
      send: (text) => reply.send(text),
      hold: (call) => reply.hold(call),
      release: (call) => reply.release(call),
      answer: (text) => collect(message.id, text),
    });
  }
}
