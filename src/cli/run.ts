// Runs one subcommand, and turns however it ends into a message and an exit code.
import { constants } from 'node:os';
import { messageOf, noop, quote } from '../extend.ts';
import type { Command } from './arguments/commands.ts';
import { Invocation } from './arguments/invocation.ts';
import { suggestion } from './arguments/suggestion.ts';
import { describeFailure, EXIT, usageError } from './failure.ts';
import { jsonLine, note } from './terminal/terminal.ts';

/** Never resolves: it ends the process once all output has left. */
export async function run(
  [name = '', ...args]: readonly string[],
  commands: Readonly<Record<string, Command>>,
): Promise<never> {
  const { stdout, stderr } = process;
  // `serveStdio` redirects `stdout.write` to stderr, so the real methods are kept for the last flush.
  const writers = [stdout, stderr].map((stream) => stream.write.bind(stream));
  const stop = new AbortController();
  let forcedCode: number | undefined;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      // A gateway listens for SIGHUP itself, and reloads.
      if (signal === 'SIGHUP' && process.listenerCount(signal) > 1) return;
      if (stop.signal.aborted) process.exit(128 + constants.signals[signal]);
      stop.abort(signal);
    });
  }
  stderr.on('error', noop);
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` has had all that it wants.
    if (error.code === 'EPIPE' || forcedCode) return;
    note(`mcp-keel: The output cannot be written: ${messageOf(error)}`, 'red');
    forcedCode = EXIT.usage;
  });

  let code: number;
  let invocation: Invocation | undefined;
  try {
    if (!Object.hasOwn(commands, name)) {
      const next = name.startsWith('-')
        ? 'The command comes first: see mcp-keel --help'
        : (suggestion(name, Object.keys(commands)) ?? 'See mcp-keel --help');
      throw usageError(`There is no command ${quote(name)}. ${next}`);
    }
    const command = commands[name] as Command;
    invocation = new Invocation(name, command, args, stop.signal);
    code = await command.run(invocation);
  } catch (error) {
    const failure = stop.signal.aborted
      ? { exitCode: EXIT.interrupted, kind: 'cancelled', message: 'Cancelled' }
      : describeFailure(error);
    if (invocation?.json ?? args.includes('--json')) stderr.write(jsonLine({ error: failure }));
    else note(`mcp-keel: ${failure.message}`, 'red');
    code = failure.exitCode;
  }
  if (code === EXIT.interrupted && stop.signal.aborted) code = 128 + constants.signals[stop.signal.reason as 'SIGINT'];
  await Promise.all(writers.map((write) => new Promise((resolve) => write('', () => setImmediate(resolve)))));
  process.exit(forcedCode ?? code);
}
