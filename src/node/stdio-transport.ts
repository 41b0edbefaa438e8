import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { existsSync } from 'node:fs';
import spawn from 'cross-spawn';
import type { Channel, Receiver, Transport } from '../client/transport.ts';
import { noop } from '../engine/maybe.ts';
import { within } from '../engine/timers.ts';
import { messageOf, printable, quote } from '../jsonrpc/text.ts';
import { McpError } from '../protocol/errors.ts';
import { childEnvironment } from './child-environment.ts';
import { LineStream } from './line-stream.ts';
import { HAS_GROUPS, superviseTree } from './process-tree.ts';

/** A server to run as a child process. No shell is involved. */
export interface StdioTarget {
  command: string;
  args?: readonly string[] | undefined;
  /** Added to a short list of harmless variables. The rest of this process's environment is not passed on. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  cwd?: string | undefined;
  /** Gets what the child writes to stderr. Otherwise only its tail is kept, for error messages. */
  onStderr?: ((text: string) => void) | undefined;
}

const STDERR_TAIL = 2000;
/** How long a child has to exit by itself once its input has ended. */
const EXIT_GRACE = 2000;
/** A child's exit and the end of its output come in either order. This is how long the second is waited for. */
const LAST_WORDS = 250;

export function stdioTransport(target: StdioTarget): Transport {
  return { reopens: true, open: (receiver) => openChild(target, receiver) };
}

/** A server's process, whose pipes are the caller's to use. */
export interface ServerProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Ends it and all that it started: with SIGTERM, and then SIGKILL. They also end when this process does. */
  endTree(): Promise<void>;
}

/** Throws where Node does so at once, as for a NUL in an argument. Other failures come as the child's `error` event. */
export function startServer({ command, args = [], env, cwd }: StdioTarget): ServerProcess {
  const options = { cwd, env: childEnvironment(env), detached: HAS_GROUPS, windowsHide: true };
  const child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
  return { child, endTree: superviseTree(child) };
}

function startFailure({ command, cwd }: StdioTarget, cause: unknown): McpError {
  const missing = cwd !== undefined && !existsSync(cwd) ? `the directory ${quote(cwd)}` : 'the command';
  const why =
    (cause as NodeJS.ErrnoException).code === 'ENOENT' ? `${missing} was not found` : printable(messageOf(cause));
  return new McpError('connection', 'not-sent', `Could not start ${quote(command)}: ${why}`, { cause });
}

function openChild(target: StdioTarget, receiver: Receiver): Channel {
  const { command, onStderr } = target;
  const { limits } = receiver.env;
  let started: ServerProcess;
  try {
    started = startServer(target);
  } catch (cause) {
    throw startFailure(target, cause);
  }
  const { child, endTree } = started;
  child.on('error', (cause) => receiver.abort(startFailure(target, cause)));
  // A child that could not be started may have no pipes, as when this process has run out of file descriptors.
  if (child.pid === undefined) {
    for (const stream of child.stdio ?? []) stream?.on('error', noop).destroy();
    return { send: noop, close: noop };
  }
  const lines = new LineStream(child.stdin);
  const closed = new Promise((resolve) => child.once('close', resolve));
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
  let stderr = '';
  let isClosing = false;

  // A descendant may hold the pipes open, so `close` is waited for only briefly.
  const reportEnd = async (): Promise<void> => {
    if (isClosing) return;
    await within(LAST_WORDS, closed);
    const { exitCode, signalCode } = child;
    const how =
      exitCode !== null
        ? `exited with code ${exitCode}`
        : signalCode
          ? `was ended by ${signalCode}`
          : 'closed its pipe';
    const tail = (name: string, text: string) => (text.trim() ? `\nIts last ${name}:\n${printable(text.trim())}` : '');
    const message = `The server ${quote(command)} ${how}${tail('stderr', stderr)}${tail('stdout', receiver.noise)}`;
    receiver.abort(new McpError('connection', 'unknown', message, { exitCode: exitCode ?? undefined, stderr }));
  };
  child.on('exit', reportEnd);
  child.stdin.on('error', reportEnd);
  child.stdout.on('error', reportEnd);
  child.stderr.on('error', noop).setEncoding('utf8');
  child.stderr.on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_TAIL);
    if (onStderr) receiver.env.guard(onStderr, text);
  });
  lines.read(child.stdout, receiver, limits.maxMessageBytes, reportEnd);

  return {
    send: lines.send,
    backlog: lines.backlog,
    async close() {
      isClosing = true;
      lines.flushed().then(() => child.stdin.end());
      await within(Math.min(EXIT_GRACE, limits.shutdownGrace), exited);
      await endTree();
      await within(EXIT_GRACE, exited);
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    },
  };
}
