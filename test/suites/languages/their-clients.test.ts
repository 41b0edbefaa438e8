import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { commandOf } from '../../../bench/languages/peers.js';
import { HANDSHAKE } from '../../../bench/workloads.js';
import {
  expectSampleResult,
  expectText,
  GATEWAY_PREFIX,
  gatewayTo,
  hasCancellation,
  hasQuestions,
  otherEra,
  ours,
  pairings,
  samples,
  targetOf,
} from './support.ts';

// The Python client cannot be made to offer an older revision.
const offered = pairings.filter(({ peer, revision }) => peer !== 'python' || revision >= HANDSHAKE);

describe.each(['directly', 'through the gateway'])('our server, %s', (route) => {
  test.each(offered)('answers the $peer client over $transport in $revision', async ({ peer, transport, revision }) => {
    const isDirect = route === 'directly';
    const server = await targetOf(ours('our-server.js', transport), transport);
    const target = isDirect ? server : await gatewayTo(server, otherEra(revision), transport);
    const prefix = isDirect ? '' : GATEWAY_PREFIX;
    const words = 'url' in target ? [target.url] : [target.command, ...target.args];
    const [command, ...args] = commandOf(peer, 'visit', revision, words);
    const env = { ...process.env, TOOL_PREFIX: prefix };
    const { stdout } = await promisify(execFile)(command, args, { env, timeout: 100_000 });
    const seen = JSON.parse(stdout);

    expect(seen.revision).toBe(revision);
    expect(seen.tools.map(({ name }) => name).sort()).toEqual(
      ['ask', 'cancelled', 'count', 'echo', 'hold', 'order', 'page', 'table'].map((name) => prefix + name),
    );
    for (const { name } of samples) expectSampleResult(name, seen[name], revision);
    expectText(seen.count, 'Counted');
    // Some clients hand each report to a task of its own.
    expect(seen.progress.sort()).toEqual([1, 2, 3]);
    if (hasQuestions(revision)) expectText(seen.ask, 'Hello, visitor');
    if (hasCancellation(peer, revision)) expectText(seen.cancelled, '1');
  });
});
