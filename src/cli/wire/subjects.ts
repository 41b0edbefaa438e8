// A target as something that raw messages are played to.
import { LineReader, type McpError, type Side } from '../../core.ts';
import type { Subject } from '../../layers/testing/index.ts';
import type { HttpTarget, StdioTarget } from '../../node/index.ts';
import { oneLine } from '../terminal/terminal.ts';
import { start } from './wire.ts';

const STDERR_TAIL = 300;

/** Each conversation gets a process of its own. */
export function commandSubject(target: StdioTarget, role: Side): Subject {
  return {
    role,
    async open({ message, end }) {
      const { child, ended, stop } = await start(target);
      const reader = new LineReader({ receive: message, refuse: ({ error }) => end(error.message) });
      let stderr = '';
      child.stdout.setEncoding('utf8').on('data', (chunk: string) => reader.push(chunk));
      child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
        stderr = (stderr + chunk).slice(-STDERR_TAIL);
      });
      ended.then(() => {
        reader.end();
        end(`it exited with ${child.signalCode ?? `code ${child.exitCode}`}${stderr.trim() && `: ${oneLine(stderr)}`}`);
      });
      return { send: (text) => void child.stdin.write(`${text}\n`), close: stop };
    },
  };
}

/** Each conversation gets a session of its own. A server that is not reached has not differed, so that is told apart. */
export function urlSubject(target: HttpTarget, onUnreachable: (error: McpError) => void): Subject {
  return {
    role: 'server',
    async open({ message, end }) {
      const { HttpPipe } = await import('./http-pipe.ts');
      return new HttpPipe(target, {
        message,
        failed(error, unanswered, hadMessages) {
          if (error.outcome === 'not-sent' || error.status === 401) onUnreachable(error);
          if (error.outcome === 'not-sent' || (unanswered.length > 0 && !hadMessages)) end(error.message);
        },
      });
    },
  };
}
