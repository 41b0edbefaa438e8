import type { Duplex, Readable, Writable } from 'node:stream';
import { connectionError } from '../engine/link.ts';
import { within } from '../engine/timers.ts';
import { messageOf } from '../jsonrpc/text.ts';
import type { AttachOptions } from '../server/link.ts';
import type { Server } from '../server/server.ts';
import { LineStream } from './line-stream.ts';

/** A duplex stream, or its two halves. */
export type Streams = Duplex | { input: Readable; output: Writable };

/** A server that is being served on one connection. */
export interface Serving {
  /** Resolves once the connection has ended, from either side, and its last output has left. */
  readonly closed: Promise<void>;
  /** Stops taking work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** What is known about the peer at the other end of a stream. */
export type StreamOptions<Context> = Omit<AttachOptions<Context>, 'backlog'>;

export function halvesOf(streams: Streams): { input: Readable; output: Writable } {
  return 'pipe' in streams ? { input: streams, output: streams } : streams;
}

function serve<Context>(
  server: Server<Context>,
  input: Readable,
  output: Writable,
  lines: LineStream,
  options: StreamOptions<Context> | undefined,
  finish: () => void,
): Serving {
  const link = server.attach(lines.send, { ...options, backlog: lines.backlog });
  const stopReading = lines.read(input, link, server.limits.maxMessageBytes, () => link.end());
  // A reader that goes away is how a conversation normally ends, so it is not reported.
  const fail = (cause: unknown) => link.abort(connectionError(`The stream failed: ${messageOf(cause)}`, cause));
  input.on('error', fail).on('close', () => link.end());
  output.on('error', fail).on('close', () => link.abort());
  const closed = link.closed.then(async () => {
    stopReading();
    await within(server.limits.shutdownGrace, lines.flushed());
    finish();
  });
  const close = () => link.close().then(() => closed);
  return { closed, close, [Symbol.asyncDispose]: close };
}

/**
 * Serves one peer over a byte stream, one message to a line.
 *
 * @example createServer((socket) => serveStream(server, socket)).listen('/run/notes.sock');
 */
export function serveStream<Context>(
  server: Server<Context>,
  streams: Streams,
  options?: StreamOptions<Context>,
): Serving {
  const { input, output } = halvesOf(streams);
  // Calls that are in flight when the peer ends its half must still be answered.
  if ('allowHalfOpen' in output) output.allowHalfOpen = true;
  return serve(server, input, output, new LineStream(output), options, () => {
    if (output.writableLength > 0) output.destroy();
    output.end(() => input.destroy());
  });
}

/**
 * Serves the process that started this one. It resolves at once; after the input ends, nothing of it holds the process.
 * From now on, whatever else is written to stdout, `console.log` included, goes to stderr.
 */
export async function serveStdio<Context>(server: Server<Context>, options?: StreamOptions<Context>): Promise<Serving> {
  const { stdin, stdout } = process;
  const lines = new LineStream(stdout, stdout.write);
  stdout.write = (...args: unknown[]) => Reflect.apply(process.stderr.write, process.stderr, args);
  // Bun and Deno write these past `process.stdout`.
  for (const method of ['log', 'info', 'debug'] as const) console[method] = (...args) => console.error(...args);
  return serve(server, stdin, stdout, lines, options, () => stdin.destroy());
}
