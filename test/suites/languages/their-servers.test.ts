import { connect } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { commandOf } from '../../../bench/languages/peers.js';
import { workloads } from '../../../bench/workloads.js';
import {
  expectSampleResult,
  expectText,
  GATEWAY_PREFIX,
  gatewayTo,
  hasCancellation,
  hasQuestions,
  otherEra,
  pairings,
  samples,
  targetOf,
} from './support.ts';

describe.each(['directly', 'through the gateway'])('our client, %s', (route) => {
  test.each(pairings)('calls the $peer server over $transport in $revision', async ({ peer, transport, revision }) => {
    const isDirect = route === 'directly';
    const server = await targetOf(commandOf(peer, 'serve', revision, [transport]), transport);
    const ourRevision = isDirect ? revision : otherEra(revision);
    const reported: unknown[] = [];
    const questions: string[] = [];
    const client = await connect(
      isDirect ? server : await gatewayTo(server, revision, transport),
      { name: 'languages', version: '1.0.0' },
      {
        revisions: [ourRevision],
        onError: (error) => reported.push(error),
        elicitForm({ message }) {
          questions.push(message);
          return { action: 'accept', content: { name: 'visitor' } };
        },
      },
    );
    onTestFinished(() => client.close());
    const prefix = isDirect ? '' : GATEWAY_PREFIX;
    const call = (name: string, input = {}, options = {}) =>
      client.callTool({ name: prefix + name, arguments: input }, options);

    expect(client.negotiation.revision).toBe(ourRevision);
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(samples.map(({ name }) => prefix + name)));
    for (const sample of samples) expectSampleResult(sample.name, await call(sample.name, sample.arguments), revision);

    // A peer may refuse with an error or with a failed result.
    const refusal = await call('order', workloads.badOrder().params(0).arguments).catch((error) => error);
    expect(refusal.isError || refusal.code === -32602).toBe(true);

    const progress: number[] = [];
    expectText(await call('count', {}, { onProgress: (report) => progress.push(report.progress) }), 'Counted');
    expect(progress).toEqual([1, 2, 3]);

    if (hasQuestions(revision)) {
      expectText(await call('ask'), 'Hello, visitor');
      expect(questions).toEqual(['Who is there?']);
    }

    if (hasCancellation(peer, revision)) {
      const cancellations = async () => (await call('cancelled')).content[0].text;
      expect(await cancellations()).toBe('0');
      const controller = new AbortController();
      const held = call('hold', {}, { signal: controller.signal, onProgress: () => controller.abort() });
      await expect(held).rejects.toMatchObject({ kind: 'cancelled' });
      await expect.poll(cancellations, { timeout: 30_000 }).toBe('1');
    }

    await client.close();
    expect(reported).toEqual([]);
  });
});
