// Adapts a command or a URL to the testing layer's `Subject`, to which a transcript's messages are sent.

import { LineReader, type McpError, type Side } from '../../core.ts';
import type { Subject } from '../../layers/testing/index.ts';
import { type HttpTarget, rawHttp, type StdioTarget } from '../../node/index.ts';
import { identity } from '../identity.ts';
import { oneLine } from '../terminal/terminal.ts';
import { HttpPipe } from './http-pipe.ts';
import { AS_IT_COMES, start } from './wire.ts';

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

/** Each conversation gets a session of its own. Failing to reach the server goes to `onUnreachable`: it is no difference. */
export function urlSubject(target: HttpTarget, onUnreachable: (error: McpError) => void): Subject {
  return {
    role: 'server',
    async open({ message, end }) {
      return new HttpPipe(await rawHttp(target, identity(), AS_IT_COMES), {
        message,
        failed(error, unanswered, hadMessages) {
          if (error.outcome === 'not-sent' || error.status === 401) onUnreachable(error);
          if (error.outcome === 'not-sent' || (unanswered.length > 0 && !hadMessages)) end(error.message);
        },
      });
    },
  };
}
