import { encodeError } from '../jsonrpc/codec.ts';
import { INTERNAL_ERROR } from '../jsonrpc/errors.ts';
import type { Decoded, RequestId } from '../jsonrpc/messages.ts';
import { overLimit } from '../protocol/errors.ts';
import type { Call } from './call.ts';
import type { Reply } from './reply.ts';
import type { Requests } from './requests.ts';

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
  for (const message of batch) serve(message, new MemberReply(reply, (text) => collect(message.id, text)));
}

/** The batch's reply, but for the answer. */
class MemberReply implements Reply {
  readonly answer: Reply['answer'];
  readonly #batch: Reply;

  constructor(batch: Reply, answer: Reply['answer']) {
    this.#batch = batch;
    this.answer = answer;
  }

  get load(): number {
    return this.#batch.load;
  }

  get requests(): Requests | undefined {
    return this.#batch.requests;
  }

  backlog(): number {
    return this.#batch.backlog();
  }

  send(text: string): void {
    this.#batch.send(text);
  }

  hold(call: Call): void {
    this.#batch.hold(call);
  }

  release(call: Call): void {
    this.#batch.release(call);
  }
}
