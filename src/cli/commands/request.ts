// call, read and prompt: one request each.

import { type CallOptions, type Client, toolFailure } from '../../core.ts';
import { quote, stringifyExact } from '../../extend.ts';
import { followTasks } from '../../layers/tasks/index.ts';
import type { Invocation } from '../arguments/invocation.ts';
import { nameAndArguments } from '../arguments/json-argument.ts';
import { type Target, takeTarget } from '../arguments/target.ts';
import { blameName } from '../arguments/unknown-name.ts';
import { withClient } from '../connection.ts';
import { EXIT } from '../failure.ts';
import { Roots } from '../roots.ts';
import { describeBlock, writeContents, writeText } from '../terminal/content.ts';
import { ProgressBar } from '../terminal/progress.ts';
import { Questions } from '../terminal/questions.ts';
import { note, oneLine, print, printJson, styled } from '../terminal/terminal.ts';

/** `mcp-keel call` */
export async function call(invocation: Invocation): Promise<number> {
  const target = await takeTarget(invocation);
  const [name, args] = await nameAndArguments(invocation, 'TOOL');
  return request(invocation, target, async (client, options) => {
    const blame = (failure: unknown) => blameName(client, 'tool', name, failure, invocation.signal);
    const result = await client.callTool({ name, arguments: args }, options).catch(async (error) => {
      await blame(error);
      throw error;
    });
    const failure = toolFailure(result);
    if (failure) await blame(result);
    return () => {
      const { content, structuredContent } = result;
      if (invocation.json) printJson(result);
      else if (content.length === 0 && structuredContent !== undefined) printJson(structuredContent);
      else for (const block of content) writeText(describeBlock(block));
      if (!failure) return EXIT.ok;
      const code = failure.code === 'failed' ? '' : ` (${oneLine(failure.code, 80)})`;
      if (!invocation.json) note(`mcp-keel: The tool ${quote(name)} failed${code}`, 'red');
      return EXIT.failed;
    };
  });
}

/** `mcp-keel read` */
export async function read(invocation: Invocation): Promise<number> {
  const target = await takeTarget(invocation);
  invocation.expect(['URI']);
  return request(invocation, target, async (client, options) => {
    const result = await client.readResource({ uri: invocation.words[0] as string }, options);
    return () => {
      if (invocation.json) printJson(result);
      else writeContents(result.contents, invocation.has('raw'));
      return EXIT.ok;
    };
  });
}

/** `mcp-keel prompt` */
export async function prompt(invocation: Invocation): Promise<number> {
  const target = await takeTarget(invocation);
  const [name, given] = await nameAndArguments(invocation, 'NAME');
  // A prompt's arguments are all strings, so {"count":3} can only mean "3".
  const asText = (value: unknown) => (typeof value === 'string' ? value : stringifyExact(value));
  const args = Object.fromEntries(
    Object.entries(given).flatMap(([key, value]) => (value === null ? [] : [[key, asText(value)]])),
  );
  return request(invocation, target, async (client, options) => {
    const result = await client.getPrompt({ name, arguments: args }, options).catch(async (error) => {
      await blameName(client, 'prompt', name, error, invocation.signal);
      throw error;
    });
    return () => {
      if (invocation.json) printJson(result);
      else {
        for (const message of result.messages) {
          print(styled('bold', `${oneLine(message?.role)}:`));
          writeText(describeBlock(message?.content));
        }
      }
      return EXIT.ok;
    };
  });
}

/** `send` resolves to a function that prints the result and returns the exit code, once the progress bar is gone. */
function request(
  invocation: Invocation,
  target: Target,
  send: (client: Client, options: CallOptions) => Promise<() => number>,
): Promise<number> {
  const bar = new ProgressBar(invocation.json);
  const questions = new Questions(bar);
  const roots = new Roots(invocation.all('root'));
  const options: Parameters<typeof withClient>[2] = {
    ...questions.callbacks(),
    ...roots.callbacks(),
    logLevel: invocation.has('verbose') ? 'debug' : 'info',
    onLog: ({ level, logger, data }) =>
      note(`${oneLine(level)}${logger ? ` ${oneLine(logger)}` : ''}: ${oneLine(data)}`, 'dim'),
    prepare: followTasks,
  };
  return withClient(invocation, target, options, async (client) => {
    await roots.delivered(client, invocation.signal);
    bar.start();
    const signal = AbortSignal.any([invocation.signal, questions.misfit.signal]);
    const sending = send(client, { signal, totalTimeout: Infinity, onProgress: bar.update });
    const show = await sending.finally(() => {
      bar.stop();
      questions.close();
      questions.misfit.signal.throwIfAborted();
    });
    return show();
  });
}
