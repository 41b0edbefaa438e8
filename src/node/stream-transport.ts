import type { Transport } from '../client/transport.ts';
import { within } from '../engine/timers.ts';
import { messageOf } from '../jsonrpc/text.ts';
import { connectionError } from '../protocol/errors.ts';
import { LineStream } from './line-stream.ts';
import { halvesOf, type Streams } from './serve-stream.ts';

/** A server at the other end of a byte stream. Given a function that makes one, the client can reconnect. */
export interface StreamTarget {
  stream: Streams | (() => Streams);
}

export function streamTransport({ stream }: StreamTarget): Transport {
  return {
    reopens: typeof stream === 'function',
    open(receiver) {
      const { input, output } = halvesOf(typeof stream === 'function' ? stream() : stream);
      const { maxMessageBytes, shutdownGrace } = receiver.env.limits;
      const lines = new LineStream(output);
      const end = () => receiver.abort(connectionError('The server closed the stream'));
      const fail = (cause: unknown) => receiver.abort(connectionError(`The stream failed: ${messageOf(cause)}`, cause));
      lines.read(input, receiver, maxMessageBytes, end);
      input.on('error', fail).on('close', end);
      output.on('error', fail);
      if (input.destroyed) end();
      return {
        send: lines.send,
        backlog: lines.backlog,
        async close() {
          await within(
            shutdownGrace,
            lines.flushed().then(() => new Promise((resolve) => output.end(resolve))),
          );
          input.destroy();
        },
      };
    },
  };
}
