// How the two sides find their terms, seen from the wire.
import { connectInMemory, defineMethod } from 'mcp-keel';
import { describe, expect, it } from 'vitest';
import {
  ALL_REVISIONS,
  accept,
  CLIENT_INFO,
  ERAS,
  failure,
  LEGACY,
  MODERN,
  newClient,
  newServer,
  pair,
  SERVER_INFO,
  sampled,
} from '../../support/harness.ts';
import { initialize, META, modernMeta, rawClient, unconnected } from '../../support/raw-peer.ts';
import { virtualClock } from '../../support/virtual-clock.ts';

function revisionServer(options?: any) {
  const server = newServer(options);
  server.tool({ name: 'terms' }, (_, { negotiation }) =>
    JSON.stringify([negotiation.revision, negotiation.client.capabilities]),
  );
  return server;
}

const callTerms = (_meta?: object) => ({ id: 1, method: 'tools/call', params: { name: 'terms', _meta } });

describe('a server', () => {
  it.each([
    ...ALL_REVISIONS.slice(0, 4).map((revision) => [revision, revision]),
    [MODERN, LEGACY],
    ['1999-01-01', LEGACY],
  ])('answers initialize for %s with %s', (asked, offered) => {
    const [{ result }] = rawClient(revisionServer()).send(initialize(asked));
    expect(result).toEqual({
      protocolVersion: offered,
      capabilities: { tools: { listChanged: true } },
      serverInfo: SERVER_INFO,
    });
  });

  it('serves only ping before the handshake, and takes one handshake', () => {
    const { send } = rawClient(revisionServer());
    expect(send({ id: 1, method: 'ping' })).toMatchObject([{ result: {} }]);
    expect(send(callTerms())).toMatchObject([
      { error: { code: -32600, message: expect.stringContaining('not negotiated') } },
    ]);
    send(initialize('2025-06-18'));
    expect(send(callTerms())).toMatchObject([{ result: {} }]);
    expect(send(initialize(LEGACY))).toMatchObject([{ error: { code: -32600 } }]);
    expect(send(callTerms())[0].result.content[0].text).toContain('2025-06-18');
  });

  it('speaks both eras on one pipe, and carries nothing from one request to the next', () => {
    const { send } = rawClient(revisionServer());
    const terms = (meta?: object) => JSON.parse(send(callTerms(meta))[0].result.content[0].text);
    expect(terms(modernMeta({ sampling: {} }))).toEqual([MODERN, { sampling: {} }]);
    send(initialize('2025-03-26', { roots: {} }));
    expect(terms(modernMeta())).toEqual([MODERN, {}]);
    expect(terms()).toEqual(['2025-03-26', { roots: {} }]);
  });

  it('describes itself in server/discover', () => {
    const [{ result }] = rawClient(revisionServer({ instructions: 'Hi' }), MODERN).request(1, 'server/discover');
    expect(result).toEqual({
      resultType: 'complete',
      supportedVersions: [...ALL_REVISIONS].reverse(),
      capabilities: { tools: { listChanged: true } },
      instructions: 'Hi',
      ttlMs: 0,
      cacheScope: 'private',
      _meta: { [`${META}serverInfo`]: SERVER_INFO },
    });
  });

  it.each([
    [{ [`${META}protocolVersion`]: MODERN }, -32602, 'clientCapabilities'],
    [{ [`${META}clientCapabilities`]: {} }, -32602, 'protocolVersion'],
    [{ ...modernMeta(), [`${META}logLevel`]: 'loud' }, -32602, 'loud'],
    [{ ...modernMeta(), [`${META}protocolVersion`]: '2099-01-01' }, -32022, '2099-01-01'],
  ])('refuses the _meta %j with %i, naming %s', (meta, code, cause) => {
    const [{ error }] = rawClient(revisionServer()).send(callTerms(meta));
    expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
    if (code === -32022) expect(error.data).toEqual({ requested: cause, supported: expect.arrayContaining([MODERN]) });
  });

  it.each([
    [MODERN, 'initialize'],
    [MODERN, 'ping'],
    [MODERN, 'logging/setLevel'],
    [MODERN, 'prompts/list'],
    [LEGACY, 'subscriptions/listen'],
    [LEGACY, 'resources/read'],
    [LEGACY, 'roots/list'],
  ] as const)('on %s refuses %s as not negotiated', (revision, method) => {
    expect(rawClient(revisionServer(), revision).request(1, method)).toMatchObject([
      { error: { code: -32601, message: expect.stringContaining('not negotiated') } },
    ]);
  });

  it('names its revisions when it has no handshake to offer', () => {
    const [{ error }] = rawClient(revisionServer({ revisions: [MODERN] })).send(initialize(LEGACY));
    expect(error.data.supported).toEqual([MODERN]);
  });

  it('logs without a handshake only for a request that asks', () => {
    const server = newServer({ capabilities: { logging: {} } });
    server.tool({ name: 'log' }, (_, call) => call.log('warning', 'Mind'));
    const { request } = rawClient(server, MODERN);
    const count = (level?: string) =>
      request(1, 'tools/call', { name: 'log', _meta: { [`${META}logLevel`]: level } }).length - 1;
    expect(['warning', undefined, 'error'].map(count)).toEqual([1, 0, 0]);
    expect(rawClient(server, LEGACY).request(1, 'logging/setLevel', { level: 'loud' })).toMatchObject([
      { error: { code: -32602 } },
    ]);
  });
});

describe('a client', () => {
  const oldServer = {
    initialize: () => ({ protocolVersion: '2025-03-26', capabilities: {}, serverInfo: SERVER_INFO }),
  };
  const refusal = (code: number, data?: object) => () => ({ error: { code, message: 'No', data } });
  const methodsOf = (received: any[]) => received.map(({ method }) => method);

  it('prefers the newest revision', async () => {
    expect((await connectInMemory(newServer(), newClient())).negotiation.revision).toBe(MODERN);
  });

  it.each([
    ['-32601', refusal(-32601)],
    ['-32600', refusal(-32600)],
    ['-32000', refusal(-32000)],
    ['an empty result', () => ({})],
  ])('falls back to the handshake when discovery gets %s', async (_, discover) => {
    const { client, received } = unconnected({ ...oldServer, 'server/discover': discover });
    expect((await client.connect()).negotiation.revision).toBe('2025-03-26');
    expect(methodsOf(received)).toEqual(['server/discover', 'initialize', 'notifications/initialized']);
    expect(received[1].params).toEqual({ protocolVersion: LEGACY, capabilities: {}, clientInfo: CLIENT_INFO });
  });

  it('falls back within a few seconds of silence, and cancels nothing', async () => {
    const clock = virtualClock();
    const { client, received } = unconnected(oldServer, { runtime: clock.runtime });
    const connecting = client.connect();
    await clock.advance(5000);
    expect((await connecting).negotiation.revision).toBe('2025-03-26');
    expect(methodsOf(received)).toEqual(['server/discover', 'initialize', 'notifications/initialized']);
    expect(clock.timers).toBe(0);
  });

  it('retries once after -32022, and does not fall back', async () => {
    const { client, received } = unconnected({
      ...oldServer,
      'server/discover': refusal(-32022, { supported: [MODERN] }),
    });
    expect(await failure(client.connect())).toMatchObject({ kind: 'not-negotiated' });
    expect(methodsOf(received)).toEqual(['server/discover', 'server/discover']);
  });

  it('leaves when it cannot use the counter-offer', async () => {
    const { client, received } = unconnected(oldServer, { revisions: [LEGACY] });
    expect(await failure(client.connect())).toMatchObject({
      kind: 'not-negotiated',
      message: expect.stringContaining('2025-03-26'),
    });
    expect([methodsOf(received), client.connected]).toEqual([['initialize'], false]);
  });

  it.each([ERAS, [...ERAS].reverse()])(
    'pinned to %s says that a server pinned to %s is not negotiated',
    async (ours, theirs) => {
      const error = await failure(pair(newServer({ revisions: [theirs] }), ours));
      expect(error).toMatchObject({ kind: 'not-negotiated', message: expect.stringContaining('not negotiated') });
    },
  );

  it('writes nothing before it has connected', async () => {
    const { client, received } = unconnected(oldServer);
    for (const attempt of [client.listTools(), client.ping(), client.notify('a'), client.listen({}, () => {})]) {
      expect(await failure(attempt)).toMatchObject({ kind: 'not-negotiated', outcome: 'not-sent' });
    }
    expect(received).toEqual([]);
  });

  const elicitForm = () => accept({});
  const sample = () => sampled('');
  it.each([
    [LEGACY, {}, {}],
    [LEGACY, { listRoots: () => [], sample }, { roots: { listChanged: true }, sampling: {} }],
    [MODERN, { listRoots: () => [], sampleWithTools: sample }, { roots: {}, sampling: { tools: {} } }],
    [MODERN, { elicitForm, elicitUrl: elicitForm }, { elicitation: { form: {}, url: {} } }],
    [LEGACY, { elicitUrl: elicitForm }, { elicitation: { url: {} } }],
    ['2025-06-18', { elicitUrl: elicitForm }, {}],
    ['2025-03-26', { elicitForm }, {}],
    [
      MODERN,
      { sampleWithTools: sample, capabilities: { sampling: { context: {} } } },
      { sampling: { tools: {}, context: {} } },
    ],
    [
      MODERN,
      { methods: [defineMethod({ method: 'a', extension: 'com.acme/a' })] },
      { extensions: { 'com.acme/a': {} } },
    ],
  ] as const)('on %s declares what follows from its options (%#)', async (revision, options, declared) => {
    const client = await pair(revisionServer(), revision, options);
    const { content }: any = await client.callTool({ name: 'terms' });
    expect(JSON.parse(content[0].text)).toEqual([revision, declared]);
  });
});
