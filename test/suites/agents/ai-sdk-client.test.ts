import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import * as keel from 'mcp-keel';
import { serveHttp } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cliServer } from '../../unit/cli/tools.js';

describe.each([1, 2])('@ai-sdk/mcp %i', (version) => {
  test.each(['stdio', 'HTTP', 'HTTP without sessions'])(
    'calls and reads over %s, with no uncaught error',
    async (channel) => {
      const reported: unknown[] = [];
      const args = ['test/suites/agents/ai-sdk-client.js', `ai-sdk-mcp-${version}`];
      if (channel !== 'stdio') {
        const server = cliServer(keel, { onError: (error) => reported.push(error) });
        const serving = await serveHttp(server, { port: 0, sessions: channel === 'HTTP' });
        onTestFinished(() => serving.close());
        args.push(serving.url);
      }
      const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 60_000 });
      expect({ ...JSON.parse(stdout), stderr, reported }).toEqual({
        echoed: 'hi',
        isError: true,
        isRead: true,
        uncaught: [],
        stderr: '',
        reported: [],
      });
    },
  );
});
