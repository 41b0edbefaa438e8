import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import type { HttpIo } from '../http/server/io.ts';

const POLL_MS = 250;

/**
 * Fits a response to workerd, where a stream or a timer belongs to the request that made it, and a request with nothing
 * of its own to wait for is cancelled. So a response that takes a while keeps a timer, which also stands in for that of
 * the deadlines, and what other requests write to it is carried out in its own request, by way of a promise.
 */
export function pinned<Native>(io: HttpIo<Native>, env: Environment): HttpIo<Native> {
  let queue: (() => void)[] | undefined;
  let wake = noop;
  let queuedLength = 0;
  let isOver = false;

  async function pump(steps: (() => void)[]): Promise<void> {
    const timer = setInterval(() => env.deadlines.poll(), POLL_MS);
    while (!isOver || steps.length > 0) {
      if (steps.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      queuedLength = 0;
      for (const step of steps.splice(0)) env.guard(step, undefined);
    }
    clearInterval(timer);
  }

  function perform(step: () => void, isLast = false): void {
    isOver ||= isLast;
    if (queue) queue.push(step);
    else step();
    wake();
  }

  function finish(step: () => void): void {
    perform(() => {
      step();
      if (io.backlog() > 0) io.onSent(noop);
    }, true);
  }

  return {
    native: io.native,
    method: io.method,
    path: io.path,
    query: io.query,
    onLoopback: io.onLoopback,
    header: (name) => io.header(name),
    read: (sink) => io.read(sink),
    respond: (status, headers, body) => finish(() => io.respond(status, headers, body)),
    open: (headers) => perform(() => io.open(headers)),
    write(text) {
      if (queue) queuedLength += text.length;
      perform(() => io.write(text));
    },
    end: () => finish(() => io.end()),
    // Nothing of a request runs once it has ended, so what is unread then is left to the runtime.
    backlog: () => (isOver ? 0 : queuedLength + io.backlog()),
    onSent: noop,
    onClose(callback) {
      if (!queue) {
        queue = [];
        pump(queue);
      }
      io.onClose(() => perform(callback, true));
    },
  };
}
