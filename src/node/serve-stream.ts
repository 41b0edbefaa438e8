import type { Duplex, Readable, Writable } from 'node:stream';
import { within } from '../engine/timers.ts';
import { messageOf } from '../jsonrpc/text.ts';
import { connectionError } from '../protocol/errors.ts';
import type { BaseServer } from '../server/base-server.ts';
import { type AttachOptions, linkTo } from '../server/link.ts';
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

/** A peer that goes away is how a conversation normally ends, so these codes are not reported. */
const PEER_HAS_LEFT = /^(?:EPIPE|ECONNRESET|EOF|ERR_STREAM_PREMATURE_CLOSE)$/;

export function halvesOf(streams: Streams): { input: Readable; output: Writable } {
  return 'pipe' in streams ? { input: streams, output: streams } : streams;
}

function serve<Context>(
  server: BaseServer<Context>,
  input: Readable,
  output: Writable,
  lines: LineStream,
  options: StreamOptions<Context> | undefined,
  finish: (hasFailed: boolean) => void,
): Serving {
  const link = linkTo(server, lines.send, { ...options, backlog: lines.backlog });
  const stopReading = lines.read(input, link, server.limits.maxMessageBytes, () => link.end());
  let hasFailed = false;
  const report = (error: Error): void => {
    if (!hasFailed) server.report(error);
    hasFailed = true;
  };
  const fail = (cause: NodeJS.ErrnoException): void => {
    const error = connectionError(`The stream failed: ${messageOf(cause)}`, cause);
    if (!PEER_HAS_LEFT.test(cause?.code ?? '')) report(error);
    link.abort(error);
  };
  input.on('error', fail).on('close', () => link.end());
  output.on('error', fail).on('close', () => link.abort());
  const closed = link.closed.then(async () => {
    stopReading();
    await within(server.limits.shutdownGrace, lines.flushed());
    const unread = output.writable ? output.writableLength : 0;
    if (unread > 0)
      report(connectionError(`Closed with ${unread} bytes that the peer has not read (limits.shutdownGrace)`));
    finish(hasFailed);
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
  server: BaseServer<Context>,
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
export async function serveStdio<Context>(
  server: BaseServer<Context>,
  options?: StreamOptions<Context>,
): Promise<Serving> {
  const { stdin, stdout } = process;
  const lines = new LineStream(stdout, stdout.write);
  stdout.write = (...args: unknown[]) => Reflect.apply(process.stderr.write, process.stderr, args);
  // Bun and Deno write these past `process.stdout`.
  for (const method of ['log', 'info', 'debug'] as const) console[method] = (...args) => console.error(...args);
  return serve(server, stdin, stdout, lines, options, (hasFailed) => {
    if (hasFailed) process.exitCode ||= 1;
    stdin.destroy();
  });
}
