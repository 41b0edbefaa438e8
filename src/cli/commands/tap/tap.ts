import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { ErrorCode, encode, LineReader, type LineSink } from '../../../core.ts';
import { printable } from '../../../extend.ts';
import { type HttpTarget, rawHttp, type StdioTarget } from '../../../node/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { takeTarget } from '../../arguments/target.ts';
import { describeFailure, EXIT, usageError } from '../../failure.ts';
import { identity } from '../../identity.ts';
import { HttpPipe } from '../../wire/http-pipe.ts';
import { AS_IT_COMES, start } from '../../wire/wire.ts';
import { type Conversation, TapLog } from './tap-log.ts';

/** How long a server may go on once its host has gone. */
const GRACE_MS = 5000;

/** `mcp-keel tap` */
export async function tap(invocation: Invocation): Promise<number> {
  const target = await takeTarget(invocation);
  invocation.expect([]);
  const { port } = invocation;
  if (port !== undefined && 'command' in target) {
    throw usageError('tap --http needs a URL. To serve a command on HTTP, use mcp-keel gateway --http');
  }
  const log = new TapLog(invocation);
  try {
    if ('command' in target) return await tapCommand(target, log.conversation(), invocation);
    if (port === undefined) return await tapUrl(target, log.conversation(), invocation);
    return await (await import('./tap-proxy.ts')).tapProxy(target, port, log, invocation);
  } finally {
    log.close();
  }
}

/** Reads a copy of a stream's lines, and leaves its bytes as they are. Resolves at its end. */
function watchLines(stream: Readable, sink: LineSink): Promise<void> {
  const reader = new LineReader(sink);
  const decoder = new StringDecoder();
  stream.on('data', (chunk: Buffer) => reader.push(decoder.write(chunk)));
  return new Promise((resolve) => stream.on('end', () => resolve(reader.end())).on('error', () => resolve()));
}

/** Pipes one stream to another. If that is a terminal rather than a host, control characters are escaped. */
function passOn(from: Readable, to: Writable & { isTTY?: boolean }): void {
  const decoder = new StringDecoder();
  if (to.isTTY) from.on('data', (chunk: Buffer) => to.write(printable(decoder.write(chunk))));
  else
    from.pipe(
      to.once('error', () => from.destroy()),
      { end: false },
    );
}

/** Bytes pass unchanged in all three pipes, and so do the end of input, a signal and the exit code. */
async function tapCommand(target: StdioTarget, conversation: Conversation, invocation: Invocation): Promise<number> {
  const { child, ended, stop } = await start(target);
  // Piped first, so that logging does not hold a message up.
  process.stdin.pipe(child.stdin);
  passOn(child.stdout, process.stdout);
  passOn(child.stderr, process.stderr);
  const refuse: LineSink['refuse'] = ({ error }) => conversation.remark(`Passed on, and not logged: ${error.message}`);
  watchLines(process.stdin, { receive: (line) => conversation.saw('client', line), refuse });
  watchLines(child.stdout, { receive: (line) => conversation.saw('server', line), refuse });
  invocation.interrupted.then(() => {
    // On Windows any signal kills at once, which would leave the child's own children running.
    if (process.platform !== 'win32') child.kill(invocation.signal.reason);
    return stop();
  });
  await ended;
  return child.exitCode ?? 128 + constants.signals[child.signalCode as NodeJS.Signals];
}

/** A host on stdio, and a server at a URL. */
async function tapUrl(target: HttpTarget, conversation: Conversation, invocation: Invocation): Promise<number> {
  const toHost = (text: string): void => {
    // On stdio a message is one line. JSON has line breaks only between its tokens, so spaces can replace them.
    const line = `${text.replace(/[\r\n]+/g, ' ')}\n`;
    process.stdout.write(process.stdout.isTTY ? printable(line) : line);
  };
  let code: number = EXIT.ok;
  const pipe = new HttpPipe(await rawHttp(target, identity(), AS_IT_COMES), {
    message(text) {
      toHost(text);
      conversation.saw('server', text);
    },
    failed(error, unanswered) {
      const { message } = describeFailure(error);
      conversation.remark(message);
      if (error.outcome === 'not-sent') code = EXIT.unreachable;
      // The host would otherwise wait for ever.
      for (const id of unanswered)
        toHost(encode({ type: 'error', id, error: { code: ErrorCode.InternalError, message } }));
    },
  });
  const finished = watchLines(process.stdin, {
    receive(line) {
      pipe.send(line);
      conversation.saw('client', line);
    },
    refuse({ id, error }) {
      conversation.remark(error.message);
      if (id !== undefined) toHost(encode({ type: 'error', id, error }));
    },
  }).then(async () => {
    const isCutShort = await Promise.race([pipe.idle(), sleep(GRACE_MS, true)]);
    if (isCutShort) conversation.remark(`The host has gone, so what is unanswered after ${GRACE_MS} ms is given up`);
  });
  await Promise.race([finished, invocation.interrupted]);
  await pipe.close();
  return code;
}
